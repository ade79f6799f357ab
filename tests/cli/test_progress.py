import subprocess
import sys

SCRIPT = """
import sys, numba
from privopt.cli.support.progress import working
with working("Adding"):
    numba.njit(lambda x: x + 1)(1)
assert "scipy.linalg" not in sys.modules
from numba.np.linalg import ensure_blas
ensure_blas()
"""


def test_numba_starts_without_blas_and_can_still_load_it():
    """The shortcut leans on Numba's internals, so a new version may make it useless or harmful."""
    subprocess.run([sys.executable, "-c", SCRIPT], check=True)
