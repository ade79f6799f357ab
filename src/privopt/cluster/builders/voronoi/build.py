"""The builder above three dimensions: it finds the people's frame, and chooses how to divide them.

Particles find small and far groups in a few rounds. Running means take many rounds, and do better
where cells are noisy, or too many to tell apart on the particles' few axes.
"""

import numpy as np

from privopt.cluster.builders.voronoi import lloyd
from privopt.cluster.builders.voronoi.coreset import summarise as summarise
from privopt.cluster.builders.voronoi.search import ParticleSearch
from privopt.cluster.summaries.particles import LEADING_AXES, TRAILING_AXES
from privopt.estimation.mean_and_axes import Frame, find_frame, locate
from privopt.measure.session import Session
from privopt.numerics.arrays import Floats
from privopt.numerics.threads import one_blas_thread

TAKES_EXAMPLES = True
# Cells are noisy below this signal-to-noise ratio (SNR). Particles place a few even then.
NOISY_SNR, FEW_CENTERS = 20, 8
# Running means have no more cells than leaves each with this SNR.
LEAST_SNR = 2.2
# Spare cells, as a part of k and at least and most. Merging them escapes poor local minima.
SPARE, SPARE_LIMITS = 0.6, (8, 1024)
# A sample leaves each centre this SNR in a round of ROUND_SHARE, and this many people.
SAMPLE_SNR, ROUND_SHARE, SAMPLE_PEOPLE = 20, 0.1, 1000
# Fewer people than this take too little time to be worth sampling.
LEAST_SAMPLE = 100_000
# The part of the budget on which a sample's rounds are planned.
SAMPLE_PART = 0.7


def centers(session: Session, k: int, power: int, examples: Floats | None = None) -> Floats:
    """`examples` are public rows, in unit coordinates."""
    with one_blas_thread():
        origin, distances = locate(session, session.probe.headcount)
        # A sample could miss a small, far group.
        with session.sampling(1 if distances.far.any() else _sample_rate(session, k)) as sampled:
            frame = find_frame(session, origin, distances, examples)
            if (sites := _by_running_means(session, frame, k, examples)) is None:
                search = ParticleSearch(session, frame, k, power)
                search.explore(SAMPLE_PART if sampled else 1)
        if sites is None:
            sites = search.confirm() if sampled else search.finish()
    # With fewer distinct places than k, some centres coincide.
    return session.domain.from_unit(np.resize(sites, (k, sites.shape[1])))


def _sample_rate(session: Session, k: int) -> float:
    """The part of the people that is enough for exploring, or 1 if that would save little."""
    meter = session.meter
    error = meter.deviation(ROUND_SHARE) * session.domain.dimension ** (1 / meter.norm)
    enough = max(k * SAMPLE_SNR * error, k * SAMPLE_PEOPLE, LEAST_SAMPLE)
    return float(enough / session.probe.people) if session.probe.people > 2 * enough else 1.0


def _by_running_means(
    session: Session, frame: Frame, k: int, examples: Floats | None
) -> Floats | None:
    """At most k sites in unit coordinates, or None where particles would do better."""
    meter = session.meter
    snr = frame.snr(frame.people, meter.deviation(meter.remaining))
    noisy = k > FEW_CENTERS and snr < NOISY_SNR * k
    many = k > LEADING_AXES and len(frame.origin) > LEADING_AXES + TRAILING_AXES
    if not ((noisy or many) and lloyd.suits(meter, frame)):
        return None
    cells = int(np.clip(snr / LEAST_SNR, 2, k + np.clip(SPARE * k, *SPARE_LIMITS)))
    examples = None if examples is None else frame.from_unit(examples)
    found = lloyd.divide(session, frame, cells, min(k, cells), meter.remaining, examples)
    return None if found is None else frame.to_unit(found.cells.centers)
