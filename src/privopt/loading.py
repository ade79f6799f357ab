"""Opening a saved release of any kind."""

from privopt.cluster.coreset import Coreset
from privopt.errors import InputError
from privopt.privacy.storage import MALFORMED, FilePath, damaged, read_release

KINDS = {Coreset.KIND: Coreset.from_saved}


def load(path: FilePath) -> Coreset:
    """Open a release. It needs no raw data, costs no privacy and runs no code from the file."""
    saved = read_release(path)
    if isinstance(saved.kind, str) and saved.kind not in KINDS:
        raise InputError(f"{path} holds a kind of release that needs a newer privopt. Upgrade.")
    try:
        return KINDS[saved.kind](saved)
    except MALFORMED:
        raise damaged(path) from None
