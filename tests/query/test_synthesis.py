from dataclasses import replace
from itertools import combinations
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.special import softmax

import privopt as po
from privopt.query.synthesis import mechanism, model, search
from privopt.query.synthesis import release as learn
from privopt.query.synthesis.draws import draw_evenly
from privopt.query.synthesis.junction import JunctionTree, MarkovGraph
from privopt.query.synthesis.model import GraphicalModel, Measurement
from privopt.query.synthesis.search import candidates, triples_near
from privopt.query.synthesis.variables import variables_of

pytestmark = pytest.mark.usefixtures("seeded")

SIZES = [20, 2, 7, 3, 1, 2]


def drawn(release, rows=None):
    return np.column_stack(list(release.sample(rows).values()))


def distance(one, other, sizes, columns):
    shape = [sizes[at] for at in columns]
    first, second = (
        np.bincount(np.ravel_multi_index(rows[:, columns].T, shape), minlength=np.prod(shape))
        for rows in (one, other)
    )
    return np.abs(first / len(one) - second / len(other)).sum() / 2


def random_model(seed):
    """Variables, scopes with cycles and mixed detail, potentials, and what brute force gives."""
    rng = np.random.default_rng(seed)
    variables = [v for at, size in enumerate(SIZES) for v in variables_of(at, rng.random(size))]
    possible = [
        scope
        for order in (1, 2, 3)
        for scope in combinations(range(len(variables)), order)
        if len({variables[at].column for at in scope}) == order
    ]
    scopes = [possible[at] for at in rng.choice(len(possible), 2 + seed, replace=False)]
    grid, places, potentials = np.indices(SIZES).reshape(len(SIZES), -1), [], []
    for scope in scopes:
        held = [variables[at] for at in scope]
        values = [each.groups[grid[each.column]] for each in held]
        places.append(np.ravel_multi_index(values, [each.size for each in held]))
        potentials.append(rng.normal(size=places[-1].max() + 1))
    joint = np.exp(sum(table[at] for table, at in zip(potentials, places, strict=True)))
    return variables, scopes, np.concatenate(potentials), places, joint / joint.sum()


@pytest.mark.parametrize("seed", range(8))
def test_sampling_agrees_with_brute_force(seed):
    variables, scopes, potentials, _, joint = random_model(seed)
    rows = 40_000
    codes = JunctionTree(variables, scopes).sample(potentials, rows, np.random.default_rng(0))
    counts = np.bincount(np.ravel_multi_index(codes, SIZES), minlength=joint.size)
    # Independent draws would give 1.
    assert np.mean((counts - rows * joint) ** 2 / (rows * joint)) < 1


@pytest.mark.parametrize("seed", range(8))
def test_each_table_of_a_sweep_sees_all_the_changes_before_it(seed):
    variables, scopes, potentials, places, joint = random_model(seed)
    starts = np.cumsum([0, *(at.max() + 1 for at in places)]).tolist()
    rng, seen = np.random.default_rng(0), []

    def ratios(span, chances):
        at = places[starts.index(span.start)]
        assert chances / chances.sum() == pytest.approx(np.bincount(at, joint) / joint.sum())
        factors = rng.lognormal(size=len(chances))
        joint[:] *= factors[at]
        seen.append(span.start)
        return factors

    sweeps = JunctionTree(variables, scopes).sweeps(potentials, ratios)
    next(sweeps), next(sweeps)
    assert sorted(seen) == sorted(2 * starts[:-1])


@pytest.mark.parametrize("seed", [2, 5, 7])
def test_a_fit_reaches_the_minimum_for_the_least_squares_tables(seed, monkeypatch):
    monkeypatch.setattr(model, "AGREEMENTS", 100)
    monkeypatch.setattr(model, "TOLERANCE", 1e-4)
    variables, scopes, _, places, joint = random_model(seed)
    rng, fitted = np.random.default_rng(0), GraphicalModel(variables)
    for scope, at in zip(scopes, places, strict=True):
        fitted.add(scope, Measurement(rng.normal(2000 * np.bincount(at, joint), 10), 10))
    fitted.fit(1000)
    tables, people = fitted.measurements.values(), fitted.people
    queries = np.vstack([np.eye(at.max() + 1)[:, at] for at in places])
    gram = queries @ queries.T
    counts = np.concatenate([e.counts + (people - e.counts.sum()) / len(e.counts) for e in tables])
    counts = gram @ np.linalg.lstsq(gram, counts, rcond=1e-9)[0]
    penalty = 100 / (model.PRIOR_VARIANCE * np.maximum(counts, 10 * model.SMALLEST_CELL))
    pulls = np.concatenate([each.pulls for each in tables])
    for theta in (pulls, fitted.potentials):
        found = people * queries @ softmax(theta @ queries)
        assert counts - found == pytest.approx(penalty * pulls, abs=0.05)


