"""Private k-means and k-median by scikit-learn's conventions.

A fitted estimator holds only publishable values. So it has no `labels_`, `inertia_`, `n_iter_` or
`score`: each would describe the training rows exactly.
"""

from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from privopt.arrays import Floats, Ints
from privopt.cluster.coreset import check_site_count
from privopt.cluster.release import check_domain, private_centers
from privopt.data.domains import Domain
from privopt.data.inputs import Unstated, read_coordinates
from privopt.privacy.budget import parse_budget
from privopt.privacy.meter import Meter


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
        columns: Sequence[str] | None = None,
        person: str | Unstated | None = Unstated.PERSON,
        method: str = "auto",
    ) -> None:
        self.n_clusters = n_clusters
        self.domain = domain
        self.epsilon = epsilon
        self.delta = delta
        self.rho = rho
        self.columns = columns
        self.person = person
        self.method = method

    def fit(self, X: Any, y: None = None) -> Self:
        """Spend the budget and set `cluster_centers_` and `statement_`. Each call spends anew."""
        self.cluster_centers_, self.statement_ = private_centers(
            X,
            check_site_count("n_clusters", self.n_clusters),
            self._power,
            columns=self.columns,
            person=self.person,
            domain=self.domain,
            meter=Meter(parse_budget(epsilon=self.epsilon, delta=self.delta, rho=self.rho)),
            method=self.method,
        )
        self._n_features_out, self.n_features_in_ = self.cluster_centers_.shape
        return self

    def transform(self, X: Any) -> Floats:
        """(n, k) distances to the centres; NaN for a bad row. As sensitive as X itself."""
        check_is_fitted(self)
        domain = check_domain(self.domain)
        rows = read_coordinates(X, domain, self.columns)
        usable = np.isfinite(rows).all(axis=1, keepdims=True)
        embedded = domain.embed(np.where(usable, rows, np.nan))
        return domain.distance(cdist(embedded, domain.embed(self.cluster_centers_)))

    def predict(self, X: Any) -> Ints:
        """Each row's nearest centre; -1 for a bad row. As sensitive as X itself."""
        distances = np.asarray(self.transform(X))
        return np.where(np.isnan(distances[:, 0]), -1, distances.argmin(axis=1))

    def fit_predict(self, X: Any, y: None = None) -> Ints:
        """Fit, then label X. The labels are as sensitive as X, and are not kept."""
        return self.fit(X).predict(X)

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
