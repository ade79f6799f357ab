"""A coreset above three dimensions: as many cells as the noise allows, drawn as particles."""

from dataclasses import replace

import numpy as np

from privopt.cluster.builders.voronoi import lloyd
from privopt.cluster.builders.voronoi.mechanism import CenterDistances
from privopt.cluster.builders.voronoi.rounds import FINDING, PARTICLES, Rounds, rising_shares
from privopt.cluster.summaries.particles import LEADING_AXES, LEAST_PARTICLES, cells_model
from privopt.cluster.summaries.tail import choose_knots
from privopt.cluster.summaries.voronoi import MAX_POINT_VALUES, UNMEASURED, VoronoiSummary
from privopt.estimation.mean_and_axes import find_frame, locate
from privopt.measure.clipped_sums import Cells
from privopt.measure.session import Session
from privopt.numerics.threads import one_blas_thread
from privopt.privacy.meter import Meter
from privopt.siting.cost_query import farthest

CORESET_PARTICLES = 4096
# For the histogram of distances. More would narrow the intervals, but cost the sites.
TAIL_SHARE = 0.04

# Running means take over when this part of the variance is beyond the particles' own axes.
TRAILING = 0.3
# They have as many cells as leaves each with this signal-to-noise ratio, and this part to spare.
MEANS_SNR, MEANS_CELLS, SPARE = 6, 1024, 0.25
# For the round that then finds the cells' sizes.
SIZING_SHARE = 0.12
# However far the centres spread along an axis, cells keep this part of its variance.
LEAST_WITHIN = 0.2

# Particles' rounds are planned as for this many centres, and have at most this many cells.
PLANNED_CENTERS, PARTICLE_CELLS = 16, 320
# The share that each round has of the most cells that it could. Fine cells are each too noisy to
# show an error that they share, so coarse rounds come between. Fewer rounds take the end of this.
NOISY_FINENESS = (1, 0.15, 0.5, 0.06, 1, 0.15, 0.5, 0.06, 1, 0.15)
# Cells clear enough for more rounds than those gain little from the coarsest.
CLEAR_FINENESS = (0.6, 0.3, 0.2, 0.3, 0.2, 1, 0.4, 0.2)
COARSEST = 12
# Groups are still being found while the innovation is this many times its noise above FINDING. The
# next round is then as fine as it can be, unless it is the last, which sizes the cells.
FINDING_OVER_NOISE = 5


def summarise(session: Session) -> VoronoiSummary:
    with one_blas_thread():
        meter = session.meter
        frame = find_frame(session, *locate(session, session.probe.headcount))
        rounds = Rounds(session, frame, PARTICLES)
        cells = _by_running_means(session, rounds) or _by_particles(meter, rounds)
        credibility = rounds.credibility()
        model = rounds.model.resampled(CORESET_PARTICLES, meter.public_rng)
    summary = VoronoiSummary(
        domain=session.domain,
        centers=frame.to_unit(model.centers),
        credibility=credibility,
        axes=frame.axes[: model.leading],
        cells=model.cells,
        offsets=model.offsets,
        weights=model.weights / (model.counts @ credibility),
        spreads=model.spreads,
        deviations=np.array([cells.count_deviation, cells.sum_deviation * frame.stretch]),
        **UNMEASURED,
    )
    variance = np.quantile(model.variances, 0.5, weights=model.counts, method="inverted_cdf")
    return _with_tail(session, summary, float(np.sqrt(variance)))


def _by_running_means(session: Session, rounds: Rounds) -> Cells | None:
    """Make the model, and give its last measurement. None where particles would do better."""
    meter, frame = session.meter, rounds.frame
    share = meter.remaining - TAIL_SHARE - SIZING_SHARE
    # One place is left for a cell of outliers.
    room = (MAX_POINT_VALUES // len(frame.origin) - CORESET_PARTICLES) // LEAST_PARTICLES - 1
    count = int(min(float(rounds.snr(frame.people, share)) / MEANS_SNR, MEANS_CELLS, room))
    trailing = frame.variances[LEADING_AXES:].sum() / frame.variances.sum()
    if not (count > LEADING_AXES and trailing > TRAILING and lloyd.suits(meter, frame)):
        return None
    if not (found := lloyd.divide(session, frame, int((1 + SPARE) * count), count, share)):
        return None
    centers, sizes = found.cells.centers, np.maximum(found.cells.sizes, 1)
    between = np.average(centers**2, axis=0, weights=sizes)
    within = np.maximum(frame.variances - between, LEAST_WITHIN * frame.variances)
    within *= found.distance**2 / within.sum()
    rounds.model = cells_model(centers, sizes, within, PARTICLES, meter.public_rng)
    return rounds.measure(meter.remaining - TAIL_SHARE, sizing=True)


def _by_particles(meter: Meter, rounds: Rounds) -> Cells:
    length = rounds.count_for(PLANNED_CENTERS)
    plan = NOISY_FINENESS[-length:] if length <= len(NOISY_FINENESS) else CLEAR_FINENESS
    finding = False
    for done, share in enumerate(rising_shares(meter.remaining - TAIL_SHARE, len(plan), growth=3)):
        last = done == len(plan) - 1
        finest = min(rounds.affordable(share), 64 * 2**done, PARTICLE_CELLS)
        planned = max(int(finest * plan[done]), min(finest, COARSEST))
        rounds.explore(count := finest if finding and not last else planned)
        cells = rounds.measure(share, sizing=last)
        noise = rounds.snr(rounds.people / count, share) ** -2
        finding = bool(rounds.innovation > FINDING + FINDING_OVER_NOISE * noise)
    return cells


def _with_tail(session: Session, summary: VoronoiSummary, cell_size: float) -> VoronoiSummary:
    """Spend the rest on everybody's distance from the centres, which also counts the people."""
    domain, meter, centers = session.domain, session.meter, summary.credible_centers
    knots = choose_knots(cell_size, farthest(domain, centers) * domain.scale[0])
    exact = session.total(CenterDistances((centers - domain.center) * domain.scale, knots))
    counts = meter.noisy("distances from the cells' centres", exact, share=meter.remaining)
    return replace(
        summary,
        weights=summary.weights * max(counts.values.sum(), counts.deviation),
        knots=knots,
        knot_counts=counts.values,
        knot_deviation=np.array(counts.deviation),
    )
