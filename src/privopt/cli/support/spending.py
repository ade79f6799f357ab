"""Running a command that spends budget, so that a release that was paid for is never lost."""

import base64
import hashlib
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from privopt.cli.support.output import note
from privopt.cli.support.progress import working

if TYPE_CHECKING:
    from privopt.privacy.storage import SavedRelease

Result = TypeVar("Result")

# Holds nearly any release. Its true size is known only once it is paid for.
ROOM_BYTES = 2**23


@contextmanager
def spending(task: str, call: Callable[[], Result], *outputs: Path | None) -> Iterator[Result]:
    """Make a release with `call`, and save it to each output that is not a table or a page.

    Room for the outputs is taken first. If the release is in no file when the saving or the block
    fails, it is put somewhere else.
    """
    from privopt.privacy.storage import reserve_room

    paths = [path for path in outputs if path is not None]
    unsaved: Any = None
    try:
        with working(task):
            with ExitStack() as rooms:
                for path in paths:
                    rooms.enter_context(reserve_room(path, ROOM_BYTES))
                unsaved = release = call()
            for path in paths:
                if not is_csv(path) and not is_page(path):
                    release.save(path)  # type: ignore[attr-defined]
                    unsaved = None
        yield release
        sys.stdout.flush()
    except BaseException:
        if unsaved is not None:
            rescue(unsaved.to_saved())
        raise


def is_csv(path: Path) -> bool:
    return path.suffix.lower() == ".csv"


def is_page(path: Path) -> bool:
    return path.suffix.lower() in (".html", ".htm")


def rescue(release: "SavedRelease") -> None:
    """A release may be published, so any folder will do, and so will the screen."""
    from privopt.privacy.storage import packed, write_atomically

    content = packed(release)
    suffix = "coreset" if release.kind == "coreset" else "release"
    name = f"rescued-{hashlib.sha256(content).hexdigest()[:8]}.{suffix}"
    for folder in (Path.cwd, Path.home, tempfile.gettempdir):
        with suppress(OSError, RuntimeError):
            path = Path(folder()) / name
            write_atomically(path, content)
            note(f"The release was paid for, so it has been saved as {path}, for privopt.load.")
            return
    print("BEGIN", base64.encodebytes(content).decode() + "END", sep="\n", file=sys.stderr)
    note(
        "The release was paid for, and no folder has room for it. To get it back, copy the lines "
        f"between BEGIN and END to release.txt, and run: python -m base64 -d release.txt > {name}"
    )
