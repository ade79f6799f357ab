import asyncio
import os
import subprocess
import sys
import threading

import pytest

from privopt.query.functions.mechanism import attempt, silenced

# LAPACK complains through C's buffered stdout, which a pipe receives only when the process ends.
DEGENERATE_FIT = """
import sys
import numpy as np
from privopt.query.functions.mechanism import attempt, silenced

print("before")
with silenced():
    attempt(lambda x: np.polyfit(x, x, 1)[0], np.zeros(9))
    sys.__stdout__.write("secret")
print("after")
"""


def test_what_compiled_code_prints_is_discarded():
    run = subprocess.run([sys.executable, "-c", DEGENERATE_FIT], capture_output=True, check=True)
    assert (run.stdout.split(), run.stderr) == ([b"before", b"after"], b"")


def test_the_streams_come_back_after_an_interrupt(capfd):
    def interrupted(secret):
        os.write(2, secret)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), silenced():
        attempt(interrupted, b"secret")
    os.write(2, b"after")
    assert capfd.readouterr().err == "after"


def test_an_error_outside_the_usual_family_is_a_failure_too():
    def cancelled(secret):
        raise asyncio.CancelledError(secret)

    assert attempt(cancelled, 7) is None


def test_one_thread_does_not_restore_the_streams_under_another(capsys):
    entered, left = threading.Event(), threading.Event()

    def second():
        with silenced():
            entered.set()
            left.wait(5)
            print("secret")

    thread = threading.Thread(target=second)
    with silenced():
        thread.start()
        entered.wait(0.05)
    left.set()
    thread.join()
    print("after")
    assert capsys.readouterr().out == "after\n"
