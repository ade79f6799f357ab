"""Groups and weights, on zones and on the tree."""

import numpy as np
import pytest
from districts import AREA, BANDS, centres, distances, residents

import privopt as po

pytestmark = pytest.mark.usefixtures("seeded")

ROWS, SITES = residents(), [[10.2, 50.3], [10.4, 50.8]]
PLACES = {
    "tree": {"domain": AREA},
    "zones": {"domain": po.Zones(centres(), id="code"), "zone": "code"},
}
everywhere = pytest.mark.parametrize("place", PLACES.values(), ids=PLACES)


def holds(estimate, truth, slack):
    """With twice the margins, so that noise fails no test."""
    value, low, high = estimate
    return 2 * low - value <= truth <= 2 * high - value and high - low < slack * truth


@everywhere
def test_each_group_and_the_whole_answer_for_their_own_people(place, tmp_path):
    po.coreset(ROWS, person="id", by=BANDS, rho=5, **place).save(tmp_path / "a.coreset")
    release = po.load(tmp_path / "a.coreset")
    table = release.breakdown(SITES, by="age", radius=15)
    truths = ROWS.age == "young", ROWS.age == "old", ~ROWS.age.isin(BANDS["age"]), ROWS.id >= 0
    for row, own in zip(table, truths, strict=True):
        assert holds(row.people, own.sum(), 0.2)
        assert holds(row.cost, distances(release.domain, ROWS[own], SITES).mean(), 0.5)
    assert [row["group"] for row in table.to_rows()] == [
        "young",
        "old",
        "(blank or other)",
        "(all)",
    ]

    old, weights = release.where(age="old"), release.summary.group_weights()["old"]
    assert weights @ release.points == pytest.approx(old.weights @ old.points, rel=1e-4)
    np.testing.assert_array_equal(
        release.summary.origin_list()[1][old.summary.origin_rows()], old.points
    )
    assert old.summary.origin_list()[0] == release.summary.origin_list()[0]
    south = release.within((10, 50, 11, 50.5)).where(age="old").people
    assert holds(south, len(ROWS.query("lat < 50.5 & age == 'old'")), 0.2)


def test_several_columns_cross():
    by = BANDS | {"need": [1, 2]}
    release = po.coreset(ROWS, person="id", by=by, epsilon=1000, **PLACES["zones"])
    found = release.where(age=["old", None]).where({"need": 2}).people.value
    assert found == pytest.approx(len(ROWS.query("age != 'young' & need == 2")), abs=1)
    for labels in {"age": "OLD"}, {"sex": "F"}:
        with pytest.raises(po.InputError, match="Choose from"):
            release.where(labels)


@everywhere
def test_groups_cost_one_charge_and_are_as_good_as_alone(place, tmp_path):
    ledger, rows = po.Ledger.create(tmp_path / "a.ledger", rho=1), ROWS.assign(age=ROWS.id % 5)
    release = po.coreset(rows, person="id", by={"age": range(5)}, ledger=ledger, rho=0.1, **place)
    alone = po.coreset(rows[rows.age == 0], person="id", rho=0.1, **place).people
    own = release.where(age=0).people
    assert own.high - own.low < 1.25 * (alone.high - alone.low)
    assert (len(ledger.balance().charges), ledger.spent) == (1, pytest.approx(0.1))
    assert sum(step.share for step in release.statement.steps) == pytest.approx(1)


@everywhere
@pytest.mark.parametrize("weight", ["need", 1])
def test_a_persons_total_is_capped_and_the_cap_is_reported(place, weight):
    rows = ROWS.assign(id=np.where(ROWS.id < 1200, ROWS.id // 12, ROWS.id))
    amounts = rows.need if weight == "need" else rows.need * 0 + 1
    capped = amounts * np.minimum(1, 10 / amounts.groupby(rows.id).transform("sum"))
    release = po.coreset(rows, person="id", weight=weight, most=10, rho=500, **place)
    trips = distances(release.domain, rows, SITES)
    assert holds(release.people, capped.sum(), 0.02)
    assert holds(release.cost(SITES), np.average(trips, weights=capped), 0.1)
    assert release.counted == ("need" if weight == "need" else "rows")
    assert "About 100 people have a total above most=10" in release.statement.findings[0]


def test_a_weight_with_a_comma_is_read_only_as_the_file_is_said_to_be(tmp_path):
    (path := tmp_path / "rows.csv").write_text("lon,lat,need\n" + '10.5,50.5,"1,200"\n' * 50)
    options = {"domain": PLACES["zones"]["domain"], "person": None, "weight": "need", "most": 2000}
    assert po.check(path, **options).rows["text"] == 50
    release = po.coreset(po.File(path, decimal="."), **options, epsilon=1e4)
    assert release.people.value == pytest.approx(60_000, rel=1e-3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "age"}, "maps a column"),
        ({"by": {"age": 3}}, "list of labels"),
        ({"by": {"age": range(99)}}, "at most 64"),
        ({"by": {"id": [1]}}, "different columns"),
        ({"by": {"sex": ["F"]}}, "does not have the column 'sex'"),
        ({"by": BANDS, "method": "rings"}, "the tree"),
        ({"weight": "need"}, "Set most"),
        ({"weight": 2, "most": 3}, "name of a column"),
        ({"most": 3}, "Set weight"),
        ({"zone": "code"}, "domain=Zones"),
    ],
)
def test_a_bad_request_is_refused(options, message):
    with pytest.raises(po.InputError, match=message):
        po.coreset(ROWS, person="id", domain=AREA, epsilon=1, **options)


def test_grouped_trees_refuse_to_merge():
    release = po.coreset(ROWS[:9], person="id", domain=AREA, weight=1, most=2, epsilon=1)
    with pytest.raises(po.InputError, match="only on Zones"):
        po.merge([release])
