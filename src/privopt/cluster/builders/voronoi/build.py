"""How many rounds and cells there are: for k centres, and for a coreset."""

from dataclasses import replace

import numpy as np

from privopt.cluster.builders.voronoi.lloyd import divide
from privopt.cluster.builders.voronoi.mechanism import CenterDistances
from privopt.cluster.builders.voronoi.rounds import Rounds
from privopt.cluster.summaries.particles import cells_model, halos
from privopt.cluster.summaries.tail import choose_knots
from privopt.cluster.summaries.voronoi import MAX_POINT_VALUES, UNMEASURED, VoronoiSummary
from privopt.estimation.mean_and_axes import Frame, find_frame
from privopt.measure.clipped_sums import Cells
from privopt.measure.session import Session
from privopt.numerics.arrays import Floats
from privopt.numerics.clustering import Effort
from privopt.numerics.threads import one_blas_thread
from privopt.privacy.meter import Meter
from privopt.siting.cost_query import farthest

# Rounds for each doubling of the SNR. Under pure DP (norm 1) noise grows with their number itself,
# not with its root.
ROUNDS_PER_DOUBLING = {1: 0.6, 2: 1.7}
MAX_ROUNDS = 14
# A round has no more cells than leaves each with this signal-to-noise ratio (SNR).
CELL_SNR = 3.0
# Exploring may stop early only where noise cannot have hidden what is left to find.
STOPPING_SNR = 8.0
NO_INNOVATION = 3e-4
# A slight innovation will do after this many rounds, and one more for each doubling of k.
SLIGHT_INNOVATION, PATIENCE = 0.01, 3
SEARCH = Effort(restarts=1, swaps=12, tolerance=3e-4)
TOUCH_UP = Effort(restarts=1, swaps=4, tolerance=2e-4)
DESCENT = Effort(restarts=1, swaps=0, tolerance=2e-4)

MANY_DIMENSIONS = 24
PARTICLES = 8192
# For each cell, while exploring for centres.
EXPLORING_PARTICLES = 96
MIN_CELLS, MAX_SPARE_CELLS = 32, 512
# A coreset's rounds are planned as for this many centres.
CORESET_CENTERS = 16
CORESET_CELLS = 320
CORESET_PARTICLES = 4096
# The share that each round has of the most cells that it could. Fine cells are each too noisy to
# show an error that they share, so coarse rounds come between. Fewer rounds take the end of this.
NOISY_FINENESS = (1, 0.15, 0.5, 0.06, 1, 0.15, 0.5, 0.06, 1, 0.15)
# Cells clear enough for more rounds than those gain little from the coarsest, which standard_error
# groups.
CLEAR_FINENESS = (0.6, 0.3, 0.2, 0.3, 0.2, 1, 0.4, 0.2)
COARSEST = 12
# A innovation above this, plus so many times the noise in it, shows that groups are still being
# found. The next round is then as fine as it can be, unless it is the last, which sizes the cells.
FINDING, FINDING_OVER_NOISE = 0.03, 5
# For a coreset's histogram of distances. More would narrow the intervals, but cost the sites.
TAIL_SHARE = 0.04


TAKES_EXAMPLES = True
NOISY, LOSSY, FEW, SPARE, LLOYD_SNR, MIN_SPARE = 20, 48, 32, 1.6, 2.2, 8
CORESET_SNR, CORESET_SPARE, SIZING_SHARE, MOST_CELLS = 3.0, 0.25, 0.15, 1024


def centers(session: Session, k: int, power: int, examples: Floats | None = None) -> Floats:
    """`examples` are public rows, in unit coordinates."""
    with one_blas_thread():
        with session.sampling(_sample_rate(session, k)) as sampled:
            frame = find_frame(session, examples)
            sites = _by_running_means(session, frame, k, examples)
            if sites is None:
                search = Search(session, frame, k, power)
                search.explore(SAMPLE_PART if sampled else 1)
        if sites is None:
            sites = search.confirm() if sampled else search.finish()
    # With fewer distinct places than k, some centres coincide.
    return session.domain.from_unit(np.resize(sites, (k, sites.shape[1])))


def _sample_rate(session: Session, k: int) -> float:
    """The part of the people that is enough for exploring, or 1 if that would save little."""
    meter = session.meter
    error = meter.deviation(0.1) * session.domain.dimension ** (1 / meter.norm)
    enough = max(k * SAMPLE_SNR * error, k * SAMPLE_PEOPLE, LEAST_SAMPLE)
    return float(enough / session.probe.people) if session.probe.people > 2 * enough else 1.0


SAMPLE_PART, SAMPLE_SNR, SAMPLE_PEOPLE, LEAST_SAMPLE = 0.7, 20, 1000, 100_000


def _suits_running_means(meter: Meter, frame: Frame, k: int) -> bool:
    noisy = frame.snr(frame.people / k, meter.deviation(meter.remaining)) < NOISY
    lossy = k > FEW and len(frame.origin) > LOSSY
    return bool(meter.norm == 2 and (noisy or lossy) and not halos(frame).any())


def _by_running_means(
    session: Session, frame: Frame, k: int, examples: Floats | None
) -> Floats | None:
    meter = session.meter
    if not _suits_running_means(meter, frame, k):
        return None
    affordable = frame.snr(frame.people, meter.deviation(meter.remaining)) / LLOYD_SNR
    cells = int(np.clip(affordable, 2, k + np.clip((SPARE - 1) * k, MIN_SPARE, MAX_SPARE_CELLS)))
    examples = None if examples is None else frame.from_unit(examples)
    found = divide(session, frame, min(k, cells), max(cells - k, 0), meter.remaining, examples)
    return found and frame.to_unit(found.cells.centers)


