"""Private k-means and k-median by scikit-learn's conventions."""

from collections.abc import Collection
from typing import Any, ClassVar, NoReturn

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.distance import cdist
from sklearn.utils import Tags

from privopt.cluster.methods import MethodName, choose_method
from privopt.data.domains import Domain
from privopt.data.inputs import Identifiers, Owners, Unidentified, Unstated
from privopt.data.region import reading_in
from privopt.data.schema import check_domain
from privopt.estimation.scikit_learn import PrivateTransformer
from privopt.measure.session import open_session
from privopt.numerics.arrays import Flags, Floats, Ints
from privopt.numerics.nearest import nearest_precisely
from privopt.privacy.ledger import Ledger
from privopt.privacy.meter import Meter
from privopt.privacy.storage import FilePath
from privopt.siting.search.problem import check_site_count


class _PrivateCenters(PrivateTransformer):
    _power: ClassVar[int]
    n_clusters: int
    method: MethodName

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
        columns: Collection[str] | None = None,
        crs: Any = None,
        person: str | Unstated | None = Unstated.PERSON,
        identifiers: Identifiers = None,
        unidentified: Unidentified = "refuse",
        method: MethodName = "auto",
    ) -> None:
        self._keep(locals())

    def _purpose(self) -> str:
        return f"{type(self).__name__} with k={check_site_count('n_clusters', self.n_clusters)}"

    def _spend(self, X: Any, owners: Owners, meter: Meter) -> int:
        """The whole budget goes on k centres, which is more accurate than solving a coreset."""
        k, domain = int(self.n_clusters), reading_in(check_domain(self.domain), self.crs)
        builder = choose_method(self.method, domain)
        first = getattr(builder, "first_pass", None)
        with open_session(X, domain, self.columns, owners, meter, first=first) as session:
            self.cluster_centers_ = domain.nearest_inside(builder.centers(session, k, self._power))
        self.statement_ = session.statement()
        return k

    def transform(self, X: Any) -> Floats:
        """(n, k) distances to the centres; NaN for a bad row. As sensitive as X itself."""
        rows, usable, centers = self._embed(X)
        return np.where(usable[:, None], self._domain.distance(cdist(rows, centers)), np.nan)

    def predict(self, X: Any) -> Ints:
        """Each row's nearest centre; -1 for a bad row. As sensitive as X itself."""
        rows, usable, centers = self._embed(X)
        return np.where(usable, nearest_precisely(rows, centers), -1)

    def fit_predict(self, X: Any, y: None = None, person: ArrayLike | None = None) -> Ints:
        """Fit, then label X. The labels are as sensitive as X, and are not kept."""
        return self.fit(X, person=person).predict(X)

    @property
    def labels_(self) -> NoReturn:
        raise AttributeError(
            "labels_ is not kept, as it describes the training rows exactly. Call predict(X), "
            "whose result is as sensitive as X."
        )

    def _embed(self, X: Any) -> tuple[Floats, Flags, Floats]:
        rows, usable = self._read(X)
        return self._domain.embed(rows), usable, self._domain.embed(self.cluster_centers_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.estimator_type = "clusterer"
        return tags


class KMeans(_PrivateCenters):
    """Private centres that minimise the mean squared distance. Arguments are as for `coreset`."""

    _power = 2


class KMedian(_PrivateCenters):
    """Private centres that minimise the mean distance. Arguments are as for `coreset`."""

    _power = 1
