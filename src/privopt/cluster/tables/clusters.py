"""Released clusters of a table: their centres, and a summary of each."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from privopt.data.binning import as_dates
from privopt.data.schema import Dates, Labels, Numeric, Schema
from privopt.data.whole_rows import OTHER, Extra, extra_labels, listed_size
from privopt.docstrings import documented
from privopt.errors import check_count
from privopt.measure.views import ByCluster, Encoding, read_cells
from privopt.numerics.arrays import Floats, Ints
from privopt.numerics.clustering import solve_sites
from privopt.numerics.nearest import as_columns, nearest
from privopt.summarizing.summary import ENTRIES, TableSummary

MAX_TRIED = 200
# A centre has no number in a column where this part of its people have none.
UNFILLED = 0.9


@documented(**ENTRIES)
@dataclass(frozen=True, repr=False, eq=False)
class Clusters(TableSummary):
    """The released clusters of a table: their centres, and a profile of each.

    `KMeans.describe` gives them when the domain is a schema. They are a `TableSummary` whose groups
    are the clusters, and they can be the `by` of `privopt.query.summarize`.

    Attributes
    ----------
    centers : ndarray of shape (k, n_columns)
        The centres, in the columns' own units and the schema's order. In a column of labels, a
        centre has its cluster's commonest label. It has NaN where nearly all of a cluster is blank.
        A skewed column is clustered by its logarithm, so its centre lies below the cluster's mean.
    groups : list of int
        The clusters' numbers, from 0, roughly in order of falling size.
    {sizes}
    {caps}
    schema : Schema
        The columns, with the labels that were found for any ``Labels()``.
    {statement}

    Examples
    --------
    >>> table = {"age": [25, 70] * 2000, "card": ["gold", "plain"] * 2000}
    >>> schema = {"age": po.Range(0, 120), "card": ["gold", "plain"]}
    >>> model = po.KMeans(2, domain=schema, person=None, epsilon=1, delta=1e-6)
    >>> clusters = model.fit(table).describe()
    >>> clusters.predict(table).shape, clusters.transform(table).shape
    ((4000,), (4000, 2))
    >>> list(clusters.costs([1, 2, 3]))
    [1, 2, 3]
    """

    schema: Schema
    encoding: Encoding
    features: Floats  # (k, f) the centres, among the features of `encoding`.
    points: Floats  # With `weights`, a coreset among those features.
    weights: Floats
    power: int  # Of the distance, in the cost.

    KIND = "clusters"

    def __post_init__(self) -> None:
        super().__post_init__()
        fields, width = self.encoding.fields, len(self.encoding.fields)
        if (
            self.features.shape != (len(self.heads), width)
            or self.points.shape != (*self.weights.shape, width)
            or {*fields.tolist()} != {*range(len(self.schema.names))}
            or self.schema.names_of(Labels)
            or not np.isfinite([self.features.sum(), self.points.sum(), self.weights.sum()]).all()
            or self.power not in (1, 2)
        ):
            raise ValueError("The centres do not match the schema.")
        kinds = [*self.schema.columns.values()]
        for field, code in zip(fields, self.encoding.codes, strict=True):
            kind = kinds[field]
            codes = [-1] if isinstance(kind, Numeric) else range(listed_size(kind) + len(Extra))
            if int(code) not in codes:
                raise ValueError("A feature stands for a label that its column does not have.")

    @property
    def centers(self) -> NDArray[Any]:
        """(k, columns), in each column's own units. For labels, a centre has its commonest."""
        values, encoding, columns = self.encoding.values(self.features), self.encoding, []
        for at, kind in enumerate(self.schema.columns.values()):
            own, codes = values[:, encoding.fields == at], encoding.codes[encoding.fields == at]
            if isinstance(kind, Numeric):
                numbers = np.where(self._unfilled(at), np.nan, own[:, 0])
                columns.append(as_dates(np.rint(numbers)) if isinstance(kind, Dates) else numbers)
            else:
                labels = [_label(kind, code) for code in codes.tolist()]
                columns.append(np.array(labels, object)[own.argmax(axis=1)])
        if all(column.dtype == float for column in columns):
            return np.column_stack(columns)
        return np.column_stack([column.astype(object) for column in columns])

    def _unfilled(self, at: int) -> list[bool]:
        """For each cluster, whether nearly all of it surely has no number in this column."""
        name = self.schema.names[at]
        return [self.share(name, [None, OTHER], k).low > UNFILLED for k in self.groups]

    def predict(self, data: Any) -> Ints:
        """Find each row's cluster. The result is as sensitive as the data.

        Parameters
        ----------
        data : path, File, data frame or array
            Rows with the schema's columns. A column that cannot be read is refused.

        Returns
        -------
        ndarray of shape (n_rows,)
            The number of the nearest centre, or -1 for a row of a file whose cells have shifted.
        """
        cells, usable = read_cells(data, self.schema)
        return np.where(usable, ByCluster(self.encoding, self.features).nearest(cells), -1)

    def transform(self, data: Any) -> Floats:
        """Measure each row's distance to each centre. The result is as sensitive as the data.

        Parameters
        ----------
        data : path, File, data frame or array
            Rows with the schema's columns. A column that cannot be read is refused.

        Returns
        -------
        ndarray of shape (n_rows, k)
            Distances between the scaled :doc:`features </methods/summaries>`, or NaN for a row of
            a file whose cells have shifted.
        """
        from scipy.spatial.distance import cdist  # Slow to import, and no command needs it.

        cells, usable = read_cells(data, self.schema)
        distances = cdist(self.encoding.features(cells), self.features)
        return np.where(usable[:, None], distances, np.nan)

    def costs(self, ks: Iterable[int] = range(1, 13)) -> dict[int, float]:
        """Estimate how well other numbers of clusters would fit. This spends nothing.

        The figures are rough. A good k is one after which they fall slowly.

        Parameters
        ----------
        ks : iterable of int, default 1 to 12
            The numbers of clusters to try, each up to 200.

        Returns
        -------
        dict
            For each k, the cost of the best k clusters as a fraction of the cost of one cluster.
            The cost is the mean squared distance for `KMeans`, and the mean distance for `KMedian`.
        """
        rng, columns = np.random.default_rng(0), as_columns(self.points)

        def cost(k: int) -> float:
            sites = solve_sites(self.points, self.weights, k, power=self.power, rng=rng)
            return float(self.weights @ nearest(columns, sites)[1] ** (self.power / 2))

        counts, whole = sorted({check_count("k", k, MAX_TRIED) for k in ks}), cost(1) or 1.0
        left = np.minimum.accumulate([min(cost(k) / whole, 1) if k > 1 else 1 for k in counts])
        return dict(zip(counts, left.astype(float).tolist(), strict=True))

    def _page(self) -> tuple[str, str, dict[str, Any]]:
        (template, _, content), k = super()._page(), len(self.features)
        costs = k, self.costs({*range(1, 13), min(k, MAX_TRIED)})
        return template, "Profiles of the clusters", content | {"costs": costs}


def _label(kind: Any, code: int) -> Any:
    if code >= listed_size(kind):
        return extra_labels(kind).get(Extra(code - listed_size(kind)))
    return kind[code] if isinstance(kind, tuple) else code
