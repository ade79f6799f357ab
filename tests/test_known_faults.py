"""Faults that other privacy and siting tools have had, each tried on every builder.

Those of budgets, noise, ledgers and neighbouring inputs are in privacy/ and audit/.
"""

import itertools
import pickle
import random
from typing import Any, TypeVar

import numpy as np
import pytest
from replay import audit, check_sensitivity, cost_of, record, replay
from scipy.spatial.distance import cdist
from typing_extensions import TypeAliasType

import privopt as po
from privopt.cluster.methods import METHODS
from privopt.data.sources import source
from privopt.numerics.clustering import solve_sites
from privopt.privacy.accounting.budget import parse_budget
from privopt.privacy.meter import UNIT
from privopt.privacy.release import element_type

each_method = pytest.mark.parametrize("method", METHODS)
BUDGETS = [{"epsilon": 1, "delta": 1e-6}, {"epsilon": 1}]
each_budget = pytest.mark.parametrize("budget", BUDGETS, ids=["zcdp", "pure"])


def releaser(domain, method="auto", budget=BUDGETS[0], **options):
    return lambda data: po.coreset(data, domain=domain, method=method, **budget, **options)


@each_method
@pytest.mark.parametrize(
    "domain",
    [
        po.Box(0, 1),
        po.Box(-9, 1),
        po.Box(53, 54),
        po.Box(2**50, 2**50 + 4),
        po.Ball([1e8] * 2, 1e-8),
    ],
    ids=repr,
)
def test_lopsided_and_distant_bounds_keep_their_sensitivity(method, domain):
    rows = domain.from_unit(np.random.default_rng(0).uniform(-1, 1, (1000, domain.dimension)))
    ends = domain.from_unit(np.outer([-1, 1e30], domain.half_widths))
    mechanism = releaser(domain, method)
    original = record(mechanism, rows)
    for end in ends:
        neighbour = replay(mechanism, np.vstack([end, rows]), original)
        assert check_sensitivity(original, neighbour) > 0.99


@each_method
def test_order_chunks_and_threads_change_no_bit_of_any_sum(method, blobs, square, monkeypatch):
    original = record(releaser(square, method), blobs)
    monkeypatch.setattr(source, "CHUNK_VALUES", 777)
    monkeypatch.setattr(source, "thread_count", lambda: 3)
    shuffled = replay(
        releaser(square, method), np.random.default_rng(0).permutation(blobs), original
    )
    assert original.tape.calls
    assert check_sensitivity(original, shuffled) == 0


@each_method
def test_a_person_with_100000_rows_moves_no_more_than_one_row_can(method, blobs, square):
    def mechanism(rows):
        return releaser(square, method, person=np.minimum(np.arange(len(rows)), len(blobs)))(rows)

    spread, still = np.random.default_rng(0).random((100_000, 2)), np.tile(blobs[0], (100_000, 1))
    assert audit(mechanism, blobs, np.vstack([blobs, spread]), np.vstack([blobs, still])).result


@each_method
@each_budget
@pytest.mark.filterwarnings("error")
@pytest.mark.usefixtures("seeded")
@pytest.mark.parametrize(
    "rows",
    [[], [[0.5, 0.5]] * 3, [[np.nan, 0], [np.inf, -np.inf], [1e308, -1e308]]],
    ids=["nobody", "fewer than k", "not finite"],
)
def test_awkward_data_gives_an_ordinary_release(method, budget, rows, square):
    data = np.reshape(rows, (-1, 2))
    release = releaser(square, method, budget)(data)
    plan = release.solve(5)
    assert np.isfinite([*release.weights, *plan.cost]).all()
    assert (release.weights >= 0).all()
    assert "Too few people" in str(release.statement)
    fits = [kind(5, domain=square, method=method, **budget) for kind in (po.KMeans, po.KMedian)]
    for sites in (plan.sites, *(model.fit(data).cluster_centers_ for model in fits)):
        assert sites.shape == (5, 2)
        assert ((sites >= 0) & (sites <= 1)).all()


