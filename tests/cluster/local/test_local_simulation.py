"""Coresets from simulated surveys."""

import numpy as np
import pytest

import privopt as po
from privopt.siting.cost_query import Question

DOMAINS = {
    "line": po.Box([0], [10]),
    "box": po.Box([-9, 53], [1, 60]),
    "region": po.Region(west=179, south=60, east=-179, north=61),
    "ball3": po.Ball([1e6, 0, -5], 2),
    "ball6": po.Ball(np.ones(6), 3),
}


def population(domain, people):
    rng = np.random.default_rng(0)
    shape = domain.half_widths * domain.unit_radius / np.linalg.norm(domain.half_widths)
    centers = rng.permuted(np.tile([[-0.7], [0.1], [0.7]], domain.dimension), axis=0) * shape
    rows = rng.normal(centers.repeat(people // 3, axis=0), 0.06 * shape)
    return domain.from_unit(rows), domain.from_unit(centers)


@pytest.mark.parametrize("domain", DOMAINS.values(), ids=DOMAINS)
@pytest.mark.parametrize(("people", "excess"), [(90_000, 0.15), (900, np.inf)])
def test_sites_are_good_and_intervals_cover(seeded, tmp_path, domain, people, excess):
    rows, best = population(domain, people)
    po.local.simulate(rows, domain=domain, epsilon=2).save(tmp_path / "saved")
    coreset = po.load(tmp_path / "saved")
    sites = coreset.solve(3, "means").sites

    def truth(placed, **question):
        return Question(domain, placed, **question).scores(domain.embed(rows)).mean()

    assert truth(sites, power=2) < (1 + excess) * truth(best, power=2)
    assert coreset.weights.sum() == pytest.approx(people, abs=8 * people**0.5)
    for (_, low, high), true in [
        (coreset.cost(sites, "means"), truth(sites, power=2)),
        (coreset.cost(best[:1]), truth(best[:1])),
        (coreset.compare(sites, best), truth(sites, rival=best)),
        (coreset.coverage(best, truth(best)), truth(best, radius=truth(best))),
    ]:
        assert low <= true <= high


@pytest.mark.parametrize("name", ["box", "ball6"])
@pytest.mark.parametrize(("people", "epsilon"), [(1, 2), (7, 20), (300, 1e-4), (3000, 20)])
def test_extremes_give_an_ordinary_coreset(seeded, name, people, epsilon):
    domain = DOMAINS[name]
    rows = domain.from_unit(np.tile(domain.half_widths, (people, 1)))
    coreset = po.local.simulate(rows, domain=domain, epsilon=epsilon)
    assert np.isfinite(coreset.cost(coreset.solve(2).sites)).all()


@pytest.mark.parametrize("name", ["box", "ball6"])
def test_the_weights_never_exceed_the_people_who_took_part(seeded, name):
    rows, _ = population(DOMAINS[name], 900)
    for _ in range(6):
        coreset = po.local.simulate(rows, domain=DOMAINS[name], epsilon=0.1)
        assert coreset.weights.sum() <= 900 + 1e-9


@pytest.mark.parametrize("name", ["box", "ball6"])
def test_the_largest_budget_is_no_worse_than_a_small_one(seeded, name):
    domain = DOMAINS[name]
    rows, _ = population(domain, 9000)
    plans = (po.local.simulate(rows, domain=domain, epsilon=e).solve(3) for e in (1, 20))
    small, largest = (Question(domain, p.sites).scores(domain.embed(rows)).mean() for p in plans)
    assert largest <= small


def test_each_person_counts_once_and_unusable_ones_are_a_finding(seeded, square):
    places = np.repeat([0.1, 0.9, np.nan, np.nan], [4000, 40_000, 4000, 2000])
    who = np.r_[:4000, np.arange(40_000) % 4000 + 4000, :4000, 8000:10_000]
    table = {"x": places, "y": places, "who": who}
    coreset = po.local.simulate(table, columns=["x", "y"], person="who", domain=square, epsilon=5)
    assert coreset.loads([[0.1, 0.1], [0.9, 0.9]]) == pytest.approx([4000, 4000], rel=0.07)
    assert coreset.statement.findings[0][:9] in ("About 19%", "About 20%", "About 21%")


def test_swapped_coordinates_are_an_error(seeded):
    with pytest.raises(po.UnusableDataError, match="order"):
        po.local.simulate(np.tile([60.5, 179.5], (5000, 1)), domain=DOMAINS["region"], epsilon=2)


@pytest.mark.parametrize("epsilon", [None, 0, 21])
def test_epsilon_is_checked_before_the_data_is_read(unreadable, square, epsilon):
    with pytest.raises(po.InputError, match="epsilon"):
        po.local.simulate(unreadable, domain=square, epsilon=epsilon)


def test_the_statement_and_the_report_describe_the_local_guarantee(blobs, square, tmp_path):
    coreset = po.local.simulate(blobs, domain=square, epsilon=2)
    assert coreset.statement.guarantee == "local differential privacy with epsilon=2"
    for words in ("Replacing all of one person's rows", "Who takes part", "Simulated"):
        assert words in str(coreset.statement)
    assert "Removing them is not hidden" in coreset.statement.protects
    assert "by none" not in coreset.statement.protects
    coreset.report(tmp_path / "page.html", k=3)
    assert "with any other data in its place" in (tmp_path / "page.html").read_text("utf-8")
    with po.testing.seeded_noise(0):
        assert not po.local.simulate(blobs, domain=square, epsilon=2).statement.private
