"""The command line. Each command imports the library when it runs, so that help is instant."""

import gc

# Objects made between collections. Imports make hundreds of thousands, and none is garbage.
COLLECT_EVERY = 500_000


def main() -> None:
    """The `privopt` program. Collecting garbage at its start and end would take a third longer."""
    gc.set_threshold(COLLECT_EVERY)
    from privopt.cli.app import run

    try:
        run()
    finally:
        gc.freeze()
