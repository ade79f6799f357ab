"""The command line. Each command imports the library when it runs, so that help is instant."""

import gc
import io
import sys
import traceback

# Objects made between collections. Imports make hundreds of thousands, and none is garbage.
COLLECT_EVERY = 500_000


class _WithoutOptionalImports:
    """Two imports that others try, and that would each take a third of a short command.

    PyArrow tries pandas. Numba tries BLAS for np.convolve, which no kernel uses.
    """

    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name == "pandas" or (name == "scipy.linalg" and _is_called_by("numba.np.arraymath")):
            raise ModuleNotFoundError(f"The privopt program does not load {name} here.", name=name)


def _is_called_by(module: str) -> bool:
    return any(frame.f_globals.get("__name__") == module for frame, _ in traceback.walk_stack(None))


def main(arguments: list[str] | None = None) -> None:
    """The `privopt` program. Collecting garbage at its start and end would take a third longer."""
    gc.set_threshold(COLLECT_EVERY)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A site's name may be in any script.
    from privopt.cli.app import run

    sys.meta_path.insert(0, finder := _WithoutOptionalImports())
    try:
        run(arguments)
    finally:
        sys.meta_path.remove(finder)
        gc.freeze()
