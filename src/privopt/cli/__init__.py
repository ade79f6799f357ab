"""The command line. Each command imports the library when it runs, so that help is instant."""

import gc
import io
import sys

# Objects made between collections. Imports make hundreds of thousands, and none is garbage.
COLLECT_EVERY = 500_000


class _WithoutPandas:
    """No command needs pandas, but PyArrow imports it if it can, in a third of a short command."""

    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name == "pandas":
            raise ModuleNotFoundError("The privopt program does not load pandas.", name=name)


def main(arguments: list[str] | None = None) -> None:
    """The `privopt` program. Collecting garbage at its start and end would take a third longer."""
    gc.set_threshold(COLLECT_EVERY)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A site's name may be in any script.
    from privopt.cli.app import run

    sys.meta_path.insert(0, finder := _WithoutPandas())
    try:
        run(arguments)
    finally:
        sys.meta_path.remove(finder)
        gc.freeze()
