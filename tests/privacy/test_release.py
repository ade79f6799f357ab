import math
from dataclasses import dataclass, replace

import numpy as np
import pytest
from meters import new_meter

import privopt as po
from privopt.numerics.arrays import Floats, Ints
from privopt.privacy.release import Release
from privopt.privacy.storage import read_release


@dataclass(frozen=True)
class Bound:
    slack: float
    rows: Ints | None


@dataclass(frozen=True, eq=False)
class Example(Release):
    x: Floats
    bound: Bound
    tables: tuple[Floats, ...]
    schema: po.Schema
    value: po.Estimate

    KIND = "example"


@pytest.fixture
def example():
    return Example(
        np.array([0.5, np.inf]),
        Bound(math.inf, np.arange(2)),
        (np.eye(2),),
        po.Schema({"age": po.Bins([0, 1])}),
        po.Estimate(np.float64(1), 0, 2),
        statement=new_meter(epsilon=1).statement(protects="one person"),
    )


def test_every_kind_of_field_is_saved(example, tmp_path):
    example.save(tmp_path / "a")
    loaded = Example.from_saved(read_release(tmp_path / "a"))
    assert loaded.to_dict() == example.to_dict()
    assert (loaded.statement, loaded.schema) == (example.statement, example.schema)
    assert loaded.to_dict()["bound"] == {"slack": math.inf, "rows": [0, 1]}


@pytest.mark.parametrize("wrong", [{"x": np.array(["a"])}, {"bound": Bound("wide", None)}])
def test_a_field_of_the_wrong_type_does_not_load(example, wrong, tmp_path):
    replace(example, **wrong).save(tmp_path / "a")
    with pytest.raises(ValueError, match=next(iter(wrong))):
        Example.from_saved(read_release(tmp_path / "a"))


def test_a_release_by_a_later_mechanism_asks_for_an_upgrade(tmp_path):
    made = po.query.evaluate(max, [1], caps=1, lipschitz=1, epsilon=1)
    steps = (replace(made.statement.steps[0], mechanism="later"),)
    replace(made, statement=replace(made.statement, steps=steps)).save(tmp_path / "later.release")
    with pytest.raises(po.InputError, match="newer privopt"):
        po.load(tmp_path / "later.release")


@pytest.fixture
def coreset(blobs, square, tmp_path):
    made = po.coreset(blobs, domain=square, epsilon=1)
    made.save(tmp_path / "a.coreset")
    return made


def test_a_coreset_is_a_release(coreset):
    assert isinstance(coreset, po.Release)
    rebuilt = po.Coreset(coreset.summary, coreset.statement, ("x", "y"))
    assert rebuilt.to_dict() == replace(coreset, columns=("x", "y")).to_dict()
    with pytest.raises(AttributeError):
        coreset.statement = None


@pytest.mark.parametrize("kind", [po.Coreset, po.Release, None])
def test_a_release_loads_as_its_class_or_a_base_of_it(coreset, kind, tmp_path):
    assert po.load(tmp_path / "a.coreset", kind=kind).to_dict() == coreset.to_dict()


@pytest.mark.parametrize(
    ("kind", "message"),
    [
        (po.graph.Cuts, "a.coreset holds a release of the kind Coreset, not Cuts"),
        ("coreset", "kind must be a class of release"),
        (po.Plan, "kind must be a class of release"),
    ],
)
def test_another_kind_is_refused(coreset, kind, message, tmp_path):
    with pytest.raises(po.InputError, match=message):
        po.load(tmp_path / "a.coreset", kind=kind)
