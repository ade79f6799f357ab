"""Opening a saved release of any kind."""

from privopt.cluster.coreset import Coreset
from privopt.privacy.storage import MALFORMED, FilePath, damaged, read_release

KINDS = {Coreset.KIND: Coreset.from_saved}


def load(path: FilePath) -> Coreset:
    """Open a release. It needs no raw data, costs no privacy and runs no code from the file."""
    saved = read_release(path)
    try:
        return KINDS[saved.kind](saved)
    except MALFORMED:
        raise damaged(path) from None
