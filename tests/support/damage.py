"""Damaging files in many ways, and opening them in a child process that has little memory."""

import contextlib
import copy
import io
import json
import math
import multiprocessing
import signal
import sys
import traceback
import warnings
import zipfile
from pathlib import Path

import numpy as np
import pytest

import privopt as po

SPARE_BYTES = 2**30
CPU_SECONDS_EACH = 20
WAIT_SECONDS = 600

NUMBERS = [0, -1, 1, 0.5, 1e-320, 10**6, 2**31 - 1, 2**40, 10**30, 10**400, 1e308]
ODD_VALUES = [None, True, "", "x", "1", "\ud800", [], [[]], {}, math.nan, "Infinity", *NUMBERS]
ODD_WORDS = [
    *(b"", b"0", b"-1", b"nan", b"inf", b"1e999", b"16000000", b"2147483648", b"9" * 19),
    *(b"\x00", b"\xff", b'"', b",", b"\n", b"\r", "²٣".encode()),
    # Long runs show work that grows with the square of a line's length.
    *(run * 100_000 for run in (b"9", b"[", b" ")),
    b"9" * 100_000 + b"x",
]


def json_variants(value):
    """Each way to replace, drop, repeat or reorder one part: (what was done, the result)."""
    for odd in ODD_VALUES:
        yield f" = {odd!r:.20}", odd
    if isinstance(value, int | float):
        yield " + 1", value + 1
    if isinstance(value, list) and value:
        yield " twice", value * 2
        yield " reversed", value[::-1]
    if isinstance(value, dict):
        yield " with another key", {**value, "other": 1}
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(min(len(value), 2)):
            without = copy.copy(value)
            del without[key]
            yield f" without {key}", without
            for what, part in json_variants(value[key]):
                changed = copy.copy(value)
                changed[key] = part
                yield f".{key}{what}", changed


def array_variants(array):
    flat = array.ravel()
    yield from {
        "flat": flat,
        "nested": array[..., None],
        "transposed": array.T,
        "reversed": flat[::-1].reshape(array.shape),
        "in the other byte order": array.astype(array.dtype.newbyteorder()),
        "a scalar": np.zeros((), array.dtype),
        "zeros": np.zeros_like(array),
        "empty and long": np.empty((2**40, 0), array.dtype),
        "empty and wide": np.empty((0, 2**40), array.dtype),
    }.items()
    for axis, size in enumerate(array.shape):
        for length in (0, 1, size - 1, size + 1) if size else ():
            yield f"{length} long on axis {axis}", array.take(range(length), axis, mode="wrap")
    for dtype in ("f2", "f4", "f8", "i1", "i8", "u8", "?", "c16", "U3", "S3", "M8[s]", "i4,i4"):
        yield f"ones of {dtype}", np.ones(array.shape, dtype)
    if array.dtype.kind in "iuf" and array.size:
        info = np.finfo(array.dtype) if array.dtype.kind == "f" else np.iinfo(array.dtype)
        reals = [math.nan, math.inf, 1e15, 1e-40] if array.dtype.kind == "f" else []
        for number in (0, -1, 10**6, info.min, info.max, *reals):
            for where in (slice(1), slice(None)):
                changed = flat.copy()
                changed[where] = np.array(number).astype(array.dtype)
                yield f"{number} at {where}", changed.reshape(array.shape)


def release_variants(path):
    """Well-packed archives with wrong content, each made only when it is called."""
    with zipfile.ZipFile(path) as archive:
        header = json.loads(archive.read("release.json"))
        arrays = {name: np.load(archive.open(name)) for name in archive.namelist()[1:]}
    for what, changed in json_variants(header):
        yield f"header{what}", lambda changed=changed: packed(changed, arrays)
    for name, array in arrays.items():
        others = {other: arrays[other] for other in arrays if other != name}
        yield f"without {name}", lambda others=others: packed(header, others)
        for what, changed in array_variants(array):
            yield f"{name} {what}", lambda new={**arrays, name: changed}: packed(header, new)


def packed(header, arrays):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr("release.json", json.dumps(header))
        for name, array in arrays.items():
            with archive.open(name, "w") as member:
                np.save(member, array)
    return content.getvalue()


def some(variants, count):
    """A fixed sample, or all if `count` is None."""
    variants = list(variants)
    return [variants[at] for at in np.random.default_rng(0).permutation(len(variants))[:count]]


def check_each(use, variants):
    """Fail unless `use` returns or raises privopt's own error, quickly, for every variant."""
    if sys.platform != "linux":
        pytest.skip("Only Linux caps a process's memory reliably.")
    forks = multiprocessing.get_context("fork")
    receiver, sender = forks.Pipe(duplex=False)
    child = forks.Process(target=_try_each, args=(use, variants, sender))
    child.start()
    sender.close()
    what, faults = None, {}
    with contextlib.suppress(EOFError):
        while receiver.poll(WAIT_SECONDS):
            what, fault = receiver.recv()
            if fault:
                faults.setdefault(fault, what)
        child.kill()
    child.join()
    if child.exitcode:
        faults[f"exit code {child.exitcode}"] = what
    assert what is not None, "There was nothing to try."
    if faults:
        pytest.fail("\n".join(f"{what}: {fault}" for fault, what in faults.items()), pytrace=False)


def _try_each(use, variants, sender):
    import resource

    mapped = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (mapped + SPARE_BYTES,) * 2)
    # A wild value may overflow to infinity, of which NumPy warns.
    warnings.simplefilter("ignore", RuntimeWarning)
    for what, variant in variants:
        sender.send((what, None))
        # This signal ends the process, even within compiled code.
        signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS_EACH)
        try:
            use(variant)
        except po.PrivoptError:
            pass
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            last = [frames[-1], *(each for each in frames if "/privopt/" in each.filename)][-1]
            place = "/".join(Path(last.filename).parts[-2:])
            sender.send((what, f"{type(error).__name__} at {place}:{last.lineno}"))