@each_method
@pytest.mark.filterwarnings("error")
@pytest.mark.usefixtures("seeded")
@pytest.mark.parametrize(
    "budget",
    [{"epsilon": 1e-4}, {"epsilon": 1e-4, "delta": 1e-300}, {"rho": 1e-11}, {"epsilon": 1e12}],
    ids=str,
)
def test_the_most_extreme_budgets_that_are_accepted_work(method, budget, blobs, square):
    release = releaser(square, method, budget)(blobs[::20])
    assert np.isfinite(release.cost([[0.5, 0.5]])).all()
    model = po.KMeans(3, domain=square, method=method, **budget).fit(blobs[::20])
    assert np.isfinite(model.cluster_centers_).all()


@pytest.mark.parametrize("bound", [np.inf, np.nan, 1e200])
def test_bounds_that_could_overflow_are_refused(bound):
    with pytest.raises(po.InputError, match="upper must be finite"):
        po.Box([0, 0], [1, bound])
    with pytest.raises(po.InputError, match="radius must be finite"):
        po.Ball([0, 0], bound)


@each_method
def test_empty_cells_get_independent_whole_number_noise(method, blobs, square):
    tape = record(releaser(square, method), blobs[:0]).tape
    assert all(answer.dtype == np.int64 for answer in tape.answers)
    noise = np.concatenate([answer.ravel() for answer in tape.answers])
    assert len(set(noise)) == len(noise)
    assert np.abs(noise).mean() > UNIT


@each_method
def test_no_seed_of_the_callers_reaches_the_noise(method, blobs, square):
    def people():
        np.random.seed(0)  # noqa: NPY002
        random.seed(0)
        return releaser(square, method)(blobs).weights.sum()

    assert people() != people()


@each_method
def test_tiny_neighbours_follow_the_same_steps(method, blobs, square):
    for size in (0, 2):
        model = po.KMeans(3, domain=square, method=method, epsilon=1)
        assert audit(model.fit, blobs[:size], blobs[: size + 1]).result is model


@each_budget
@pytest.mark.parametrize("dimension", [1, 5, 10, 50])
def test_the_steps_cost_what_was_charged(budget, dimension, tmp_path):
    ledger = po.Ledger.create(tmp_path / "ledger", **budget)
    rows = np.random.default_rng(0).random((2000, dimension))
    model = po.KMeans(4, domain=po.Box(np.zeros(dimension), 1), ledger=ledger, share=1).fit(rows)
    pure, total = parse_budget(**budget).pure, ledger.balance().allowance.total
    assert 0.999 < sum(cost_of(step, pure=pure) for step in model.statement_.steps) / total <= 1


@each_method
@pytest.mark.usefixtures("seeded")
def test_moving_the_data_with_its_bounds_costs_no_accuracy(method, blobs, blob_centers):
    for shift, size in ((0, 1), (1e9, 1), (-74, 1e-3)):
        domain = po.Box([shift] * 2, shift + size)
        model = po.KMeans(3, domain=domain, method=method, **BUDGETS[0]).fit(blobs * size + shift)
        assert cdist(blob_centers, (model.cluster_centers_ - shift) / size).min(1).max() < 0.01


@each_method
def test_results_hold_no_raw_row_and_no_exact_summary(method, blobs, square):
    release = releaser(square, method)(blobs)
    model = po.KMedian(3, domain=square, method=method, epsilon=1).fit(blobs)
    assert not any(hasattr(model, name) for name in ("labels_", "inertia_", "n_iter_", "score"))
    kept = pickle.dumps([release, model])
    assert not any(value.tobytes() in kept for value in blobs[::50].flat)
    assert release.weights.sum() != len(blobs)


