from dataclasses import replace

import numpy as np
import pytest
from saved_files import SAVED

import privopt as po
from privopt.cluster.pools.pool import MOST_POINTS
from privopt.numerics.bisection import group_points
from privopt.privacy.composition import assumes_disjoint
from privopt.siting.cost_query import assign

pytestmark = pytest.mark.usefixtures("seeded")


def town(domain, count, seed):
    rng = np.random.default_rng(seed)
    center = rng.uniform(-0.4, 0.4, domain.dimension)
    return domain.from_unit(
        rng.normal(center, 0.06, (count, domain.dimension)) * domain.half_widths
    )


def release(domain, **options):
    """Marked as private, so that statements can be tested on repeatable noise."""
    made = po.coreset(town(domain, 300, 0), domain=domain, **options)
    return replace(made, statement=replace(made.statement, private=True))


def figures(coreset):
    return coreset.statement.epsilon, coreset.statement.delta, coreset.statement.rho


@pytest.mark.parametrize(
    ("domain", "method", "parts"),
    [
        (po.Region(west=179, south=60, east=-179, north=61), "auto", 18),
        (po.Box([0, 0], [1, 2]), "lsh", 2),
        (po.Ball(np.zeros(8), 1), "auto", 3),
    ],
)
def test_merged_answers_cover_the_truth(domain, method, parts, tmp_path):
    towns = [town(domain, 3000 * (1 + at % 3), at % 4) for at in range(parts)]
    releases = (po.coreset(rows, domain=domain, rho=0.03, method=method) for rows in towns)
    po.merge(releases).save(tmp_path / "merged")
    merged, everybody = po.load(tmp_path / "merged"), domain.embed(np.vstack(towns))
    assert len(merged.points) <= MOST_POINTS
    assert merged.weights.sum() == pytest.approx(len(everybody), rel=0.02)
    few, many = merged.solve(1).sites, merged.solve(6).sites
    far, near = (assign(domain, everybody, sites)[1] for sites in (few, many))
    radius = np.median(far)
    for answer, truth in [
        (merged.cost(few), far.mean()),
        (merged.cost(many, "means"), (near**2).mean()),
        (merged.compare(few, many), (far - near).mean()),
        (merged.coverage(few, radius), 0.5),
    ]:
        assert answer.low <= truth <= answer.high
        assert answer.value == pytest.approx(truth, rel=0.25)
    assert merged.compare(few, many).verdict == "b is better"
    assert merged.compare(few, few) == (0, 0, 0)


@pytest.mark.parametrize(
    ("one", "other", "joint"),
    [
        ({"epsilon": 1}, {"epsilon": 2}, (2, None, None)),
        ({"epsilon": 1}, {"rho": 0.1}, (None, None, 0.5)),
        ({"epsilon": 0.1}, {"rho": 0.1}, (None, None, 0.1)),
        ({"epsilon": 2}, {"epsilon": 1, "delta": 1e-6}, (2, 1e-6, 2)),
        ({"rho": 0.01}, {"epsilon": 1, "delta": 1e-6}, (None, None, 0.024356)),
    ],
)
def test_the_guarantee_for_disjoint_people_is_the_weakest(square, one, other, joint):
    merged = po.merge([release(square, **one), release(square, **other)], disjoint=True)
    assert figures(merged) == pytest.approx(joint, abs=5e-7)
    assert merged.statement.private
    assert "on the word of whoever merged them" in str(merged.statement)
    assert "counted once in each" not in str(merged.statement)


@pytest.mark.parametrize(
    ("budgets", "joint"),
    [
        ([{"epsilon": 1}] * 6, (6, None, None)),
        ([{"epsilon": 0.1}] * 3, (0.3, None, None)),
        ([{"epsilon": 1}, {"rho": 0.1}], (None, None, 0.6)),
        ([{"epsilon": 1, "delta": 1e-6}] * 2, (2, 2e-6, 0.0487119)),
        ([{"epsilon": 2}, {"epsilon": 1, "delta": 1e-6}], (3, 1e-6, 2.024356)),
        ([{"rho": 0.01}, {"epsilon": 1, "delta": 1e-6}, {"epsilon": 1}], (None, None, 0.534356)),
    ],
)
def test_budgets_add_up_by_default(square, budgets, joint, tmp_path):
    first, *others = (release(square, **budget) for budget in budgets)
    po.merge([first, *others]).save(tmp_path / "merged")
    for merged in po.load(tmp_path / "merged"), po.merge([first, po.merge(others)]):
        assert figures(merged) == pytest.approx(joint, abs=5e-7)
        assert str(merged.statement).count("is counted once in each") == 1
        assert "disjoint" not in str(merged.statement)
        assert not assumes_disjoint(merged.statement)


