"""What the results of all problem families share: a statement, saving, and plain data.

The fields of a subclass are its saved format. A field is an array, a plain value, a class with
`to_plain` and `from_plain`, or a tuple, dict or dataclass of those. Loading checks them against
their annotations, and refuses NaN in arrays.

msgspec is imported where it is used, so that a coreset does not wait for it.
"""

import json
from dataclasses import dataclass, fields
from typing import Any, ClassVar, Self, get_args, get_origin

import numpy as np
from numpy.typing import NDArray

from privopt.privacy.statement import Statement
from privopt.privacy.storage import FilePath, SavedRelease, write_release


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Release:
    """The base class of private results that can be saved, such as `Coreset`.

    A release holds only values that may be published. Anything computed from the release alone has
    the same guarantee, and spends no more budget.

    Attributes
    ----------
    statement : Statement
        What the release protects, and how its budget was spent.

    Examples
    --------
    >>> release = po.query.evaluate(max, [40, 12], caps=100, lipschitz=1, epsilon=1)
    >>> release.save("largest.release")
    >>> po.load("largest.release").to_dict()["guarantee"]
    'pure differential privacy with epsilon=1'
    """

    statement: Statement

    KIND: ClassVar[str]

    def save(self, path: FilePath) -> None:
        """Write the release to a file that `privopt.load` opens.

        Parameters
        ----------
        path : str or path
            The file to write. An earlier release there is replaced, but never a ledger or a
            stream. Any other file is replaced only if its name ends in .release or .coreset.
        """
        write_release(path, self.to_saved())

    def to_saved(self) -> SavedRelease:
        """:meta private:"""
        import msgspec

        arrays: dict[str, NDArray[Any]] = {}

        def set_aside(value: Any) -> Any:
            if not isinstance(value, np.ndarray):
                return _plain(value)
            arrays[name := str(len(arrays))] = value
            return name

        details = msgspec.to_builtins(self._own_fields(), enc_hook=set_aside)
        # JSON has no infinity, so it is written as text.
        details = json.loads(json.dumps(details), parse_constant=str)
        return SavedRelease(self.KIND, self.statement, details, arrays)

    @classmethod
    def from_saved(cls, saved: SavedRelease) -> Self:
        """:meta private:"""
        import msgspec

        def restore(annotation: Any, value: Any) -> Any:
            if hasattr(annotation, "from_plain"):
                return annotation.from_plain(value)
            array = saved.arrays[value]
            if not np.issubdtype(array.dtype, element_type(annotation)):
                raise TypeError("An array has the wrong type.")
            if array.dtype.kind == "f" and np.isnan(array).any():
                raise ValueError("An array holds NaN.")
            return array

        content = {**saved.details, "statement": saved.statement.to_dict()}
        return msgspec.convert(content, cls, strict=False, dec_hook=restore)

    def to_dict(self) -> dict[str, Any]:
        """Return the release as plain lists, numbers and text, for other software.

        Returns
        -------
        dict
            The release's fields, with arrays as lists. It also has "kind", "statement", and the
            privacy guarantee in words as "guarantee".
        """
        import msgspec

        return {
            "kind": self.KIND,
            **msgspec.to_builtins(self._own_fields(), enc_hook=_plain),
            "guarantee": self.statement.guarantee,
            "statement": self.statement.to_dict(),
        }

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.statement.guarantee}>"

    def _own_fields(self) -> dict[str, Any]:
        names = (field.name for field in fields(self) if field.name != "statement")
        return {name: getattr(self, name) for name in names}


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value.to_plain()


def element_type(annotation: Any) -> Any:
    """Of `NDArray[scalar]`. Up to NumPy 2.4, that stands for `ndarray[shape, dtype[scalar]]`."""
    scalar = get_args(annotation)[-1]
    scalar = get_args(scalar)[0] if get_origin(scalar) is np.dtype else scalar
    return np.generic if scalar is Any else get_origin(scalar) or scalar
