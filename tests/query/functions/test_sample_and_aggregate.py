import numpy as np
import pandas as pd
import pytest

import privopt as po

pytestmark = pytest.mark.usefixtures("seeded")


@pytest.mark.parametrize("budget", [{"epsilon": 1}, {"epsilon": 1, "delta": 1e-6}, {"rho": 0.5}])
def test_a_mean_is_found_within_very_loose_bounds(budget):
    values = np.random.default_rng(0).normal(30, 5, 20_000)
    found = po.query.aggregate(np.mean, values, bounds=(-1000, 1000), **budget)
    assert found.value == pytest.approx(30, abs=0.2)
    assert (found.blocks, found.rank_error) == (72, 29)


def test_a_file_gives_a_slope_and_bad_rows_are_dropped(tmp_path):
    rng = np.random.default_rng(0)
    x = rng.normal(size=5000)
    frame = pd.DataFrame({"y": 2 * x + rng.normal(size=5000), "who": np.arange(5000) // 2, "x": x})
    frame.loc[::10, "y"] = np.nan
    frame.to_csv(tmp_path / "rows.csv", index=False)
    found = po.query.aggregate(
        lambda rows: np.polyfit(*rows.T, 1)[0],
        tmp_path / "rows.csv",
        columns=["x", "y"],
        person="who",
        bounds=(-10, 10),
        epsilon=1,
    )
    assert found.value == pytest.approx(2, abs=0.1)
    assert "with all their rows" in found.statement.protects


def test_each_person_is_whole_in_one_block_and_rows_keep_their_order():
    seen, rows = [], np.arange(600.0)
    people = [None if row % 200 == 0 else row % 200 for row in range(600)]
    po.query.aggregate(
        lambda block: seen.append(block) or 0, rows, person=people, bounds=(0, 1), epsilon=9
    )
    assert sorted(np.concatenate(seen)) == [row for row in rows if row % 200]
    assert all((np.diff(block) > 0).all() and block.base is None for block in seen)
    assert all(set(np.unique(block % 200, return_counts=True)[1]) == {3} for block in seen)


def test_a_function_that_mostly_fails_is_reported_without_its_message():
    with pytest.raises(po.UnusableDataError, match="noisy vote") as raised:
        po.query.aggregate(lambda rows: {}[rows[0]], np.full(999, 777.0), bounds=(0, 1), epsilon=1)
    assert raised.value.__context__ is None
    assert "777" not in str(raised.value)


@pytest.mark.parametrize(
    ("options", "remedy"),
    [
        ({"bounds": (1, 0)}, "low below high"),
        ({"bounds": 1}, "low below high"),
        ({"blocks": 5}, "at least"),
        ({"data": {"x": [1]}}, "Name the columns"),
        ({"data": {"x": [1]}, "columns": ["x"]}, "Set person"),
    ],
)
def test_a_bad_request_is_refused_before_any_charge(options, remedy, ledger):
    request = {"function": np.mean, "data": np.ones(9), "bounds": (0, 1)} | options
    with pytest.raises(po.InputError, match=remedy):
        po.query.aggregate(**request, ledger=ledger, share=0.5)
    assert not ledger.spent


def test_a_series_is_flat_and_other_shapes_are_refused():
    series = pd.Series(np.full(2000, 3.0))
    assert po.query.aggregate(np.ndim, series, bounds=(0, 4), epsilon=2).value == 1
    for wrong in (np.ones((9, 0)), np.ones((9, 2, 2)), series.to_frame()):
        with pytest.raises(po.InputError, match="Name the columns"):
            po.query.aggregate(np.mean, wrong, bounds=(0, 4), epsilon=2)
