"""A release with wrong content is refused when it is opened, or else answers without failing."""

import contextlib
import json
from pathlib import Path

import pytest
from damage import check_each, release_variants, some
from saved_files import QUESTIONS, RELEASES

import privopt as po


def open_and_ask(make):
    Path("file").write_bytes(make())
    release = po.load("file")
    str(release), str(release.statement)
    json.dumps(release.to_dict())
    for question in QUESTIONS[release.KIND]:
        with contextlib.suppress(po.InputError):
            question(release)


@pytest.mark.parametrize("count", [12, pytest.param(None, marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", RELEASES)
def test_wrong_content_is_refused_or_harmless(name, count, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # Compile and import outside the limits.
    open_and_ask(RELEASES[name].read_bytes)
    # All kinds share the code for a statement's sentences and steps.
    shared = ("steps", "protects", "public", "rules", "findings", "parts", "ledger")
    skipped = () if name == "v1-query-value" else tuple(f"header.statement.{key}" for key in shared)
    variants = (
        each for each in release_variants(RELEASES[name]) if not each[0].startswith(skipped)
    )
    check_each(open_and_ask, some(variants, count))


def test_wrong_indices_never_reach_compiled_code(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    variants = dict(release_variants(RELEASES["v1-query-histogram"]))
    Path("file").write_bytes(variants["header.details.workload.factors.1.starts = '1'"]())
    with pytest.raises(po.InputError, match="damaged"):
        po.load("file")
