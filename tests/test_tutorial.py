"""The tutorial's code blocks run as they are written."""

import re
import shlex
from pathlib import Path

import pytest

import privopt as po
from privopt.cli.app import run

TUTORIAL = (Path(__file__).parents[1] / "docs" / "tutorial.md").read_text(encoding="utf-8")


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", TUTORIAL, re.DOTALL | re.MULTILINE)


def test_the_whole_job(tmp_path, monkeypatch, capsys, seeded):
    monkeypatch.chdir(tmp_path)
    for line in "".join(blocks("sh")).replace("\\\n", "").splitlines():
        program, *arguments = shlex.split(line, comments=True)
        if program == "cd":
            monkeypatch.chdir(*arguments)
            continue
        assert program == "privopt"
        with pytest.raises(SystemExit) as stop:
            run(arguments)
        assert stop.value.code == 0, line
    assert "proposal-b.csv is better." in capsys.readouterr().out
    assert len(po.read_sites("clinics.geojson", po.load("town.coreset").domain)) == 8

    exec("".join(blocks("python")), {})
    assert "b is better" in capsys.readouterr().out
    assert po.Ledger("2027.ledger").spent == pytest.approx(0.5)
    assert all(Path(page).stat().st_size for page in ("town.html", "town-2.html"))
