"""Private k-means and k-median by scikit-learn's conventions."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from privopt.cluster.centers import Assignment, Centers
from privopt.cluster.fitting import find_clusters
from privopt.cluster.methods import MethodName
from privopt.data.domains import Domain
from privopt.data.inputs import Identifiers, Owners, Unidentified, Unstated
from privopt.docstrings import documented
from privopt.estimation.scikit_learn import PrivateTransformer
from privopt.numerics.arrays import Floats, Ints
from privopt.numerics.estimate import Estimates
from privopt.privacy.ledger import Ledger
from privopt.privacy.meter import Meter
from privopt.privacy.storage import FilePath
from privopt.siting.search.problem import check_site_count

if TYPE_CHECKING:
    from privopt.cluster.tables.clusters import Clusters

ENTRIES = {
    "settings": """
        n_clusters : int, default 8
            The number of clusters, k, up to 2,000.
        domain : Box, Ball, Sphere, Region, Schema or dict
            Where the points may lie, or the schema of a table. It is public, so never derive it
            from the data. A schema's columns are scaled and encoded within the same budget.
        columns : str or list of str, optional
            The coordinate columns, one column of vectors, or the schema's columns to use.
        method : {"auto", "tree", "voronoi", "rings", "lsh"}, default "auto"
            The algorithm, as for `privopt.coreset`. A schema takes only "auto".
        public : array, data frame or path, optional
            Example rows that need no protection, laid out like the data. They improve the centres
            as far as the noisy measurements agree with them. They show in the centres, and the
            estimator keeps them, so never take them from the private data. They need the default
            method, and a `Box`, `Ball` or `Sphere` of more than three dimensions.
        person : str or None
            The column that identifies a person. None says that each row is a different person. A
            frame or file has no default; in a bare array each row is a person. Pass an array of
            identifiers to `fit`, so that the estimator does not keep it.
    """,
    "fitted": """
        cluster_centers_ : ndarray of shape (n_clusters, n_columns)
            The centres, in the data's own units. For a schema they are `Clusters.centers`.
        sizes_ : ndarray of shape (n_clusters,)
            The noisy number of people in each cluster, with 95% intervals in ``sizes_.low`` and
            ``sizes_.high``. A person with several rows is split evenly over them.
        statement_ : Statement
            What the fit protects, and how its budget was spent.
        feature_names_in_ : ndarray of str
            The names of the columns that were read from a frame, or those of the schema.
        n_features_in_ : int
            The number of columns that were read.
    """,
    "labels": """
        ndarray of shape (n_rows,)
            Cluster numbers from 0, or -1 for an unusable row.
    """,
    "uses": """
        >>> model.cluster_centers_.shape, model.describe().groups
        ((3, 2), [0, 1, 2])
        >>> model.predict(homes).shape, model.transform(homes).shape
        ((5000,), (5000, 3))
        >>> model.save("homes.release")
    """,
    "rows": """
        X : path, File, data frame or array
            Rows laid out like those given to `fit`.
    """,
}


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
        k, layout = int(self.n_clusters), (self.domain, self.columns, self.crs)
        self.__dict__.pop("clusters_", None)
        found = find_clusters(X, *layout, k, self._power, self.method, owners, meter, self.public)
        if isinstance(found, Centers):
            self._centers = found
        else:
            self.clusters_ = found
        self.cluster_centers_, self.statement_ = found.centers.copy(), found.statement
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
        """Give the release that `fit` paid for. This spends nothing.

        Returns
        -------
        Clusters or Centers
            For a schema, `Clusters`, which have a profile of each cluster. For points, `Centers`.
        """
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
        """Save what `describe` gives. `privopt.load` opens the file, and the result predicts too.

        Parameters
        ----------
        path : str or path
            The file to write, such as "segments.release".
        """
        self.describe().save(path)

    @documented(**ENTRIES)
    def transform(self, X: Any) -> Floats:
        """Measure each row's distance to each centre. The result is as sensitive as `X`.

        Parameters
        ----------
        {rows}

        Returns
        -------
        ndarray of shape (n_rows, n_clusters)
            NaN for an unusable row. For a schema, distances are between the scaled features.
        """
        return self._assigner().transform(X)

    @documented(**ENTRIES)
    def predict(self, X: Any) -> Ints:
        """Find each row's nearest centre. The result is as sensitive as `X`.

        Parameters
        ----------
        {rows}

        Returns
        -------
        {labels}
        """
        return self._assigner().predict(X)

    @documented(**ENTRIES)
    def fit_predict(self, X: Any, y: None = None, person: ArrayLike | None = None) -> Ints:
        """Call `fit` and then `predict`. The labels are as sensitive as `X`, and are not kept.

        Parameters
        ----------
        X, y, person
            As for `fit`.

        Returns
        -------
        {labels}

        Examples
        --------
        >>> model = po.KMeans(2, domain=po.Box([0, 0], [1, 1]), epsilon=1)
        >>> model.fit_predict(np.random.default_rng(0).random((2000, 2))).shape
        (2000,)
        """
        return self.fit(X, person=person).predict(X)

    @property
    def labels_(self) -> NoReturn:
        """Explain why scikit-learn's attribute is missing.

        :meta private:
        """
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


@documented(**ENTRIES)
class KMeans(_PrivateCenters):
    """Private k-means: centres that minimise the mean squared distance to the people.

    It clusters points, embeddings or the rows of a table. Each `fit` spends the whole budget on k
    centres, which is more accurate than solving a coreset. See the guides to
    :doc:`segments </guides/segments>` and :doc:`topics </guides/topics>`.

    Parameters
    ----------
    {settings}
    {identifiers}
    {crs}
    {budget}

    Attributes
    ----------
    {fitted}

    Notes
    -----
    The estimator works with scikit-learn's ``clone``, pipelines and ``set_output``, and can be
    pickled. It leaves out the conventions that would :doc:`leak </methods/privacy>`:

    - ``labels_``, ``inertia_``, ``n_iter_`` and ``score`` would describe the training rows exactly.
    - There is no ``random_state``, because no seed may reach the noise.
    - There is no ``sample_weight``, because each person weighs 1.

    Examples
    --------
    >>> homes = np.random.default_rng(0).normal(0.5, 0.1, (5000, 2))
    >>> model = po.KMeans(3, domain=po.Box([0, 0], [1, 1]), epsilon=1, delta=1e-6).fit(homes)
    {uses}
    """

    _power = 2


@documented(**ENTRIES)
class KMedian(_PrivateCenters):
    """Private k-median: centres that minimise the mean distance to the people.

    Outliers pull these centres less than those of `KMeans`. The two are used in the same way.

    Parameters
    ----------
    {settings}
    {identifiers}
    {crs}
    {budget}

    Attributes
    ----------
    {fitted}

    Examples
    --------
    >>> homes = np.random.default_rng(0).normal(0.5, 0.1, (5000, 2))
    >>> model = po.KMedian(3, domain=po.Box([0, 0], [1, 1]), epsilon=1, delta=1e-6).fit(homes)
    {uses}
    """

    _power = 1
