"""The columns that set clusters apart, for a shaded table."""

from dataclasses import dataclass

import numpy as np

from privopt.numerics.arrays import Floats
from privopt.report.view import column_names, shares
from privopt.siting.demand import Demand

PROFILED_COLUMNS = 12
PROFILED_SITES = 40
# Noise is the same size in every column, so one that varies this little beside the first would
# show mostly noise.
NEGLIGIBLE = 0.02


@dataclass(frozen=True)
class Profile:
    """One column. `leans` run from -1 to 1: how far each site is below or above the mean."""

    name: str
    mean: float
    values: Floats
    leans: Floats
    decimals: int

    def text(self, value: float) -> str:
        return f"{value:z,.{self.decimals}f}"


def profiles(coreset: Demand, sites: Floats) -> list[Profile]:
    """The columns that most separate the first sites, most telling first."""
    sites, names = sites[:PROFILED_SITES], column_names(coreset)
    means = shares(coreset) @ coreset.points
    gaps = sites - means
    sizes = np.linalg.norm(gaps, axis=0)
    widest = float(np.abs(gaps).max()) or 1.0
    decimals = max(2 - int(np.ceil(np.log10(widest / 3))), 0)
    return [
        Profile(names[at], means[at], sites[:, at], gaps[:, at] / widest, decimals)
        for at in np.argsort(-sizes, kind="stable")[:PROFILED_COLUMNS]
        if sizes[at] >= NEGLIGIBLE * sizes.max()
    ]