def test_each_earlier_merge_keeps_its_own_composition(square):
    a, b, c, d = (release(square, epsilon=epsilon) for epsilon in (1, 2, 4, 5))
    years = po.merge([po.merge([a, b], disjoint=True), po.merge([c, d], disjoint=True)])
    towns = po.merge([po.merge([a, b]), po.merge([c, d])], disjoint=True)
    assert (years.statement.epsilon, towns.statement.epsilon) == (7, 9)
    for merged in years, towns, po.merge([years]):
        assert assumes_disjoint(merged.statement)
        assert "counted once in each" in str(merged.statement)


def test_an_earlier_version_s_merge_is_not_taken_to_be_disjoint():
    old = po.load(SAVED / "v1-pool.coreset")  # Two releases, each with epsilon=1 and delta=1e-6.
    assert assumes_disjoint(old.statement)
    added = po.merge([old, release(old.domain, epsilon=1)])
    assert figures(added) == pytest.approx((3, 2e-6, 0.548712))
    assert "disjoint" not in str(added.statement)
    assert figures(po.merge([po.merge([old], disjoint=True)])) == figures(old)


@pytest.mark.parametrize(
    ("budget", "count", "words"),
    [({"epsilon": 1, "delta": 0.1}, 10, "delta of 1 or more"), ({"epsilon": 1e12}, 3, "too large")],
)
def test_a_sum_that_guarantees_nothing_is_refused(square, budget, count, words, tmp_path):
    releases = [po.coreset(town(square, 50, at), domain=square, **budget) for at in range(count)]
    releases.append(release(square, epsilon=1, delta=1e-6))
    with pytest.raises(po.InputError, match=words):
        po.merge(releases)
    po.merge(releases, disjoint=True).save(tmp_path / "merged")
    assert str(po.load(tmp_path / "merged").statement)


def test_only_true_promises_disjoint_people(square):
    with pytest.raises(po.InputError, match="True or False"):
        po.merge([release(square, rho=1)], disjoint="no")


def test_taints_and_narrower_promises_carry_over(square, ledger, tmp_path):
    stream = po.Stream.create(tmp_path / "s", domain=square, person=None, rho=1, per_period=True)
    stream.add([], period=1)
    first = po.merge([release(square, ledger=ledger, share=0.1), stream.coreset()], disjoint=True)
    text = str(po.merge([first, release(square, rho=1)]).statement)
    assert text.startswith("Guarantee:\n  NOT PRIVATE")
    assert "PER PERIOD ONLY" in text
    assert "year.ledger" in text
    assert text.count("on the word of whoever") == 1


def test_a_guarantee_for_each_period_is_never_shown_as_more(square, tmp_path):
    stream = po.Stream.create(tmp_path / "s", domain=square, person=None, rho=1, per_period=True)
    stream.add([], period=1)
    stream.coreset().save(tmp_path / "periods")
    other = release(square, rho=1)
    for coreset in stream.coreset(), po.merge([other, tmp_path / "periods"]):
        assert replace(coreset.statement, private=True).guarantee.endswith("each period alone")
    assert po.merge([other, tmp_path / "periods"]).statement.rho == 2
    assert "period" not in replace(other.statement, private=True).guarantee


def test_what_cannot_be_merged(square, tmp_path):
    a, b = release(square, rho=1), release(square, rho=1)
    a.save(tmp_path / "a")
    stream = po.Stream.create(tmp_path / "s", domain=square, person=None, rho=1)
    stream.add([], period=1)
    early = stream.coreset()
    stream.add([], period=2)
    steps = (replace(a.statement.steps[0], mechanism="subset"),)
    for releases, words in [
        ([a, b, tmp_path / "a"], "count twice"),
        ([po.merge([a, b]), b], "count twice"),
        ([early, stream.coreset()], "count twice"),
        ([a, release(po.Box([0, 0], [1, 2]), rho=1)], "another domain"),
        ([replace(a, columns=("x", "y")), replace(b, columns=("y", "x"))], "same order"),
        ([replace(a, statement=replace(a.statement, steps=steps))], "local model"),
        ([a, a.points], "takes coresets"),
        (a, "a list"),
        ([], "nothing to merge"),
    ]:
        with pytest.raises(po.InputError, match=words):
            po.merge(releases)


@pytest.mark.parametrize("dimension", [1, 3, 100])
def test_coinciding_points_are_grouped_first(dimension):
    places = np.random.default_rng(0).normal(size=(20, dimension))
    groups = group_points(places.repeat(5, axis=0), np.ones(100), 50).reshape(20, 5)
    assert (groups == groups[:, :1]).all()
    assert sorted(groups[:, 0]) == list(range(20))


@pytest.mark.usefixtures("seeded")
def test_the_errors_in_many_releases_totals_cancel():
    towns = np.random.default_rng(0).normal(5, 1, (30, 2000, 2))
    parts = [po.coreset(town, domain=po.Box([0, 0], 10), epsilon=1) for town in towns]
    assert po.merge(parts, disjoint=True).weights.sum() == pytest.approx(60_000, abs=1000)