def test_potentials_that_cancel_between_cliques_may_be_vast():
    variables = [variables_of(at, np.ones(2))[0] for at in range(3)]
    potentials = np.array([0, 900, 0, 900, 0, 0, -900, -900.0])
    codes = JunctionTree(variables, [(0, 1), (1, 2)]).sample(
        potentials, 80, np.random.default_rng(0)
    )
    assert codes.sum(axis=1).tolist() == [40] * 3


def test_even_draws_give_each_cell_its_rows_to_within_one():
    rng = np.random.default_rng(0)
    groups, given = np.arange(30, dtype=np.int32) % 3, rng.integers(3, size=999, dtype=np.int32)
    chances, order = rng.dirichlet(np.ones(10), 3).T.ravel(), rng.permutation(999).astype(np.int32)
    cells, after = draw_evenly(chances, groups, given, order, rng)
    assert (groups[cells] == given).all()
    assert np.abs(np.bincount(cells, minlength=30) - chances * np.bincount(given)[groups]).max() < 1
    assert (after == order[np.argsort(cells[order], kind="stable")]).all()


def test_a_few_rows_of_a_flat_table_do_not_skip_labels():
    variables = [variables_of(at, np.ones(20))[0] for at in range(2)]
    codes = JunctionTree(variables, [(0, 1)]).sample(np.zeros(400), 200, np.random.default_rng(0))
    assert np.bincount(codes[1], minlength=20).min() > 0


def test_a_row_in_a_small_group_has_the_same_chances_wherever_it_stands():
    groups = np.arange(9000, dtype=np.int32) // 3
    order, rng = np.arange(9000, dtype=np.int32), np.random.default_rng(0)
    cells, _ = draw_evenly(np.full(9000, 1 / 3), groups, groups, order, rng)
    assert np.bincount(order % 3 * 3 + cells % 3) / 3000 == pytest.approx([1 / 3] * 9, abs=0.03)


def test_a_cell_too_small_for_a_row_is_drawn_by_its_chance():
    rng = np.random.default_rng(0)
    chances, given = rng.dirichlet(np.ones(12)), np.arange(30_000, dtype=np.int32) // 3
    groups, order = np.arange(120_000, dtype=np.int32) // 12, np.arange(30_000, dtype=np.int32)
    cells, _ = draw_evenly(np.tile(chances, 10_000), groups, given, order, rng)
    assert np.bincount(cells % 12) / 30_000 == pytest.approx(chances, abs=0.005)


def test_scores_agree_with_numpy():
    rng = np.random.default_rng(0)
    exact, counts = rng.integers(99, size=60), rng.integers(9, size=(8, 5))
    by_count, firsts = rng.integers(99, size=(9, 3)), rng.integers(55, size=8)
    guess, margin, errors = by_count.T[:, counts]
    gaps, penalty = exact[firsts[:, None] + np.arange(5)] - guess, errors.sum(axis=1)
    excess = (np.abs(gaps - margin) - margin).sum(axis=1) - penalty // mechanism.SPARSE_RELIEF
    scores = mechanism._scores(exact, firsts, counts.ravel(), 5 * np.arange(9), by_count)
    assert (scores == [np.abs(gaps).sum(axis=1) - penalty, excess]).all()


def test_each_scope_is_tried_in_the_graph_by_itself():
    variables, scopes, *_ = random_model(7)
    padded = np.array([(*scope, -1, -1)[:3] for scope in scopes], np.int32)
    alone = [MarkovGraph(variables, [*scopes[:3], scope]).cells() for scope in scopes]
    assert MarkovGraph(variables, scopes[:3]).cells_with_each(padded).tolist() == alone
    assert len(set(alone)) > 2


def test_columns_that_the_model_leaves_independent_are_drawn_so():
    variables = [variables_of(at, np.ones(2))[0] for at in range(40)]
    tree = JunctionTree(variables, [(at,) for at in range(40)])
    codes = tree.sample(np.zeros(80), 2000, np.random.default_rng(0))
    assert (codes.sum(axis=1) == 1000).all()
    assert np.abs(np.corrcoef(codes) - np.eye(40)).max() < 0.1


def test_a_heavy_code_gets_a_group_to_itself():
    counts = np.ones(20)
    counts[7] = 100
    fine, middle, coarse = variables_of(0, counts)
    assert (fine.size, middle.size) == (20, 9)
    assert coarse.groups.tolist() == [0] * 7 + [1] + [2] * 12


