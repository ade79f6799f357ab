"""Private k-means and k-median by scikit-learn's conventions.

A fitted estimator holds only publishable values. So it has no `labels_`, `inertia_`, `n_iter_` or
`score`: each would describe the training rows exactly.
"""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.distance import cdist
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.metrics import pairwise_distances_argmin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from privopt.arrays import Flags, Floats, Ints
from privopt.cluster.release import private_centers
from privopt.cluster.siting.problem import check_site_count
from privopt.data.domains import MAX_EXTENT, Domain
from privopt.data.header import Wanted, column_names
from privopt.data.inputs import Unstated, read_coordinates
from privopt.data.opening import check_domain
from privopt.errors import InputError
from privopt.privacy.ledger import Ledger
from privopt.privacy.meter import open_meter
from privopt.privacy.storage import FilePath


class _PrivateCenters(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    _power: ClassVar[int]

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        domain: Domain | None = None,
        epsilon: float | None = None,
        delta: float | None = None,
        rho: float | None = None,
        ledger: Ledger | FilePath | None = None,
        share: float | None = None,
        columns: Sequence[str] | None = None,
        person: str | Unstated | None = Unstated.PERSON,
        method: str = "auto",
    ) -> None:
        self.n_clusters = n_clusters
        self.domain = domain
        self.epsilon = epsilon
        self.delta = delta
        self.rho = rho
        self.ledger = ledger
        self.share = share
        self.columns = columns
        self.person = person
        self.method = method

    def __setattr__(self, name: str, value: object) -> None:
        # Clones and workers may run in another directory, and must still charge this file.
        if name == "ledger" and isinstance(value, str | os.PathLike):
            value = value if Path(value).is_absolute() else str(Path(value).absolute())
        super().__setattr__(name, value)

    def fit(self, X: Any, y: None = None, person: ArrayLike | None = None) -> Self:
        """Spend the budget and set `cluster_centers_` and `statement_`. Each call spends anew.

        person: each row's identifier, where X has no column for it.
        """
        if not isinstance(self.person, str | Unstated | None):
            raise InputError(
                "person must name a column, or be None. Pass an array of identifiers to "
                "fit(X, person=...), so that the estimator does not keep them."
            )
        k = check_site_count("n_clusters", self.n_clusters)
        with open_meter(
            f"{type(self).__name__} with k={k}",
            epsilon=self.epsilon,
            delta=self.delta,
            rho=self.rho,
            ledger=self.ledger,
            share=self.share,
        ) as meter:
            self.cluster_centers_, self.statement_ = private_centers(
                X,
                k,
                self._power,
                columns=self.columns,
                person=self.person if person is None else person,
                domain=self.domain,
                meter=meter,
                method=self.method,
            )
        self._domain, self._n_features_out = check_domain(self.domain), k
        self._remember_layout(X)
        return self

    def transform(self, X: Any) -> Floats:
        """(n, k) distances to the centres; NaN for a bad row. As sensitive as X itself."""
        rows, usable, centers = self._embed(X)
        return np.where(usable[:, None], self._domain.distance(cdist(rows, centers)), np.nan)

    def predict(self, X: Any) -> Ints:
        """Each row's nearest centre; -1 for a bad row. As sensitive as X itself."""
        rows, usable, centers = self._embed(X)
        return np.where(usable, pairwise_distances_argmin(rows, centers) if len(rows) else 0, -1)

    def fit_predict(self, X: Any, y: None = None, person: ArrayLike | None = None) -> Ints:
        """Fit, then label X. The labels are as sensitive as X, and are not kept."""
        return self.fit(X, person=person).predict(X)

    def _remember_layout(self, X: Any) -> None:
        """Keep a frame's public column names, so that later frames may have them in any order."""
        self._columns, self.n_features_in_ = column_names(self.columns), self._domain.dimension
        self.__dict__.pop("feature_names_in_", None)
        header = _header(X)
        if header is not None:
            self.feature_names_in_, self.n_features_in_ = np.array(header, object), len(header)
            person = self.person if isinstance(self.person, str) else None
            positions = Wanted(self._domain, self._columns, person).match(header)
            # No match means that the identifier or a coordinate is in a pandas index.
            if positions is not None:
                self._columns = tuple(header[at] for at in positions[: self._domain.dimension])

    def _embed(self, X: Any) -> tuple[Floats, Flags, Floats]:
        """The rows with zeros in place of bad ones, which rows are usable, and the centres."""
        check_is_fitted(self)
        rows = read_coordinates(X, self._domain, self._columns)
        usable = np.asarray(np.isfinite(rows).all(axis=1))
        finite = np.where(usable[:, None], rows.clip(-MAX_EXTENT, MAX_EXTENT), 0.0)
        return self._domain.embed(finite), usable, self._domain.embed(self.cluster_centers_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.estimator_type = "clusterer"
        tags.non_deterministic = tags.input_tags.allow_nan = True
        return tags


def _header(X: Any) -> tuple[str, ...] | None:
    """The column names of a table in memory, or None for an array or a file."""
    if isinstance(X, Mapping):
        return column_names(list(X))
    if hasattr(X, "iloc"):
        return column_names(getattr(X, "columns", None))
    if hasattr(X, "collect_schema"):
        return column_names(X.collect_schema().names())
    return column_names(getattr(X, "column_names", None))


class KMeans(_PrivateCenters):
    """Private centres that minimise the mean squared distance. Arguments are as for `coreset`."""

    _power = 2


class KMedian(_PrivateCenters):
    """Private centres that minimise the mean distance. Arguments are as for `coreset`."""

    _power = 1