class Search:
    """Explore with spare cells, then spend the last two rounds on the k cells themselves."""

    def __init__(self, session: Session, frame: Frame, k: int, power: int) -> None:
        # In many dimensions cells and particles cost more time, and gain less.
        multiple, particles = (2, 3072) if len(frame.origin) > MANY_DIMENSIONS else (3.5, PARTICLES)
        self._particles = max(particles, min(64 * k, PARTICLES), 16 * k)
        self._cells = max(min(int(multiple * k), k + MAX_SPARE_CELLS), MIN_CELLS)
        self._meter, self._k, self._power, self._settled = session.meter, k, power, False
        self._rounds = Rounds(session, frame, min(EXPLORING_PARTICLES * self._cells, self._particles))

    def explore(self, part: float) -> None:
        """Plan the rounds on this part of what is left, and run all but the last two."""
        rounds, meter, k = self._rounds, self._meter, self._k
        shares = _shares(part * meter.remaining, _round_count(rounds, meter, k), growth=1.5)
        self._settled = _explore_until_settled(rounds, shares[:-2], self._cells, k)
        self._rehearsal = shares[-2]

    def confirm(self) -> Floats:
        """After exploring a sample: finish on everybody, and explore again if they differ."""
        rounds, k = self._rounds, self._k
        rounds.particles = self._particles
        if not self._settled:
            rounds.place(k, SEARCH, self._power)
        rounds.measure(self._meter.remaining / 3)
        if rounds.innovation > FINDING:
            self.explore(1)
            return self.finish()
        if not self._settled:
            rounds.place(k, TOUCH_UP, self._power)
            rounds.measure(self._meter.remaining)
        return self._sites()

    def finish(self) -> Floats:
        rounds, k = self._rounds, self._k
        rounds.particles = self._particles
        if not self._settled:
            rounds.place(min(k, _affordable(rounds, self._rehearsal)), SEARCH, self._power)
            rounds.measure(self._rehearsal)
            rounds.place(k, TOUCH_UP, self._power)
        rounds.measure(self._meter.remaining)
        return self._sites()

    def _sites(self) -> Floats:
        effort = DESCENT if self._settled else TOUCH_UP
        return self._rounds.place(self._k, effort, self._power, resample=False)


def summarise(session: Session) -> VoronoiSummary:
    """Explore with as many cells as the noise allows, and release the model."""
    with one_blas_thread():
        meter, frame = session.meter, find_frame(session)
        rounds = Rounds(session, frame, PARTICLES)
        if _model_running_means(session, rounds):
            cells = rounds.measure(meter.remaining - TAIL_SHARE, sizing=True)
        else:
            cells = _explore_fine_and_coarse(meter, rounds)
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


def _model_running_means(session: Session, rounds: Rounds) -> bool:
    meter, frame = session.meter, rounds.frame
    share = meter.remaining - TAIL_SHARE - SIZING_SHARE
    room = (MAX_POINT_VALUES // len(frame.origin) - CORESET_PARTICLES) // 8
    count = int(np.clip(rounds.snr(frame.people, share) / CORESET_SNR, 2, min(MOST_CELLS, room)))
    if not _suits_running_means(meter, frame, count):
        return False
    if (found := divide(session, frame, count, int(CORESET_SPARE * count), share)) is None:
        return False
    cells = found.cells
    sizes = np.maximum(cells.sizes, 1e-3)
    within = np.maximum(frame.variances - np.average(cells.centers**2, 0, sizes), 0.2 * frame.variances)
    within *= found.distance**2 / within.sum()
    rounds.model = cells_model(cells.centers, sizes, within, PARTICLES, meter.public_rng)
    return True


def _explore_fine_and_coarse(meter: Meter, rounds: Rounds) -> Cells:
    length = _round_count(rounds, meter, CORESET_CENTERS)
    plan = NOISY_FINENESS[-length:] if length <= len(NOISY_FINENESS) else CLEAR_FINENESS
    finding = False
    for done, share in enumerate(_shares(meter.remaining - TAIL_SHARE, len(plan), growth=3)):
        last = done == len(plan) - 1
        finest = min(_affordable(rounds, share), 64 * 2**done, CORESET_CELLS)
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


def _explore_until_settled(rounds: Rounds, shares: list[float], cells: int, k: int) -> bool:
    """Run a round for each share, and return whether k far-apart groups were found."""
    for done, share in enumerate(shares, 1):
        rounds.explore(min(cells, _affordable(rounds, share)))
        rounds.measure(share)
        if rounds.snr(rounds.people / k, share) > STOPPING_SNR:
            if rounds.settle(k):
                return True
            patient = done < PATIENCE + np.log2(k)
            if rounds.innovation < (NO_INNOVATION if patient else SLIGHT_INNOVATION):
                break
    return False


def _round_count(rounds: Rounds, meter: Meter, k: int) -> int:
    """More rounds for clearer cells."""
    doublings = np.log2(max(float(rounds.snr(rounds.people / k, 1)), 1))
    return int(np.clip(round(1 + ROUNDS_PER_DOUBLING[meter.norm] * doublings), 2, MAX_ROUNDS))


def _shares(total: float, rounds: int, growth: float) -> list[float]:
    """Split a total, so that the last round has `growth` times the first one's share."""
    shares = growth ** np.linspace(0, 1, rounds)
    return list(shares * total / shares.sum())


def _affordable(rounds: Rounds, share: float) -> int:
    return max(2, int(rounds.snr(rounds.people, share) / CELL_SNR))
