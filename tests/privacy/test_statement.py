import json

import numpy as np
import pytest

import privopt as po


@pytest.mark.parametrize(
    ("budget", "guarantee", "noise"),
    [
        ({"epsilon": 0.5}, "pure differential privacy with epsilon=0.5", "Laplace"),
        (
            {"epsilon": 1, "delta": 1e-6},
            "delta=1e-06 (accounted as zCDP with rho=0.02436)",
            "Gauss",
        ),
        ({"rho": 0.5}, "rho=0.5 (which implies epsilon=5.23 at delta=1e-06)", "Gauss"),
    ],
)
def test_the_statement_tells_what_ran(budget, guarantee, noise, blobs, square):
    statement = po.coreset(blobs, domain=square, **budget).statement
    sections = statement.sections()
    assert guarantee in sections["Guarantee"][0]
    assert "each row being a different person" in sections["Protects"][0]
    assert repr(square) in sections["Treated as public"]
    assert all(noise in line for line in sections["Budget spent on"])
    assert sum(step.share for step in statement.steps) == pytest.approx(1)
    assert "None was charged" in sections["Ledger"][0]
    assert "running time" in str(statement)


def test_identifiers_are_described_and_never_shown(blobs, square):
    people = np.arange(len(blobs)) // 2 + 987_000
    text = str(po.coreset(blobs, person=people, domain=square, epsilon=1).statement)
    assert "with all their rows" in text
    assert "Each person counts once" in text
    assert "987" not in text


def test_a_statement_survives_json(blobs, square, ledger):
    statement = po.coreset(blobs, domain=square, ledger=ledger, share=0.5).statement
    assert po.Statement.from_dict(json.loads(json.dumps(statement.to_dict()))) == statement


def test_a_column_name_stays_text_in_a_notebook(square):
    table = {"x": [0.5], "y": [0.5], "<script>": [1]}
    release = po.coreset(table, columns=["x", "y"], person="<script>", domain=square, epsilon=1)
    html = release.statement._repr_html_()
    assert "&lt;script&gt;" in html
    assert "<script>" not in html
