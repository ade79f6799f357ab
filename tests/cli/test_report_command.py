import json

import pytest

import privopt as po
from privopt.cli.app import run
from privopt.demo.town import TOWN, homes


@pytest.fixture
def privopt(capsys, tmp_path, monkeypatch, seeded):
    monkeypatch.chdir(tmp_path)
    po.coreset(homes(1000), domain=TOWN, epsilon=1).save("town.coreset")

    def call(command):
        with pytest.raises(SystemExit) as stop:
            run(command.split())
        return stop.value.code, *capsys.readouterr()

    return call


def test_report_shows_a_list_of_sites(privopt, tmp_path):
    (tmp_path / "sites.csv").write_text("Name;Lat;Lon\nMill Lane;38,5;-98,5\n")
    code, out, _ = privopt(
        "report town.coreset -o a.html --sites sites.csv --title Clinics --radius 2.5 --json"
    )
    assert (code, json.loads(out)) == (0, {"output": "a.html", "private": False})
    page = (tmp_path / "a.html").read_text(encoding="utf-8")
    assert all(text in page for text in ("<h1>Clinics</h1>", "Mill Lane", '"radius": 2.5'))


def test_report_will_not_replace_its_release(privopt):
    code, _, error = privopt("report town.coreset -o town.coreset")
    assert code == 1
    assert "another name" in error
    assert po.load("town.coreset").domain == TOWN


def test_preview_prints_what_python_returns(privopt):
    expected = po.preview(500, k=2, epsilon=1, delta=1e-6)
    command = "preview --people 500 -k 2 --epsilon 1 --delta 1e-6"
    assert privopt(command)[:2] == (0, f"{expected}\n")
    assert json.loads(privopt(f"{command} --json")[1]) == expected.to_dict()
