"""Every public name has a docstring in NumPy's style, and its examples run."""

import doctest
import inspect
import re
from contextlib import nullcontext

import numpy as np
import pytest
from numpydoc.docscrape import NumpyDocString
from public_names import is_property, public_members, public_names

import privopt as po
from privopt.docstrings import documented

NAMES = dict(public_names())
CLASSES = {name: member for name, member in NAMES.items() if inspect.isclass(member)}
# Their examples ask a statement for its risk or guarantee, and testing noise has none to give.
NEEDS_REAL_NOISE = ("Statement", "Release", "Ledger", "testing.seeded_noise")


def methods(cls):
    return {name: member for name, member in public_members(cls) if not is_property(member)}


def sections(member):
    return NumpyDocString(inspect.getdoc(member) or "")


def described(member, *titles):
    entries = [entry for title in titles for entry in sections(member)[title]]
    return [name.strip(" *") for entry in entries if entry.desc for name in entry.name.split(",")]


def parameters(member):
    return [name for name in inspect.signature(member).parameters if name != "self"]


def faults_of_a_call(member):
    if not any(sections(member)["Summary"]):
        yield "no summary"
    if re.search(r"^\{\w+\}$", inspect.getdoc(member) or "", re.MULTILINE):
        yield "a shared entry that `documented` has not filled"
    if sorted(described(member, "Parameters")) != sorted(parameters(member)):
        yield f"Parameters must describe exactly {parameters(member)}"
    gives = inspect.signature(member).return_annotation not in (None, "None")
    says = sections(member)["Returns"] or sections(member)["Yields"]
    if inspect.isroutine(member) and gives and not says:
        yield "no Returns"


def faults_of_a_class(cls):
    if sections(cls)["Parameters"]:
        yield from faults_of_a_call(cls)
    family = [base for base in cls.__mro__ if base.__module__.startswith("privopt")]
    attributes = described(cls, "Parameters", "Attributes")
    for name, member in public_members(cls):
        if is_property(member):
            if name not in attributes:
                yield f"{name} is not among the Attributes"
            continue
        yield from (f"{name}: {fault}" for fault in faults_of_a_call(member))
        texts = [inspect.getdoc(member) or "", *(base.__doc__ or "" for base in family)]
        if not any(re.search(rf"^ *(>>>|\.\.\.) .*\.{name}\(", text, re.M) for text in texts):
            yield f"{name}: no example calls it"


@pytest.mark.parametrize("name", NAMES)
def test_a_public_name_is_described(name):
    member = NAMES[name]
    faults = faults_of_a_class(member) if name in CLASSES else faults_of_a_call(member)
    assert not list(faults)
    assert "\nExamples\n--------\n" in inspect.cleandoc(member.__doc__)


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
def test_the_examples_of_a_public_name_run(name, tmp_path, monkeypatch):
    members = {"": NAMES[name], **(methods(NAMES[name]) if name in CLASSES else {})}
    runner = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE | doctest.ELLIPSIS)
    for part, member in members.items():
        (folder := tmp_path / f"in-{part}").mkdir()
        monkeypatch.chdir(folder)
        text, given = inspect.getdoc(member) or "", {"np": np, "po": po}
        examples = doctest.DocTestParser().get_doctest(text, given, f"{name}.{part}", None, 0)
        with nullcontext() if name in NEEDS_REAL_NOISE else po.testing.seeded_noise(0):
            assert not runner.run(examples).failed


def test_shared_entries_take_the_margin_of_their_line():
    @documented(size="size : int\n    How many.")
    def call(size, ledger, share):
        """Do it.

        Parameters
        ----------
        {size}
        {ledger}
        """

    assert described(call, "Parameters") == ["size", "ledger", "share"]


def test_an_undescribed_parameter_is_noticed():
    def call(size) -> int:
        """Do it."""

    assert list(faults_of_a_call(call)) == [
        "Parameters must describe exactly ['size']",
        "no Returns",
    ]
