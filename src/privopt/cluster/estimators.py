"""Private k-means and k-median by scikit-learn's conventions.

A fitted estimator holds only publishable values. So it has no `labels_`, `inertia_`, `n_iter_` or
`score`: each would describe the training rows exactly.
"""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.distance import cdist
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from privopt.arrays import Floats, Ints
from privopt.cluster.release import check_domain, private_centers
from privopt.cluster.siting.problem import check_site_count
from privopt.data.domains import Domain
from privopt.data.inputs import Unstated, read_coordinates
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
        self._n_features_out, self.n_features_in_ = self.cluster_centers_.shape
        return self

    def transform(self, X: Any) -> Floats:
        """(n, k) distances to the centres; NaN for a bad row. As sensitive as X itself."""
        return self._distances(X)

    def _distances(self, X: Any) -> Floats:
        check_is_fitted(self)
        domain = check_domain(self.domain)
        rows = read_coordinates(X, domain, self.columns)
        usable = np.isfinite(rows).all(axis=1, keepdims=True)
        embedded = domain.embed(np.where(usable, rows, np.nan))
        return domain.distance(cdist(embedded, domain.embed(self.cluster_centers_)))

    def predict(self, X: Any) -> Ints:
        """Each row's nearest centre; -1 for a bad row. As sensitive as X itself."""
        distances = self._distances(X)
        return np.where(np.isnan(distances[:, 0]), -1, distances.argmin(axis=1))

    def fit_predict(self, X: Any, y: None = None, person: ArrayLike | None = None) -> Ints:
        """Fit, then label X. The labels are as sensitive as X, and are not kept."""
        return self.fit(X, person=person).predict(X)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.estimator_type = "clusterer"
        tags.non_deterministic = tags.input_tags.allow_nan = True
        return tags


class KMeans(_PrivateCenters):
    """Private centres that minimise the mean squared distance. Arguments are as for `coreset`."""

    _power = 2


class KMedian(_PrivateCenters):
    """Private centres that minimise the mean distance. Arguments are as for `coreset`."""

    _power = 1
