"""How many rounds and cells a survey gets: for k centres, and for a coreset."""

from contextlib import AbstractContextManager
from functools import cache

import numpy as np
from threadpoolctl import ThreadpoolController

from privopt.arrays import Floats
from privopt.cluster.solver import Effort
from privopt.cluster.voronoi.summary import VoronoiSummary
from privopt.cluster.voronoi.survey import Survey
from privopt.cluster.voronoi.tuning import O
from privopt.data.probe import Census
from privopt.data.source import Source
from privopt.privacy.meter import Meter

MAX_ROUNDS = 14
# A round has no more cells than leaves each with this clarity.
CELL_CLARITY = 3.0
# Exploring stops when a round that noise did not blur saves less than this share of the cost.
CALM = 0.004
CALM_CLARITY = 8.0


def centers(source: Source, meter: Meter, census: Census, k: int, power: int) -> Floats:
    """Explore with spare cells, then spend the last two rounds on the k cells themselves."""
    with _one_blas_thread():
        wide = source.domain.dimension > O.p
        survey = Survey(source, meter, census, max(O.Pw if wide else O.P, 16 * k))
        *exploring, rehearsal, _ = _shares(survey, meter, k, O.grow)
        for share in exploring:
            cells = max(int((O.overw if wide else O.over) * k), 32)
            survey.explore(min(cells, _affordable(survey, share)))
            survey.measure(share)
            if survey.surprise < CALM and survey.clarity(survey.people / k, share) > CALM_CLARITY:
                break
        else:
            survey.place(min(k, _affordable(survey, rehearsal)), Effort(O.rs, O.swaps, 3e-4), power)
            survey.measure(rehearsal)
        survey.place(k, Effort(1, O.sw2, 3e-4), power)
        survey.measure(meter.remaining)
        sites = survey.place(k, Effort(1, O.sw3, 1e-4), power, resample=False)
    # With fewer distinct places than k, some centres coincide.
    return source.domain.from_unit(np.resize(sites, (k, sites.shape[1])))


def summarise(source: Source, meter: Meter, census: Census) -> VoronoiSummary:
    """Explore with as many cells as the noise allows, and release the crowd."""
    with _one_blas_thread():
        survey = Survey(source, meter, census, O.P)
        shares = _shares(survey, meter, O.ck, O.cgrow)
        for index, share in enumerate(shares):
            survey.explore(min(_affordable(survey, share), O.cmx, 64 * 2**index))
            last = index == len(shares) - 1
            cells = survey.measure(meter.remaining, O.cg) if last else survey.measure(share)
            if last:
                break
        credibility = survey.credibility()
        frame, crowd = survey.frame, survey.crowd.resampled(O.cP, meter.public_rng)
    return VoronoiSummary(
        source.domain,
        frame.to_unit(crowd.centers),
        credibility,
        frame.axes[: crowd.leading],
        crowd.cells,
        crowd.offsets,
        crowd.weights * (survey.people / (crowd.counts @ credibility)),
        crowd.spreads,
        np.array([cells.count_deviation, cells.sum_deviation * frame.stretch]),
    )


def _shares(survey: Survey, meter: Meter, k: int, growth: float) -> list[float]:
    """What is left, split over more rounds the clearer k cells are. The last gets `growth` times
    the first."""
    halvings = np.log2(max(float(survey.clarity(survey.people / k, 1)), 1))
    # Under pure DP noise grows with the number of rounds itself, not with its root.
    rounds = np.clip(round(1 + (O.t1 if meter.norm == 2 else O.tp) * halvings), 2, MAX_ROUNDS)
    shares = growth ** np.linspace(0, 1, rounds)
    return list(shares * meter.remaining / shares.sum())


def _affordable(survey: Survey, share: float) -> int:
    return max(2, int(survey.clarity(survey.people, share) / O.aff))


def _one_blas_thread() -> AbstractContextManager[object]:
    """Passes have their own threads, and the model's matrices are too small to gain from more."""
    return _libraries().limit(limits=1, user_api="blas")


_libraries = cache(ThreadpoolController)
