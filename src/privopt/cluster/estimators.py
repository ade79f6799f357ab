"""Private k-means and k-median by scikit-learn's conventions."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from privopt.cluster.centers import Assignment, Centers
from privopt.cluster.fitting import NO_EXAMPLES, cluster_points
from privopt.cluster.methods import MethodName
from privopt.data.domains import Domain
from privopt.data.formats.header import column_names
from privopt.data.inputs import Identifiers, Owners, Unidentified, Unstated
from privopt.data.region import reading_in
from privopt.data.schema import Schema, as_schema, check_domain
from privopt.errors import InputError
from privopt.estimation.scikit_learn import PrivateTransformer
from privopt.numerics.arrays import Floats, Ints
from privopt.numerics.estimate import Estimates
from privopt.privacy.ledger import Ledger
from privopt.privacy.meter import Meter
from privopt.privacy.storage import FilePath
from privopt.siting.search.problem import check_site_count

if TYPE_CHECKING:
    from privopt.cluster.tables.clusters import Clusters


class _PrivateCenters(PrivateTransformer):
    _power: ClassVar[int]
    n_clusters: int
    method: MethodName
    public: Any = None  # An estimator pickled by 0.3.0 lacks it.

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        domain: Domain | Mapping[str, Any] | None = None,
        epsilon: float | None = None,
        delta: float | None = None,
        rho: float | None = None,
        ledger: Ledger | FilePath | None = None,
        share: float | None = None,
        columns: Collection[str] | None = None,
        crs: Any = None,
        person: str | Unstated | None = Unstated.PERSON,
        identifiers: Identifiers = None,
        unidentified: Unidentified = "refuse",
        method: MethodName = "auto",
        public: Any = None,
    ) -> None:
        self._keep(locals())

    def _purpose(self) -> str:
        return f"{type(self).__name__} with k={check_site_count('n_clusters', self.n_clusters)}"

    def _spend(self, X: Any, owners: Owners, meter: Meter) -> int:
        """The budget goes on k centres, which is more accurate than solving a coreset."""
        k = int(self.n_clusters)
        self.__dict__.pop("clusters_", None)
        if isinstance(self.domain, Schema | Mapping):
            return self._spend_on_table(X, as_schema(self.domain), k, owners, meter)
        domain = reading_in(check_domain(self.domain), self.crs)
        found = cluster_points(
            X, domain, self.columns, k, self._power, self.method, owners, meter, self.public
        )
        self._centers, self.statement_ = found, found.statement
        self.cluster_centers_ = found.centers.copy()
        return k

    def _spend_on_table(self, X: Any, schema: Schema, k: int, owners: Owners, meter: Meter) -> int:
        from privopt.cluster.tables.release import cluster_table

        if self.public is not None:
            raise InputError(NO_EXAMPLES)
        schema = reading_in(schema, self.crs).select(column_names(self.columns) or schema.names)  # type: ignore[attr-defined]
        self.clusters_ = cluster_table(X, schema, k, self._power, self.method, owners, meter)
        self.cluster_centers_, self.statement_ = self.clusters_.centers, self.clusters_.statement
        return k

    def _remember_layout(self, X: Any) -> None:
        if hasattr(self, "clusters_"):
            self.feature_names_in_ = np.array(self.clusters_.schema.names, object)
            self.n_features_in_ = len(self.feature_names_in_)
            return
        super()._remember_layout(X)
        if self._columns is not None:
            self._centers = replace(self._centers, coordinates=self._columns)

    @property
    def sizes_(self) -> Estimates:
        """The people in each cluster, with `low` and `high` ends."""
        return self.describe().sizes

    def describe(self) -> "Clusters | Centers":
        """The centres and sizes that `fit` paid for and, on a schema, each cluster's profile."""
        check_is_fitted(self)
        if hasattr(self, "clusters_"):
            return self.clusters_
        if not hasattr(self, "_centers"):
            raise AttributeError(
                "This estimator was fitted by an earlier privopt, which measured no sizes. "
                "privopt.query.summarize(data, by=model) releases them."
            )
        return self._centers

    def save(self, path: FilePath) -> None:
        """Write what `describe` gives, which predicts too, to a file that `privopt.load` opens."""
        self.describe().save(path)

    def transform(self, X: Any) -> Floats:
        """(n, k) distances to the centres; NaN for a bad row. As sensitive as X itself."""
        return self._assigner().transform(X)

    def predict(self, X: Any) -> Ints:
        """Each row's nearest centre; -1 for a bad row. As sensitive as X itself."""
        return self._assigner().predict(X)

    def fit_predict(self, X: Any, y: None = None, person: ArrayLike | None = None) -> Ints:
        """Fit, then label X. The labels are as sensitive as X, and are not kept."""
        return self.fit(X, person=person).predict(X)

    @property
    def labels_(self) -> NoReturn:
        raise AttributeError(
            "labels_ is not kept, as it describes the training rows exactly. Call predict(X), "
            "whose result is as sensitive as X."
        )

    def _assigner(self) -> "Clusters | Assignment":
        check_is_fitted(self)
        if hasattr(self, "clusters_"):
            return self.clusters_
        return Assignment(self._domain, self._columns, self.cluster_centers_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.estimator_type = "clusterer"
        return tags


class KMeans(_PrivateCenters):
    """Private centres that minimise the mean squared distance. Arguments are as for `coreset`.

    The domain may also be a Schema. Its columns are then scaled and encoded within the one budget.

    public: rows that need no protection, laid out like the data. They guide the centres as far as
        the noisy measurements bear them out. The estimator keeps them, as it does every parameter.
    """

    _power = 2


class KMedian(_PrivateCenters):
    """Private centres that minimise the mean distance. Arguments are as for `KMeans`."""

    _power = 1