@pytest.mark.parametrize("bad_rows", [1, 5000], ids=["release", "error"])
def test_a_planted_string_appears_nowhere(bad_rows, square, tmp_path):
    planted = "221B Baker Street"
    path = tmp_path / "visits.csv"
    rows = (f"{planted} {row},0.5,{planted}\n" for row in range(bad_rows))
    path.write_text("who,x,y\n1,0.5,0.5\n" + "".join(rows))
    for data, options in (
        (path, {"person": "who"}),
        ([[0.5, planted]] * bad_rows, {}),
        (np.array([[planted, 0.5]] * bad_rows, object), {}),
    ):
        run = record(releaser(square, **options), data)
        assert ("UnusableDataError" in (run.observed["errors"] or "")) == (bad_rows > 1)
        assert "Baker" not in repr(run.observed)


@each_method
@pytest.mark.usefixtures("seeded")
def test_a_mostly_empty_domain_does_not_bias_the_cost(method):
    rows = np.random.default_rng(0).normal(30, 1, (20_000, 2))
    estimate = releaser(po.Box([0, 0], 100), method)(rows).cost([[30, 30]])
    truth = np.linalg.norm(rows - 30, axis=1).mean()
    assert estimate.value == pytest.approx(truth, rel=0.1)
    assert estimate.low <= truth <= estimate.high


@pytest.mark.parametrize("power", [1, 2])
def test_a_far_point_of_no_weight_wins_no_site(power, blobs):
    def solve(points, weights):
        return solve_sites(points, weights, 3, power=power, rng=np.random.default_rng(0))

    points, weights = blobs[::20], np.ones(300)
    with_ghost = solve(np.vstack([points, [1e3, 1e3]]), np.r_[weights, 0])
    assert cdist(solve(points, weights), with_ghost).min(axis=1).max() < 1e-3


@pytest.mark.usefixtures("seeded")
def test_a_choice_of_candidates_matches_brute_force_by_either_kind_of_cost(blobs, square):
    release, candidates = releaser(square)(blobs), np.random.default_rng(0).random((8, 2))
    travel = cdist(release.points, candidates)
    best = min(
        itertools.combinations(range(8), 3),
        key=lambda chosen: release.weights @ travel[:, chosen].min(axis=1),
    )
    for costs in (None, travel):
        assert tuple(release.solve(3, candidates=candidates, travel=costs).chosen) == best


@pytest.mark.usefixtures("seeded")
def test_people_out_of_reach_do_not_make_coverage_fail(blobs, blob_centers, square):
    plan = releaser(square)(blobs).solve(2, "coverage", radius=0.15, candidates=blob_centers[:2])
    assert plan.cost.value == pytest.approx(1 / 3, abs=0.03)


def test_every_public_name_imports():
    assert all(getattr(po, name) for name in po.__all__)


def test_text_is_refused_as_a_missing_code_with_the_reason():
    with pytest.raises(po.InputError, match="Text need not be listed"):
        po.Range(0, 9, missing=["N"])


def test_ragged_missing_codes_get_a_clear_error():
    with pytest.raises(po.InputError, match="missing codes"):
        po.Range(0, 9, missing=[[1], [1, 2]])


def test_assigning_a_file_names_no_argument_that_it_lacks(seeded):
    ordering = po.cover.set_cover(np.eye(3, dtype=bool).repeat(500, axis=0), epsilon=1)
    with pytest.raises(po.InputError, match="assign takes no table"):
        ordering.assign("reach.csv")


def test_exact_answers_do_not_overflow_in_a_product_of_large_entries():
    counts = np.zeros((2, 2, 2), np.int64)
    counts[0, 0, 0] = 100_000
    workload = po.query.product(*[np.array([[50_000, 1]])] * 3)
    assert workload.answer(counts).item() == pytest.approx(1.25e19)


def test_an_arrays_type_is_found_however_numpy_spells_its_annotation():
    scalar = TypeVar("scalar")
    spelt_out = np.ndarray[Any, np.dtype[scalar]]
    for spelling in (spelt_out, TypeAliasType("NDArray", spelt_out, type_params=(scalar,))):
        assert element_type(spelling[np.int32]) is np.int32
        assert element_type(spelling[np.integer[Any]]) is np.integer
