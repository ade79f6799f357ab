"""The command line. Each command imports the library when it runs, so that help is instant."""

from privopt.cli.app import main

__all__ = ["main"]
