"""Find roughly where the solution is, and each variable's scale there, however wide the box.

A variable's scale at a point is how far it must move to meet the boundaries of a set part of the
constraints that use it. Far from them that is about the distance left to go, and among them it is
their spread. So a descent whose steps follow the scales closes in geometrically.

Everything here follows from noisy sums, which compose with the rounds that come after.
"""

import numpy as np

from privopt.lp.iterative import descent
from privopt.lp.iterative.mechanism import Frame, PrivateConstraints
from privopt.numerics.arrays import Floats
from privopt.privacy.meter import Meter

# Zooming stops with this much of the budget left. Under pure ε, the number of people left out is
# in inverse proportion to what the method gets.
KEPT = 0.58
# The shares of a count that decides much, of one stage's steps, and of any other count.
FINE_SHARE, STAGE_SHARE, COUNT_SHARE = 0.01, 0.009, 0.003
# With few people or many variables, fewer and clearer stages get further. So a stage takes up to
# MOST_BOOST times its share, to bring the people's pull to CLEAR times the noise.
CLEAR, MOST_BOOST = 7, 2.5
ROUNDS, PURE_ROUNDS, TRIAL_STAGES = 12, 5, 4
# Steps shrink within a stage. At one length, their own swing would keep the scales large.
LAST_STEP, LAST_TRIAL_STEP = 0.06, 0.01
# A frame is right when this part of the constraints lies within REACH of its half widths.
NEAR, REACH = 0.5, 3
# A stage changes a half width by at most this factor...
ZOOM = 3
# ...and leaves it this many times the last move, so that a point under way is not stranded.
DRIFT = 2
# Zooming ends after this many stages in which no half width fell to this part of its least.
PATIENCE, PROGRESS = 3, 0.45
# A stage in which most variables move this part of their half width does not count: the scales
# cannot shrink until the point has crossed the box.
UNDER_WAY = 0.25
# The methods get a frame this much wider, since the optimum is off the constraints' centre.
WIDEN = 6
# A frame that fills this part of the box gains nothing over it.
TIGHT = 0.3
# Coarse rounds steer by at least this many people, since they have no time to settle.
FEWEST = 30


def find_frame(
    meter: Meter, people: PrivateConstraints, unsatisfied: int | None
) -> tuple[Frame, bool]:
    """A frame about the solution, and whether the budget ran out while it was still closing in."""
    search = _Search(meter, people, unsatisfied)
    return _frame(search, people.box), search.cut_short


def _frame(search: "_Search", box: Frame) -> Frame:
    """The box itself, if that is tight or the people are too few to tell."""
    if not search.measurable.any():
        return box
    # Everybody pulls towards the constraints' centre, so it is far cheaper to find than the
    # optimum, which only those left out can show.
    frame = search.zoom(box, to_centre=True)
    if (WIDEN * frame.half >= TIGHT * box.half).all():
        return box
    if not search.measurable[box.half > 0].all():
        # The other variables go wherever the objective takes them.
        half = np.where(search.measurable, frame.half, box.half)
        frame = search.zoom(Frame(frame.middle, half), to_centre=False)
    # The optimum may yet be far from the centre, as when only a bound limits the objective.
    near, far = search.trial(_widened(frame, box)), search.trial(Frame(frame.middle, box.half))
    found = _widened(Frame(near, frame.half), box)
    if search.beats(far, near) or search.strands(found):
        return _widened(search.zoom(Frame(far, box.half), to_centre=False), box)
    return found


def _widened(frame: Frame, box: Frame) -> Frame:
    return Frame(frame.middle, np.minimum(WIDEN * frame.half, box.half))


