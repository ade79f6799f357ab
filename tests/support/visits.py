"""A table with every kind of row, for showing that all sources read it alike."""

import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa

import privopt as po
from privopt.data.inputs import Owners
from privopt.data.sources.opening import open_source

CITY = po.Region(west=10, south=50, east=11, north=51)


def visits(count=8000):
    """One person has a fifth of the rows, and the others' identifiers are spelled several ways."""
    rng = np.random.default_rng(0)
    points = rng.normal((10.5, 50.5), rng.choice([0.002, 0.3], (count, 1)), (count, 2))
    points[::97] = points[::97, ::-1]
    people = np.where(rng.random(count) < 0.2, 0, rng.integers(count // 3, size=count))
    forms = rng.choice(["{}", "00{}", " {}.0", "é{}", "e\u0301{}"], count)
    forms[::150] = "NA"
    return pa.table(
        {
            "id": [form.format(person) for form, person in zip(forms, people, strict=True)],
            "lon": pa.array(points[:, 0], mask=rng.random(count) < 0.02),
            "lat": points[:, 1],
        }
    )


class Grid:
    shape = (64, 64)

    def add(self, chunk, totals):
        np.add.at(totals, tuple(((chunk.columns + 1) * 31.99).astype(int)), chunk.weights)


def sums(data, person):
    source = open_source(data, CITY, None, Owners(person))
    return source.total(Grid()), source.statuses()


def saved_bytes(release, *arguments, **options):
    with po.testing.seeded_noise(0), tempfile.TemporaryDirectory() as folder:
        release(*arguments, **options).save(path := Path(folder, "release"))
        return path.read_bytes()