@pytest.mark.parametrize("budget", [{"rho": 0.1}, {"epsilon": 2}])
@pytest.mark.parametrize("method", ["tree", "adaptive"])
def test_a_chain_of_columns_is_recovered(method, budget):
    steps = np.random.default_rng(0).choice([0, 1], (6000, 4), p=[0.8, 0.2])
    rows, sizes = (steps.cumsum(axis=1) + np.arange(6000)[:, None]) % 5, [5] * 4
    release = po.query.synthesize(rows, dict.fromkeys("abcd", 5), method=method, **budget)
    assert release.people == pytest.approx(6000, abs=100)
    assert distance(rows, drawn(release), sizes, [0, 1, 2, 3]) < 0.07
    assert sum(step.share for step in release.statement.steps) == 1
    assert method != "tree" or set(release.tables) == {("a", "b"), ("b", "c"), ("c", "d")}


def copies(count, columns, size):
    """Each column is a relabelling of the one before, for nine people in ten."""
    rng = np.random.default_rng(0)
    rows = rng.integers(size, size=(count, columns))
    for at in range(1, columns):
        kept = rng.random(count) < 0.9
        rows[kept, at] = rng.permutation(size)[rows[kept, at - 1]]
    return rows, dict.fromkeys(map(str, range(columns)), size)


def test_a_small_budget_still_earns_the_rounds_to_join_every_column():
    rows, schema = copies(6000, 12, 3)
    made = drawn(po.query.synthesize(rows, schema, method="adaptive", epsilon=1))
    assert max(distance(rows, made, [3] * 12, [at, at + 1]) for at in range(11)) < 0.2


@pytest.mark.parametrize("method", ["tree", "adaptive"])
def test_columns_of_many_labels_that_nearly_determine_each_other_stay_so(method):
    rows, schema = copies(10_000, 4, 30)
    made = drawn(po.query.synthesize(rows, schema, method=method, epsilon=1))
    assert np.mean([distance(rows, made, [30] * 4, [at, at + 1]) for at in range(3)]) < 0.3


def test_a_wide_table_offers_each_pair_in_full_detail():
    variables = [each for at in range(60) for each in variables_of(at, np.ones(20))]
    pairs = list(combinations(range(60), 2))
    assert {(3 * one, 3 * other) for one, other in pairs} < set(candidates(variables, pairs, 250))


def test_a_graph_of_many_variables_finds_the_cliques_of_a_ring():
    variables = [variables_of(at, np.ones(2))[0] for at in range(130)]
    graph = MarkovGraph(variables, [(at, (at + 1) % 130) for at in range(130)])
    assert [len(members) for members, _ in graph.cliques()] == [3] * 128
    assert graph.cells() == 128 * 8 + 4 + 2


def test_only_the_adaptive_model_finds_a_relation_among_three_columns():
    rows = np.random.default_rng(0).integers(2, size=(3000, 5))
    rows[:, 4] = rows[:, 0] ^ rows[:, 2]
    tree, adaptive = (
        drawn(po.query.synthesize(rows, dict.fromkeys("abcde", 2), method=method, rho=0.1))
        for method in ("tree", "adaptive")
    )
    assert distance(rows, adaptive, [2] * 5, [0, 2, 4]) < 0.03
    assert distance(rows, tree, [2] * 5, [0, 2, 4]) > 0.4


def test_a_wide_table_takes_its_triples_from_the_pairs_and_keeps_the_model_small(monkeypatch):
    assert triples_near(range(4), [(0, 1), (1, 3)])[:2] == [(0, 1, 3), (0, 1, 2)]
    monkeypatch.setattr(learn, "MAX_CANDIDATES", 10)
    monkeypatch.setattr(learn, "MODEL_CELLS", 150)
    monkeypatch.setattr(learn, "FITS", (4, 4))
    rng = np.random.default_rng(0)
    rows = rng.binomial(2, rng.random((3000, 1)), (3000, 8))
    release = po.query.synthesize(rows, dict.fromkeys("abcdefgh", 3), rho=0.1)
    assert max(map(len, release.tables)) == 3
    assert MarkovGraph(release._variables, release.scopes).cells() <= 24 + 150
    assert sum(step.share for step in release.statement.steps) == 1


def test_a_table_is_marked_down_only_for_more_than_its_round_of_room():
    sizes = [100, 100, 2, 20, 100]
    graph = MarkovGraph([variables_of(at, np.ones(size))[0] for at, size in enumerate(sizes)])
    axes = np.array([[0, 1, 2], [0, 1, 3], [0, 1, 4]], np.int32)
    offered = SimpleNamespace(axes=axes, scopes=axes.tolist())
    modest, large, vast = learn._weights(graph, offered, np.arange(3), learn.MODEL_CELLS, 5)
    assert 1 == modest > large > vast == 0


def test_smoothing_removes_noise_and_keeps_a_spike():
    truth = np.full(100, 20.0)
    truth[40] = 1000
    noisy = np.random.default_rng(0).normal(truth, 10)
    smoothed = learn._smoothed(noisy, 10)
    assert np.abs(smoothed - truth).sum() < 0.6 * np.abs(noisy - truth).sum()
    assert smoothed[40] == pytest.approx(noisy[40], abs=10)


