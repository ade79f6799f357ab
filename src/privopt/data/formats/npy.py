"""NumPy's files. One stands for the array in it, so it needs no Arrow and has no header."""

import os
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from privopt.data import gate
from privopt.data.formats.files import File, as_file

ALONE = "A NumPy file is read only on its own, unpacked, and with the suffix .npy."


def array_if_npy(data: Any) -> Any:
    """The array, if `data` names one .npy file. Anything else is returned as it is."""
    if not isinstance(data, File | str | os.PathLike) or not _names_npy(file := as_file(data)):
        return data
    path, *others = file.paths()
    return data if others else mapped(path)


def _names_npy(file: File) -> bool:
    return all(pattern.lower().endswith(".npy") for pattern in file.patterns)


def mapped(path: Path) -> NDArray[Any]:
    """The file is mapped into memory, and no pickle in it is run."""
    try:
        return np.asarray(np.lib.format.open_memmap(path, mode="r"))
    except (PermissionError, MemoryError):
        raise
    except Exception:  # A damaged header fails in many ways.
        gate.refuse(
            "It is damaged, or holds Python objects, or is no NumPy file. Save an array of "
            "numbers with numpy.save.",
            path,
        )
