"""`privopt ledger`: keep one privacy budget across many releases."""

from pathlib import Path
from typing import Annotated

from typer import Argument

import privopt as po
from privopt.cli.support import options
from privopt.cli.support.output import answer

LedgerPath = Annotated[Path, Argument(help="The ledger file.")]


def create(path: LedgerPath, loss: options.PrivacyLoss, json: options.Json = False) -> None:
    """Start a ledger with a total for all releases together. It never replaces a file."""
    show(po.Ledger.create(path, **vars(loss)).path, json)


def show(path: LedgerPath, json: options.Json = False) -> None:
    """List the releases that were charged, and the budget that is left. It changes nothing."""
    ledger = po.Ledger(path)
    balance = ledger.balance()
    answer(
        json, {"path": str(ledger.path), **balance.to_dict()}, f"Ledger {ledger.path}\n{balance}"
    )