def test_rows_hold_labels_and_numbers_that_fit_the_schema(tmp_path):
    schema = {
        "pet": ["=cat()", "dög", None],
        "age": po.Bins([0, 18, 120]),
        "pay": po.Range(-1, 1),
        "owner": [False, True],
    }
    frame = {"pet": ["=cat()", None], "age": [5, 40], "pay": [-0.5, 7], "owner": [True, False]}
    frame = {name: values * 500 for name, values in frame.items()}
    release = po.query.synthesize(frame, schema, method="tree", person=None, rho=50)
    table = release.sample(200)
    cats = table["pet"] == "=cat()"
    assert cats.sum() == pytest.approx(100, abs=2)
    assert (table["age"].dtype, table["owner"].dtype) == (np.int64, np.bool_)
    assert np.mean((table["age"] < 18) == cats) > 0.98
    assert np.mean(np.abs(table["pay"] - np.where(cats, -0.5, 1)) < 1 / 32) > 0.97
    assert (release.sample(200)["age"] == table["age"]).all()
    assert (release.sample(200, seed=1)["age"] != table["age"]).any()

    release.to_csv(path := tmp_path / "rows.csv", 200)
    assert path.read_text("utf-8-sig").count("\n'=cat(),") == cats.sum()
    again = po.query.marginals(path, schema, ["pet"], person=None, rho=1e9)
    assert again.count({"pet": "=cat()"}).value == pytest.approx(cats.sum(), abs=0.01)


@pytest.mark.parametrize("schema", [{"a": 1}, {"a": 40}, {"a": 1, "b": 3}, {"a": 9, "b": 3}])
@pytest.mark.parametrize("budget", [{"epsilon": 1e-4}, {"rho": 1e12}])
def test_empty_input_gives_an_ordinary_release(schema, budget):
    release = po.query.synthesize(np.empty((0, len(schema))), schema, **budget)
    assert (drawn(release, 5) < list(schema.values())).all()


def test_the_least_budget_is_enough_for_a_choice_among_the_most_columns(monkeypatch):
    # Each choice gets the share that it would among 300 columns.
    monkeypatch.setattr(search, "CHOICE_SHARE", search.CHOICE_SHARE * 3 / 299)
    release = po.query.synthesize(
        np.zeros((9, 4)), dict.fromkeys("abcd", 200), method="tree", epsilon=1e-4
    )
    assert len(release.tables) == 3


@pytest.mark.parametrize(
    ("schema", "method", "message"),
    [
        ({"a": 2}, "mst", "'adaptive' or 'tree'"),
        (dict.fromkeys(map(str, range(101)), 2), "adaptive", "limit of 100 columns"),
        (dict.fromkeys(map(str, range(301)), 2), "auto", "limit of 300 columns"),
        ({"a": 10**9}, "auto", "262,144 labels"),
    ],
)
def test_a_bad_request_is_refused_before_any_charge(schema, method, message, ledger, unreadable):
    with pytest.raises(po.InputError, match=message):
        po.query.synthesize(unreadable, schema, method=method, ledger=ledger, share=0.5)
    assert ledger.spent == 0


def test_a_model_is_saved_and_checked(tmp_path):
    release = po.query.synthesize(np.zeros((50, 2)), {"a": 20, "b": 2}, rho=1)
    release.save(tmp_path / "a")
    assert (drawn(po.load(tmp_path / "a")) == drawn(release)).all()
    with pytest.raises(po.InputError, match="rows"):
        release.sample(10**9)
    groups = (release.groups[0][::-1], *release.groups[1:])
    for wrong in ({"potentials": release.potentials[1:]}, {"groups": groups}, {"scopes": ((9,),)}):
        with pytest.raises(ValueError, match="does not match"):
            replace(release, **wrong)


@pytest.mark.parametrize(
    ("groups", "scope"),
    [
        ([[0, 0, 1, 1]], ()),
        ([[0, 0, 1, 1], [0, 1, 2, 3]], ()),
        ([[0, 1, 2, 3], [0, 0, 1, 1], [0, 1, 1, 1]], ()),
        ([[0, 1, 2, 3], [0, 0, 0, 0]], (1, 1)),
    ],
    ids=["no full detail", "coarse first", "not nested", "a column twice"],
)
def test_a_model_that_could_not_be_sampled_is_refused(groups, scope):
    release = po.query.synthesize(np.zeros((5, 1)), {"a": 4}, rho=1)
    variables = {"columns": (0,) * len(groups), "groups": tuple(np.array(groups))}
    with pytest.raises(ValueError, match="does not match"):
        replace(release, **variables, scopes=(scope,), potentials=np.zeros(1))
