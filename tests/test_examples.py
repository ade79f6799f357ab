"""The examples run, and what they print bears out what they say."""

import runpy
from pathlib import Path

import numpy as np
import pytest

from privopt.testing import seeded_noise

EXAMPLES = Path(__file__).parents[1] / "examples"


def printed(name, capsys):
    with seeded_noise(0):
        runpy.run_path(str(EXAMPLES / name), run_name="__main__")
    return capsys.readouterr().out.splitlines()


def test_lying_pays_little_under_the_exponential_mechanism(capsys):
    lines = printed("truthful_placement.py", capsys)
    plain, private, bound, expected, drawn = (float(line.split()[-1][:-1]) for line in lines)
    assert 0 < private <= bound < 10
    assert plain > 90
    assert drawn == pytest.approx(expected, rel=0.3)
    assert expected < 15


def test_a_report_from_off_the_road_moves_the_site_no_more_than_any_other(seeded):
    draw_site = runpy.run_path(str(EXAMPLES / "truthful_placement.py"))["draw_site"]
    assert draw_site(np.append(np.full(4000, 0.4), 1e4)) < 0.6


def test_additive_error_follows_epsilon_and_not_the_population(capsys):
    *_, errors, failures, least = np.loadtxt(printed("additive_error.py", capsys)[1:]).T
    assert (failures >= least).all()
    assert 0.5 < errors[1] / errors[0] < 2
    assert 5 < errors[2] / errors[1] < 20