class _Search:
    """measurable: the variables that enough people use for their scales to show through noise."""

    def __init__(self, meter: Meter, people: PrivateConstraints, unsatisfied: int | None) -> None:
        self._meter, self._people, self._allowed = meter, people, max(unsatisfied or 0, FEWEST)
        users = meter.noisy("the users of each variable", people.users(), share=FINE_SHARE)
        self._users, self.cut_short = users.values, False
        used = users.values > descent.SURELY_SOME * users.deviation
        self.measurable = used & (people.box.half > 0)
        self._rounds = PURE_ROUNDS if meter.budget.pure else ROUNDS
        self._share = STAGE_SHARE / self._rounds
        noise = meter.deviation(self._share)
        self._target = max(2 * noise, self._allowed)
        signal = max(float(np.linalg.norm(users.values)), 1)
        self._boost = min(max(CLEAR * noise * len(users.values) ** 0.5 / signal, 1), MOST_BOOST)

    def zoom(self, frame: Frame, *, to_centre: bool) -> Frame:
        """Move and rescale in turn, until the scales stop shrinking."""
        lengths = np.geomspace(descent.FIRST_STEP, LAST_STEP, self._rounds)
        # Halving the first frame is no progress, or noise would keep a tight box's search going.
        least, idle = frame.half / 2, 0
        while idle < PATIENCE and self._meter.remaining > KEPT:
            point = self._moved(frame, lengths, to_centre=to_centre)
            under_way = np.mean(np.abs(point - frame.middle) > UNDER_WAY * frame.half) > 0.5
            frame = self._rescaled(frame, point)
            shrunk = frame.half < PROGRESS * least
            least = np.where(shrunk, frame.half, least)
            idle = 0 if shrunk.any() else idle + int(not under_way)
        self.cut_short = idle == 0
        return frame

    def trial(self, frame: Frame) -> Floats:
        lengths = np.geomspace(descent.FIRST_STEP, LAST_TRIAL_STEP, TRIAL_STAGES * self._rounds)
        return self._moved(frame, lengths, to_centre=False)

    def beats(self, point: Floats, other: Floats) -> bool:
        """Whether it has the better objective, with about as few left out as a trial aims for."""
        program = self._people.public
        if (program.c @ point > program.c @ other) != program.maximize:
            return False
        exact = self._people.left_out(point)
        out = self._meter.noisy("counts of violations", exact, share=COUNT_SHARE)
        return bool(out.values[0] < 2 * self._target)

    def strands(self, frame: Frame) -> bool:
        """Whether the frame is clear of too many people, as when it shrank onto a common limit."""
        exact = self._people.left_out(frame.middle, frame.half)
        out = self._meter.noisy("counts of violations", exact, share=FINE_SHARE)
        return bool(out.values[0] > max(self._allowed, descent.SURELY_SOME * out.deviation))

    def _moved(self, frame: Frame, lengths: Floats, *, to_centre: bool) -> Floats:
        """Step towards the optimum, or to the least total distance from the boundaries."""
        steps = descent.Descent(self._people, frame, lengths)
        subgradient = self._people.subgradients(frame, both_sides=to_centre)
        # The objective weighs as much as this many people. Counts as noisy as these rounds could
        # afford would only shake its price.
        weight, share = (1, self._share * self._boost) if to_centre else (self._target, self._share)
        for _ in lengths:
            noisy = self._meter.noisy("coarse directions", subgradient(steps.point), share=share)
            steps.step(noisy.values / weight, ease=0)
        return steps.point

    def _rescaled(self, frame: Frame, point: Floats) -> Frame:
        box, measurable = self._people.box, self.measurable
        exact = self._people.within_reach(point, REACH * frame.half)
        near = self._meter.noisy("the constraints within reach", exact, share=COUNT_SHARE)
        wanted = NEAR * self._users
        lack = (wanted - near.values) / np.maximum(wanted, near.deviation)
        half = frame.half * ZOOM ** lack.clip(-1, 1)
        # With nothing to measure, a variable takes the largest part of its bounds that another has.
        part = (half[measurable] / box.half[measurable]).max()
        half = np.where(measurable, half, np.maximum(part * box.half, frame.half / ZOOM))
        half = np.maximum(half, DRIFT * np.abs(point - frame.middle))
        return Frame(point, np.minimum(half, box.half))
