"""Voronoi cells: the coreset builder for more than three dimensions."""

import numpy as np

from privopt.arrays import Floats
from privopt.cluster.solver import Effort
from privopt.cluster.voronoi.rounds import Survey
from privopt.cluster.voronoi.summary import VoronoiSummary
from privopt.cluster.voronoi.tuning import O
from privopt.data.probe import Census
from privopt.data.source import Source
from privopt.privacy.meter import Meter


def summarise(source: Source, meter: Meter, census: Census) -> VoronoiSummary:
    survey = Survey(source, meter, census, O.P)
    clarity = float(survey.clarity(survey.people / O.ck, 1))
    rounds = int(np.clip(round(O.t0 + O.t1 * np.log2(max(clarity, 1))), 2, O.cr))
    shares = O.cgrow ** np.linspace(0, 1, rounds)
    shares *= meter.remaining / shares.sum()
    for index, share in enumerate(shares):
        last = index == rounds - 1
        cells = int(np.clip(survey.clarity(survey.people, share) / O.caff, 2, min(O.cmx, 64 * 2**index)))
        survey.divide(cells, Effort(1, 0))
        survey.measure(meter.remaining if last else share, O.cg if last else 1.0)
    frame, crowd = survey.frame, survey.crowd.resampled(O.cP, meter.public_rng)
    deviations = [meter.deviation(share * O.cnt), meter.deviation(share * (1 - O.cnt)) * frame.stretch]
    return VoronoiSummary(
        source.domain,
        frame.to_unit(crowd.centers),
        np.ascontiguousarray(frame.axes[: crowd.leading]),
        crowd.cells,
        crowd.offsets,
        crowd.weights * (survey.people / crowd.weights.sum()),
        crowd.spreads,
        np.array(deviations),
    )


def centers(source: Source, meter: Meter, census: Census, k: int, power: int) -> Floats:
    survey = Survey(source, meter, census, O.P)
    clarity = float(survey.clarity(survey.people / k, 1))
    rounds = int(np.clip(round(O.t0 + O.t1 * np.log2(max(clarity, 1))), 2, 14))
    shares = O.grow ** np.linspace(0, 1, rounds)
    shares *= meter.remaining / shares.sum()
    solved = False
    for left, share in zip(range(rounds - 1, 0, -1), shares, strict=False):
        affordable = max(2, int(survey.clarity(survey.people, share) / O.aff))
        cells = min(k if left < O.last else max(int(O.over * k), 32), affordable)
        survey.divide(cells, Effort(O.restarts, O.swaps) if cells == k and not solved else Effort(1, 0), power if cells == k else 2)
        solved = cells == k
        survey.measure(share)
        if survey.surprise < O.calm:
            break
    survey.divide(k, Effort(1, 0) if solved else Effort(O.restarts, O.swaps), power)
    survey.measure(meter.remaining, power=power)
    return source.domain.from_unit(survey.frame.to_unit(np.resize(survey.sites, (k, source.domain.dimension))))
