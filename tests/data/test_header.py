import pandas as pd
import pytest

import privopt as po
from privopt.data.formats.header import Names
from privopt.data.sources.opening import read_coordinates

BOX = po.Box([0, 0], 100)


def read(tmp_path, text, columns=None):
    (tmp_path / "a.csv").write_text(text)
    return read_coordinates(tmp_path / "a.csv", BOX, columns).tolist()


def test_a_decoration_is_ignored_only_if_no_name_matches():
    names = Names(["# id", "Weight (kg)", "weight", "Height [cm]", "Pay (2025)", "Pay (2026)"])
    assert [names.find(name) for name in ("id", "weight", "height", "pay (2026)")] == [0, 2, 3, 5]
    with pytest.raises(po.InputError, match="More than one"):
        names.find("pay")


def test_the_first_person_is_never_a_header(tmp_path):
    messages = set()
    for first in ["2,3", "24.5,", "24,5;25", "1e-5,2E3", "NA,nan", "0,1", "x,5", "-inf,NULL"]:
        with pytest.raises(po.InputError, match="no header") as caught:
            read(tmp_path, f"{first}\n1,2\n3,4\n")
        messages.add(str(caught.value))
    assert len(messages) == 1


def test_names_need_not_be_words_where_they_are_certain(tmp_path):
    assert read(tmp_path, "# e1,2nd\n1,2\n") == [[1, 2]]
    assert read(tmp_path, "0,1\n1,2\n", ["0", "1"]) == [[1, 2]]
    assert read_coordinates(pd.DataFrame([[1, 2]]), BOX, None).tolist() == [[1, 2]]
