import subprocess
import sys

import pytest
from saved_files import SAVED

SCRIPT = """
import atexit, sys
from privopt.cli import main
atexit.register(lambda: print("pyarrow" in sys.modules, "pandas.core" in sys.modules))
main()
"""


def test_reading_a_table_does_not_import_pandas(tmp_path):
    table = tmp_path / "rows.csv"
    table.write_text("x,y\n" + "0.5,0.5\n" * 3000)
    options = ["--one-row-per-person", "--columns", "x,y", "--box", "0:1"]
    command = [sys.executable, "-c", SCRIPT, "check", table, *options]
    assert subprocess.check_output(command, encoding="utf-8").endswith("True False\n")


def test_a_report_is_drawn_all_the_same(tmp_path):
    page = tmp_path / "page.html"
    command = [sys.executable, "-c", SCRIPT, "report", SAVED / "v1-tree.coreset", "-k", "1"]
    subprocess.run([*command, "-o", page], check=True, capture_output=True)
    assert page.stat().st_size > 0


def test_a_statement_is_printed_without_numba():
    script = SCRIPT.replace('"pyarrow"', '"numba"')
    command = [sys.executable, "-c", script, "statement", SAVED / "v1-tree.coreset"]
    assert subprocess.check_output(command, encoding="utf-8").endswith("False False\n")


def test_people_are_counted_without_numba_or_scipy():
    script = SCRIPT.replace('"pyarrow"', '"numba"').replace("pandas.core", "scipy")
    command = [sys.executable, "-c", script, "people", SAVED / "v1-tree.coreset"]
    assert subprocess.check_output(command, encoding="utf-8").endswith("False False\n")


def test_kernels_are_loaded_without_the_compiler_or_blas():
    """The shortcuts lean on Numba's internals, which a new version may change."""
    script = SCRIPT.replace("pyarrow", "numba.np.random.legacy").replace(
        "pandas.core", "scipy.linalg"
    )
    command = [sys.executable, "-c", script, "place", SAVED / "v1-tree.coreset", "-k", "2"]
    compiling, loading = (subprocess.check_output(command, encoding="utf-8") for _ in range(2))
    assert compiling.endswith(" False\n")
    assert loading.endswith("False False\n")


@pytest.mark.parametrize("words", [["summarize"], ["cluster", "-k", "2"]], ids=lambda w: w[0])
def test_tables_are_described_without_scikit_learn(words, tmp_path):
    (tmp_path / "rows.csv").write_text("age\n" + "30\n70\n" * 3000)
    (tmp_path / "schema.json").write_text('{"age": {"range": [0, 120]}}')
    script = SCRIPT.replace("pyarrow", "sklearn").replace("pandas.core", "scipy.stats")
    options = ["rows.csv", "--schema", "schema.json", "--one-row-per-person", "--epsilon", "9"]
    command = [sys.executable, "-c", script, *words, *options]
    assert subprocess.check_output(command, cwd=tmp_path, text=True).endswith("False False\n")


def test_numba_can_still_load_blas_after_its_probe_is_refused():
    script = """
import sys
from privopt.cli import _WithoutOptionalImports
sys.meta_path.insert(0, _WithoutOptionalImports())
import numba
numba.njit(lambda x: x + 1)(1)
assert "scipy.linalg" not in sys.modules
from numba.np.linalg import ensure_blas
ensure_blas()
"""
    subprocess.run([sys.executable, "-c", script], check=True)
