"""The last measurement of a Voronoi coreset, for the people who move it most."""

import numpy as np
import pyarrow as pa
import pytest
from replay import check_sensitivity, record, replay

import privopt as po
from privopt.privacy.meter import UNIT

PEOPLE, COLUMNS = 1500, list("abcde")


@pytest.mark.parametrize("delta", [1e-6, None])
def test_one_person_moves_the_histogram_by_one_wherever_their_rows_are(delta):
    rng, domain = np.random.default_rng(0), po.Box([-1] * len(COLUMNS), 1)
    rows = rng.normal(0.2, 0.05, (PEOPLE, len(COLUMNS)))

    def release(added):
        cells = dict(zip(COLUMNS, np.vstack([added, rows]).T, strict=True))
        table = pa.table({"who": np.r_[np.full(len(added), PEOPLE), np.arange(PEOPLE)], **cells})
        return po.coreset(
            table, person="who", columns=COLUMNS, domain=domain, epsilon=2, delta=delta
        )

    original = record(release, rows[:0])
    summary, before = original.result.summary, original.tape.statistics[-1]
    assert before.size == len(summary.knots)
    corner, roamer = np.full((1, len(COLUMNS)), -1e9), rng.uniform(-2, 2, (301, len(COLUMNS)))
    for added in summary.credible_centers[:1], corner, roamer:
        other = replay(release, added, original)
        check_sensitivity(original, other)
        assert 0.99 < np.abs(other.tape.statistics[-1] - before).sum() / UNIT <= 1
