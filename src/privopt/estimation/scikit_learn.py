"""What private estimators share under scikit-learn's conventions.

A fitted estimator holds only publishable values. So it has no `labels_`, `inertia_`, `n_iter_` or
`score`: each would describe the training rows exactly.
"""

import os
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from privopt.data.domains import Domain
from privopt.data.formats.header import Names, Wanted, column_names, frame_names
from privopt.data.inputs import Identifiers, Owners, Unidentified, Unstated, kind_of
from privopt.data.region import reading_in
from privopt.data.schema import check_domain
from privopt.errors import InputError
from privopt.measure.views import read_points
from privopt.numerics.arrays import Flags, Floats
from privopt.privacy.ledger import Ledger
from privopt.privacy.meter import Meter, open_meter
from privopt.privacy.storage import FilePath, as_path

LOST_PERSON = (
    "The data has no column {!r}. If an earlier step of a pipeline took it away, pass each row's "
    "identifier beside the data: call sklearn.set_config(enable_metadata_routing=True), and then "
    "pipeline.fit(X, person=identifiers). Without a person, each row would be protected as if it "
    "were somebody else."
)


class PrivateTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """A subclass lists these parameters in its own `__init__`, where scikit-learn reads them."""

    domain: Any
    epsilon: float | None
    delta: float | None
    rho: float | None
    ledger: Ledger | FilePath | None
    share: float | None
    columns: Collection[str] | None
    person: str | Unstated | None
    # Where scikit-learn routes metadata, a pipeline passes `person` on without being asked to.
    __metadata_request__fit: ClassVar = {"person": True}
    # An estimator pickled by 0.3.0 has none of these.
    crs: Any = None
    identifiers: Identifiers = None
    unidentified: Unidentified = "refuse"

    def __setattr__(self, name: str, value: object) -> None:
        # Clones and workers may run in another directory, and must still charge this file.
        if name == "ledger" and isinstance(value, str | os.PathLike):
            value = value if Path(value).is_absolute() else str(as_path(value).absolute())
        super().__setattr__(name, value)

    def fit(self, X: Any, y: None = None, person: ArrayLike | None = None) -> Self:
        """Spend the budget on the data, and set the fitted values and `statement_`.

        Each call spends the estimator's whole budget again.

        Parameters
        ----------
        X : path, File, data frame or array
            The private rows. Blank or invalid rows, and even an empty input, raise no error.
        y : None
            Ignored.
        person : array-like of shape (n_rows,), optional
            Each row's identifier, if `X` has no column of them. The estimator does not keep them.
            Its own `identifiers` and `unidentified` apply.

        Returns
        -------
        self
            The fitted estimator.

        Notes
        -----
        If an earlier step of a pipeline removes the `person` column, call
        ``sklearn.set_config(enable_metadata_routing=True)`` and ``pipeline.fit(X, person=ids)``.
        Keep the column's name on the estimator. A fit that is given no identifiers is then refused,
        where it would otherwise protect single rows in place of people.
        """
        if not isinstance(self.person, str | Unstated | None):
            raise InputError(
                "person must name a column, or be None. Pass an array of identifiers to "
                "fit(X, person=...), so that the estimator does not keep them."
            )
        if person is None and isinstance(self.person, str) and not _has_column(X, self.person):
            raise InputError(LOST_PERSON.format(self.person))
        who = self.person if person is None else person
        owners = Owners(who, self.identifiers, self.unidentified)
        with open_meter(
            self._purpose(), self.epsilon, self.delta, self.rho, self.ledger, self.share
        ) as meter:
            self._n_features_out = self._spend(X, owners, meter)
        self._remember_layout(X)
        return self

    def _purpose(self) -> str:
        """Check the estimator's own parameters, and name the release for a ledger."""
        raise NotImplementedError

    def _spend(self, X: Any, owners: Owners, meter: Meter) -> int:
        """Set the fitted values, and return how many columns `transform` gives."""
        raise NotImplementedError

    def _keep(self, parameters: dict[str, Any]) -> None:
        """Store the arguments of `__init__`, given its `locals()`."""
        for name in parameters.keys() - {"self"}:
            setattr(self, name, parameters[name])

    def _remember_layout(self, X: Any) -> None:
        """Keep the names of the columns that were read, so that later frames may reorder them.

        Other columns leave no trace: a dummy column's name or existence can give a person away.
        """
        self._domain = reading_in(check_domain(self.domain), self.crs)
        self._columns, self.n_features_in_ = column_names(self.columns), self._domain.dimension
        self.__dict__.pop("feature_names_in_", None)
        header = column_names(frame_names(X)) if kind_of(X) == "frame" else None
        if header is None:
            return
        person = self.person if isinstance(self.person, str) else None
        positions = Wanted(self._domain, self._columns, person).for_frame(X).match(header)
        # No match means that the identifier or a coordinate is in a pandas index.
        if positions is not None:
            self._columns = tuple(header[at] for at in positions[: -1 if person else None])
            self.feature_names_in_ = np.array([header[at] for at in sorted(positions)], object)
            self.n_features_in_ = len(positions)

    def get_feature_names_out(self, input_features: Sequence[str] | None = None) -> Any:
        """Name the columns that `transform` gives.

        Parameters
        ----------
        input_features : list of str, optional
            Ignored, because the estimator does not keep the names of columns that it did not read.

        Returns
        -------
        ndarray of str
            The class's name in lower case, followed by 0, 1 and so on.

        Examples
        --------
        >>> model = po.KMeans(2, domain=po.Box([0, 0], [1, 1]), epsilon=1)
        >>> model.fit(np.random.default_rng(0).random((2000, 2))).get_feature_names_out().tolist()
        ['kmeans0', 'kmeans1']
        """
        return super().get_feature_names_out()

    def _read(self, X: Any) -> tuple[Floats, Flags]:
        """The rows with zeros in place of bad ones, and which rows are usable."""
        check_is_fitted(self)
        return read_points(X, self._domain, self._columns)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.non_deterministic = tags.input_tags.allow_nan = True
        return tags


def layout_of(fitted: PrivateTransformer) -> tuple[Domain, tuple[str, ...] | None]:
    """The domain in which it reads rows, and their columns if they had names."""
    return vars(fitted)["_domain"], vars(fitted)["_columns"]


def _has_column(data: Any, name: str) -> bool:
    """False only where it surely has none. A file's reader has a message of its own."""
    if kind_of(data) != "frame" or (header := frame_names(data)) is None:
        return kind_of(data) != "array"
    levels = data.index.names if hasattr(data, "iloc") else ()
    return Names([*map(str, header), *map(str, levels)]).has(name)
