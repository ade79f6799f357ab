"""What a stream's periods have released. It holds only noisy values and the caller's labels."""

from collections.abc import Callable
from dataclasses import asdict, astuple, dataclass, field, replace
from functools import partial
from typing import Annotated

import numpy as np
from msgspec import Meta

from privopt.cluster.methods import choose_method
from privopt.cluster.partition.keys import Layout
from privopt.cluster.pools.ball_pool import BallPool
from privopt.cluster.pools.parts import as_pool
from privopt.cluster.pools.pool import Pool
from privopt.cluster.pools.saved import read_pool
from privopt.cluster.streams.guided import Tally, count_guided, early_boxes, tally_pool
from privopt.cluster.streams.periods import Block, pair_to_join
from privopt.cluster.streams.store import Arrays, Record, Store
from privopt.cluster.summaries.tree import LARGEST, TreeSummary
from privopt.data.domains import Domain
from privopt.measure.session import Session

# A stored block has this part of the points of a coreset, which draws on several blocks.
BLOCK_SIZE = 0.5
# A period whose people do not stand out by this many deviations may be empty. A builder still
# draws somebody, so that their weights would pile up over many such periods. So they are made
# faint, until the signed counts of such periods stand out together, or outweigh all the rest.
SOMEBODY = 3.0
FAINT = 1e-3
# After a period that found its own cells, the earlier ones guide as this many such periods at most.
MEMORY = 3
GUIDE = "guide"

# The sum of faint periods' signed counts of people, and its variance.
Faint = tuple[
    Annotated[float, Meta(gt=-LARGEST, lt=LARGEST)], Annotated[float, Meta(ge=0, lt=LARGEST)]
]


@dataclass(frozen=True)
class _Contents:
    blocks: list[tuple[int, int, str]]
    records: set[str]
    faint: dict[str, Faint] = field(default_factory=dict)  # By the name of the block's pool.

    def __post_init__(self) -> None:
        end = 0
        for start, length, _ in self.blocks:
            kept = {f"pool {start}", f"tally {start}"} & self.records
            if start != end or not 1 <= length < 2**32 or not kept:
                raise ValueError("The blocks must follow each other, and each have a record.")
            end += length


class History:
    """Each block has a pool. The points of its guided periods are not there, but in a tally.

    Up to version 0.3 those periods were in no pool at all, and their record was called "tally".
    """

    def __init__(self, store: Store, domain: Domain) -> None:
        self._store, self._domain = store, domain
        saved = store.read_json("blocks", _Contents)
        self.blocks, self._records = [Block(*block) for block in saved.blocks], saved.records
        self._faint = saved.faint

    @staticmethod
    def begin(store: Store) -> None:
        store.write_json("blocks", {"blocks": [], "records": []})

    @property
    def periods(self) -> int:
        return sum(block.length for block in self.blocks)

    def add(self, label: str, session: Session, recent: int) -> None:
        """Spend all that the meter has left on one more period."""
        block, guide = Block(self.periods, 1, label), self._tallies([GUIDE])
        guided = count_guided(session, guide[0], block.start + 1) if guide else None
        probe, tally = session.probe, None
        if guided:
            tally, pool = guided
            self._write(f"guided {block.start}", tally)
        else:
            summary = choose_method("auto", self._domain).summarise(session)
            pool = as_pool(summary)
            if isinstance(summary, TreeSummary):
                tally = Tally.of_tree(summary, Layout(self._domain.half_widths))
                guide = [old.capped(MEMORY * tally.total[0]) for old in guide]
            elif probe.people <= SOMEBODY * probe.deviation:
                pool = replace(pool, weights=FAINT * pool.weights)
                self._faint[f"pool {block.start}"] = probe.people, probe.deviation**2
        # The probe's count is signed, so that it adds up without bias over empty periods.
        totals, deviation = np.full(2, float(probe.people)), np.array(probe.deviation)
        pool = replace(pool, totals=totals, total_deviation=deviation)
        self._write(f"pool {block.start}", pool.reduced(BLOCK_SIZE))
        if tally is not None:
            self._write(GUIDE, Tally.of([*guide, tally]))
        self.blocks.append(block)
        while (at := pair_to_join(self.blocks, recent)) is not None:
            self._join(at)
        blocks = [astuple(block) for block in self.blocks]
        contents = {"blocks": blocks, "records": sorted(self._records), "faint": self._faint}
        self._store.write_json("blocks", contents)

    def pool(self, blocks: list[Block]) -> Pool:
        pools = self._pools(_names("pool", blocks))
        early = self._tallies(_names("tally", blocks))
        pools += [early_boxes(tally, self._domain) for tally in early]
        if tallies := early + self._tallies(_names("guided", blocks)):
            pools.append(tally_pool(Tally.of(tallies), self._domain))
        pool = Pool.of(pools)
        people, variance = self._faint_in(blocks)
        stand_out = people > min(SOMEBODY * variance**0.5, pool.weights.sum())
        if isinstance(pool, BallPool) and stand_out:
            # Only faint periods have counts above their weights.
            hidden = np.maximum(pool.counts - pool.weights, 0)
            if hidden.any():
                weights = pool.weights + hidden * (people / hidden.sum())
                pool = replace(pool, weights=weights, counts=weights)
        return pool.reduced()

    def _faint_in(self, blocks: list[Block]) -> Faint:
        sums = [self._faint.get(name, (0.0, 0.0)) for name in _names("pool", blocks)]
        return sum(people for people, _ in sums), sum(variance for _, variance in sums)

    def _join(self, at: int) -> None:
        older, newer = pair = self.blocks[at : at + 2]
        if f"pool {newer.start}" in self._faint:
            self._faint[f"pool {older.start}"] = self._faint_in(pair)
            del self._faint[f"pool {newer.start}"]
        if pools := self._pools(_names("pool", pair)):
            self._write(f"pool {older.start}", Pool.of(pools).reduced(BLOCK_SIZE))
        for kind in "guided", "tally":
            if tallies := self._tallies(_names(kind, pair)):
                self._write(f"{kind} {older.start}", Tally.of(tallies))
        for kind in "pool", "guided", "tally":
            self._store.delete(f"{kind} {newer.start}")
            self._records.discard(f"{kind} {newer.start}")
        self.blocks[at : at + 2] = [replace(older, length=older.length + newer.length)]

    def _pools(self, names: list[str]) -> list[Pool]:
        return self._read(names, partial(read_pool, self._domain))

    def _tallies(self, names: list[str]) -> list[Tally]:
        return self._read(names, Tally.from_arrays)

    def _read(self, names: list[str], build: Callable[[Arrays], Record]) -> list[Record]:
        return [self._store.read_arrays(name, build) for name in names if name in self._records]

    def _write(self, name: str, part: Pool | Tally) -> None:
        if isinstance(part, Pool):
            # A stream's coresets carry the stream's own fingerprint, and not one for each period.
            arrays = replace(part, origins=np.zeros(1, np.int64)).to_arrays()
        else:
            arrays = asdict(part)
        self._store.write_arrays(name, arrays)
        self._records.add(name)


def _names(kind: str, blocks: list[Block]) -> list[str]:
    return [f"{kind} {block.start}" for block in blocks]
