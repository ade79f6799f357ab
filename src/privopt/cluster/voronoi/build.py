"""How many rounds and cells a survey gets: for k centres, and for a coreset."""

from contextlib import AbstractContextManager
from functools import cache

import numpy as np
from threadpoolctl import ThreadpoolController

from privopt.arrays import Floats
from privopt.cluster.solver import Effort
from privopt.cluster.voronoi.summary import VoronoiSummary
from privopt.cluster.voronoi.survey import Survey
from privopt.data.probe import Census
from privopt.data.source import Source
from privopt.privacy.meter import Meter

# Rounds for each doubling of clarity. Under pure DP (norm 1) noise grows with their number itself,
# not with its root.
ROUNDS_PER_DOUBLING = {1: 0.6, 2: 1.7}
MAX_ROUNDS = 14
# A round has no more cells than leaves each with this clarity.
CELL_CLARITY = 3.0
# Exploring may stop early only where noise cannot have hidden what is left to find.
STOPPING_CLARITY = 8.0
NO_SURPRISE = 3e-4
SEARCH = Effort(restarts=1, swaps=12, tolerance=3e-4)
TOUCH_UP = Effort(restarts=1, swaps=4, tolerance=2e-4)
DESCENT = Effort(restarts=1, swaps=0, tolerance=2e-4)

MANY_DIMENSIONS = 24
PARTICLES = 8192
MIN_CELLS, MAX_SPARE_CELLS = 32, 512
# A coreset's rounds are planned as for this many centres.
CORESET_CENTERS = 16
CORESET_CELLS = 320
CORESET_PARTICLES = 4096
# Fine cells are each too noisy to show an error that they share, so coarse rounds come between.
# These are shares of the most cells that a round could have, from the last round backwards.
FINENESS = (0.15, 1, 0.06, 0.5)
COARSEST = 12


def centers(source: Source, meter: Meter, census: Census, k: int, power: int) -> Floats:
    """Explore with spare cells, then spend the last two rounds on the k cells themselves."""
    # In many dimensions cells and particles cost more time, and gain less.
    multiple, particles = (
        (2, 3072) if source.domain.dimension > MANY_DIMENSIONS else (3.5, PARTICLES)
    )
    cells = max(min(int(multiple * k), k + MAX_SPARE_CELLS), MIN_CELLS)
    with _one_blas_thread():
        survey = Survey(source, meter, census, max(particles, min(64 * k, PARTICLES), 16 * k))
        *exploring, rehearsal, _ = _shares(survey, meter, k, growth=1.5)
        settled = _explore_until_settled(survey, exploring, cells, k)
        if not settled:
            survey.place(min(k, _affordable(survey, rehearsal)), SEARCH, power)
            survey.measure(rehearsal)
            survey.place(k, TOUCH_UP, power)
        survey.measure(meter.remaining)
        sites = survey.place(k, DESCENT if settled else TOUCH_UP, power, resample=False)
    # With fewer distinct places than k, some centres coincide.
    return source.domain.from_unit(np.resize(sites, (k, sites.shape[1])))


def summarise(source: Source, meter: Meter, census: Census) -> VoronoiSummary:
    """Explore with as many cells as the noise allows, and release the crowd."""
    with _one_blas_thread():
        survey = Survey(source, meter, census, PARTICLES)
        shares = _shares(survey, meter, CORESET_CENTERS, growth=3)
        for done, share in enumerate(shares):
            left = len(shares) - 1 - done
            finest = min(_affordable(survey, share), 64 * 2**done, CORESET_CELLS)
            survey.explore(max(int(finest * FINENESS[left % len(FINENESS)]), min(finest, COARSEST)))
            cells = survey.measure(share if left else meter.remaining, sizing=not left)
        frame, credibility = survey.frame, survey.credibility()
        crowd = survey.crowd.resampled(CORESET_PARTICLES, meter.public_rng)
    return VoronoiSummary(
        domain=source.domain,
        centers=frame.to_unit(crowd.centers),
        credibility=credibility,
        axes=frame.axes[: crowd.leading],
        cells=crowd.cells,
        offsets=crowd.offsets,
        weights=crowd.weights * (survey.people / (crowd.counts @ credibility)),
        spreads=crowd.spreads,
        deviations=np.array([cells.count_deviation, cells.sum_deviation * frame.stretch]),
    )


def _explore_until_settled(survey: Survey, shares: list[float], cells: int, k: int) -> bool:
    """Run a round for each share, and return whether k far-apart groups were found."""
    for share in shares:
        survey.explore(min(cells, _affordable(survey, share)))
        survey.measure(share)
        if survey.clarity(survey.people / k, share) > STOPPING_CLARITY:
            if survey.settle(k):
                return True
            if survey.surprise < NO_SURPRISE:
                break
    return False


def _shares(survey: Survey, meter: Meter, k: int, growth: float) -> list[float]:
    """Split what is left: more rounds for clearer cells, the last `growth` times the first."""
    doublings = np.log2(max(float(survey.clarity(survey.people / k, 1)), 1))
    rounds = np.clip(round(1 + ROUNDS_PER_DOUBLING[meter.norm] * doublings), 2, MAX_ROUNDS)
    shares = growth ** np.linspace(0, 1, rounds)
    return list(shares * meter.remaining / shares.sum())


def _affordable(survey: Survey, share: float) -> int:
    return max(2, int(survey.clarity(survey.people, share) / CELL_CLARITY))


def _one_blas_thread() -> AbstractContextManager[object]:
    """Passes have their own threads, and the model's matrices are too small to gain from more."""
    return _libraries().limit(limits=1, user_api="blas")


_libraries = cache(ThreadpoolController)
