"""Released clusters of a table: their centres, and a summary of each."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from privopt.data.binning import as_dates
from privopt.data.schema import Dates, Labels, Numeric, Schema
from privopt.data.whole_rows import OTHER, Extra, extra_labels, listed_size
from privopt.errors import check_count
from privopt.measure.views import ByCluster, Encoding, read_cells
from privopt.numerics.arrays import Floats, Ints
from privopt.numerics.clustering import solve_sites
from privopt.numerics.nearest import as_columns, nearest
from privopt.summarizing.summary import TableSummary

MAX_TRIED = 200
# A centre has no number in a column where this part of its people have none.
UNFILLED = 0.9


@dataclass(frozen=True, repr=False, eq=False)
class Clusters(TableSummary):
    """A summary whose groups are clusters, numbered from 0 by falling size.

    schema: with the labels that were found for any `Labels()`.
    features: (k, f) the centres, among the features of `encoding`.
    points, weights: a coreset among those features, and `power` that of the distance in its cost.
    """

    schema: Schema
    encoding: Encoding
    features: Floats
    points: Floats
    weights: Floats
    power: int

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
        """Each row's cluster, or -1 if its cells have shifted. As sensitive as the data."""
        cells, usable = read_cells(data, self.schema)
        return np.where(usable, ByCluster(self.encoding, self.features).nearest(cells), -1)

    def transform(self, data: Any) -> Floats:
        """(n, k) distances among the features. The result is as sensitive as the data."""
        cells, usable = read_cells(data, self.schema)
        distances = cdist(self.encoding.features(cells), self.features)
        return np.where(usable[:, None], distances, np.nan)

    def costs(self, ks: Iterable[int] = range(1, 13)) -> dict[int, float]:
        """For choosing k: the part of one cluster's cost that the best k would leave.

        These are rough, and spend nothing. A good k is one after which they fall slowly.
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
