"""Placing k centres by particles: explore with spare cells, and then measure the k themselves."""

import numpy as np

from privopt.cluster.builders.voronoi.rounds import FINDING, PARTICLES, Rounds, rising_shares
from privopt.estimation.mean_and_axes import Frame
from privopt.measure.session import Session
from privopt.numerics.arrays import Floats
from privopt.numerics.clustering import Effort

# Exploring may stop early only where noise cannot have hidden what is left to find.
STOPPING_SNR = 8.0
NO_INNOVATION = 3e-4
# A slight innovation will do after this many rounds, and one more for each doubling of k.
SLIGHT_INNOVATION, PATIENCE = 0.01, 3
SEARCH = Effort(restarts=1, swaps=12, tolerance=3e-4)
TOUCH_UP = Effort(restarts=1, swaps=4, tolerance=2e-4)
DESCENT = Effort(restarts=1, swaps=0, tolerance=2e-4)

MANY_DIMENSIONS = 24
# For each cell, while exploring.
EXPLORING_PARTICLES = 96
MIN_CELLS, MAX_SPARE_CELLS = 32, 512


class ParticleSearch:
    """Call `explore`, and then `finish` or `confirm`. Those give at most k sites, in unit form."""

    def __init__(self, session: Session, frame: Frame, k: int, power: int) -> None:
        # In many dimensions cells and particles cost more time, and gain less.
        multiple, particles = (2, 3072) if len(frame.origin) > MANY_DIMENSIONS else (3.5, PARTICLES)
        self._particles = max(particles, min(64 * k, PARTICLES), 16 * k)
        self._cells = max(min(int(multiple * k), k + MAX_SPARE_CELLS), MIN_CELLS)
        self._meter, self._k, self._power = session.meter, k, power
        exploring = min(EXPLORING_PARTICLES * self._cells, self._particles)
        self._rounds = Rounds(session, frame, exploring)

    def explore(self, part: float) -> None:
        """Plan rounds on this part of what is left, and run all but the last two."""
        rounds, k = self._rounds, self._k
        shares = rising_shares(part * self._meter.remaining, rounds.count_for(k), growth=1.5)
        *exploring, self._rehearsal, _ = shares
        # Settled groups are k in number, and far apart.
        self._settled = False
        for done, share in enumerate(exploring, 1):
            rounds.explore(min(self._cells, rounds.affordable(share)))
            rounds.measure(share)
            if rounds.snr(rounds.people / k, share) > STOPPING_SNR:
                self._settled, patient = rounds.settle(k), done < PATIENCE + np.log2(k)
                least = NO_INNOVATION if patient else SLIGHT_INNOVATION
                if self._settled or rounds.innovation < least:
                    break
        rounds.particles = self._particles

    def finish(self) -> Floats:
        if not self._settled:
            self._rehearse(self._rehearsal)
        return self._last_round()

    def confirm(self) -> Floats:
        """Finish after exploring a sample. If everybody's round finds more, explore everybody."""
        self._rehearse(self._meter.remaining / 3)
        if self._rounds.innovation > FINDING:
            self.explore(1)
            return self.finish()
        return self._sites() if self._settled else self._last_round()

    def _rehearse(self, share: float) -> None:
        rounds = self._rounds
        if not self._settled:
            rounds.place(min(self._k, rounds.affordable(share)), SEARCH, self._power)
        rounds.measure(share)

    def _last_round(self) -> Floats:
        if not self._settled:
            self._rounds.place(self._k, TOUCH_UP, self._power)
        self._rounds.measure(self._meter.remaining)
        return self._sites()

    def _sites(self) -> Floats:
        effort = DESCENT if self._settled else TOUCH_UP
        return self._rounds.place(self._k, effort, self._power, resample=False)
