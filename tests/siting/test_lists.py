from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow.csv
import pytest
from by_hand import coreset_of

import privopt as po
from privopt.siting.lists import as_sites

CITY = po.Region(west=9, south=9, east=12, north=12)
PLACES = np.array([[10.0, 11.0], [10.0, 11.5]])


@pytest.fixture
def coreset():
    return coreset_of(PLACES[:1], [100], CITY)


@pytest.fixture
def listed(tmp_path):
    path = tmp_path / "sites.csv"
    path.write_text("Name,Latitude,Longitude,Capacity\nMill,11,10,30\nFord,11.5,10,\n")
    return path


def test_every_form_of_a_list_gives_the_same_answer(coreset, listed):
    plan = coreset.solve(1, candidates=PLACES[:1], existing=PLACES[1:])
    frames = pd.read_csv(listed), pd.read_csv(listed).iloc[:, 1:3], pd.DataFrame(PLACES)
    for sites in (plan, *frames[1:]):
        assert coreset.cost(sites).value == pytest.approx(0, abs=1e-6)
        assert coreset.loads(sites).tolist() == [100, 0]
    for sites in (listed, str(listed), po.read_sites(listed, CITY), frames[0]):  # With capacities.
        assert coreset.loads(sites).tolist() == pytest.approx([30, 70])


def test_a_list_brings_its_names_and_capacities(coreset, listed):
    plan = coreset.solve(2, candidates=listed)
    assert plan.names == ("Mill", "Ford")
    assert plan.loads == pytest.approx([30, 70])
    assert coreset.solve(1, existing=listed, candidates=[[9, 9]]).existing_loads[
        0
    ] == pytest.approx(30)


def test_one_capacity_fills_gaps_and_one_for_each_site_replaces(coreset, listed):
    with pytest.raises(po.InputError, match="at most 90,"):
        coreset.solve(2, candidates=listed, capacity=60)
    assert coreset.solve(2, candidates=listed, capacity=[80, 80]).loads == pytest.approx([80, 20])


def test_a_plan_can_be_saved(coreset, tmp_path):
    plan = coreset.solve(1, candidates=PLACES[:1], existing=PLACES[1:])
    po.write_sites(tmp_path / "plan.csv", plan, CITY)
    assert np.array_equal(po.read_sites(tmp_path / "plan.csv", CITY), PLACES)


def test_a_misspelt_option_lists_the_real_ones(coreset):
    with pytest.raises(TypeError, match=r"no option 'raduis'.*radius"):
        coreset.solve(1, raduis=2)


@pytest.mark.parametrize("read", [pd.read_csv, pl.read_csv, pyarrow.csv.read_csv])
def test_a_frame_brings_what_its_file_would(coreset, listed, read):
    plan = coreset.solve(2, candidates=read(listed))
    assert plan.names == ("Mill", "Ford")
    assert plan.loads == pytest.approx([30, 70])


def test_a_frame_with_blank_names_or_worded_capacities(coreset, listed):
    frame = pd.read_csv(listed).assign(Name=["Mill", None])
    assert coreset.solve(2, candidates=frame).names == ("Mill", "2")
    with pytest.raises(po.InputError, match="capacity column"):
        coreset.solve(2, candidates=frame.assign(Capacity="plenty"))


def test_a_plan_is_printed_and_written_with_its_names(coreset, listed, tmp_path):
    plan = coreset.solve(2, candidates=listed)
    assert repr(plan).endswith("Ford: [10.  11.5], about 70 people")
    po.write_sites(tmp_path / "plan.csv", plan, CITY, properties={"name": plan.names})
    assert po.read_sites(tmp_path / "plan.csv", CITY).names == ("Mill", "Ford")


@pytest.mark.parametrize(
    "read", [pd.read_csv, partial(pd.read_csv, keep_default_na=False), pyarrow.csv.read_csv]
)
@pytest.mark.parametrize(
    ("columns", "text", "names", "capacity"),
    [
        (("x", "y"), "id,x,y,capacity\n7,1,2,\n,3,4,5", ("7", "2"), [np.inf, 5]),
        (("x", "y"), "y (m),x (m)\n2,1\n4,3", ("1", "2"), None),
        (("x", "capacity"), "name,x,capacity\n'=A,1,2\nB,3,4", ("=A", "B"), None),
        (None, "name,x,y,capacity\nA,1,2,6\nB,3,4,5", ("A", "B"), [6, 5]),
    ],
)
def test_frames_and_files_agree_on_awkward_lists(tmp_path, read, columns, text, names, capacity):
    path = tmp_path / "sites.csv"
    path.write_text(text)
    for given in (path, read(path)):
        sites = as_sites(given, "sites", po.Box([0, 0], 10), columns)
        assert sites.points.tolist() == [[1, 2], [3, 4]]
        assert sites.names == names
        assert np.array_equal(sites.capacity, capacity)


def test_a_far_site_is_refused_in_every_form(coreset):
    far = np.array([[10.0, 11.0], [-10.0, 11.0]])
    for sites in (far, pd.DataFrame(far, columns=["lon", "lat"]), po.Sites(far, ("a", "b"))):
        with pytest.raises(po.InputError, match="row 2: this site lies"):
            coreset.cost(sites)
