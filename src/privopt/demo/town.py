"""A simulated town, for the demo, the tutorial and previews. Nobody in it is real."""

import numpy as np

from privopt.data.region import Region
from privopt.numerics.arrays import Floats

TOWN = Region(west=-98.65, south=38.4, east=-98.35, north=38.6)

# East and north, where the region runs from -1 to 1; spread; share of the people.
DISTRICTS = np.array(
    [
        [-0.05, 0.00, 0.11, 0.22],
        [0.28, 0.20, 0.08, 0.13],
        [-0.36, 0.27, 0.09, 0.12],
        [0.14, -0.36, 0.07, 0.10],
        [-0.48, -0.30, 0.06, 0.08],
        [0.64, 0.56, 0.06, 0.08],
        [0.62, -0.52, 0.05, 0.06],
        [-0.72, 0.68, 0.04, 0.04],
        [0.02, 0.70, 0.035, 0.03],
        [-0.70, -0.74, 0.03, 0.02],
    ]
)
STREETS_PER_DISTRICT = 40
ALONG_ROADS = 0.08
ON_FARMS = 0.04


def homes(people: int, region: Region = TOWN, seed: int = 0) -> Floats:
    """(people, 2) longitudes and latitudes: districts, the roads between them, and farms.

    The town is stretched to fill the region. Its plan is fixed, and the seed draws its people.
    """
    plan, rng = np.random.default_rng(0), np.random.default_rng(seed)
    centers, spreads, shares = DISTRICTS[:, :2], DISTRICTS[:, 2, None], DISTRICTS[:, 3]
    streets = plan.normal(size=(len(DISTRICTS), STREETS_PER_DISTRICT, 2))

    district = rng.choice(len(DISTRICTS), people, p=shares / shares.sum())
    street = streets[district, rng.integers(STREETS_PER_DISTRICT, size=people)]
    places = centers[district] + spreads[district] * (street + rng.normal(0, 0.3, (people, 2)))

    kind = rng.random(people)
    road = kind < ALONG_ROADS
    along = rng.random((road.sum(), 1))
    places[road] = centers[0] + along * (centers[district[road]] - centers[0])
    places[road] += rng.normal(0, 0.008, (road.sum(), 2))
    farm = (kind > 1 - ON_FARMS) | (np.abs(places) > 1).any(axis=1)
    places[farm] = rng.uniform(-1, 1, (farm.sum(), 2))
    return region.from_unit(places * region.half_widths)


def visits_text(people: int, seed: int = 0) -> str:
    """Clinic visits as a spreadsheet would export them, flaws included."""
    rng = np.random.default_rng([seed, 1])
    patients = rng.permutation(np.repeat(np.arange(people), rng.geometric(0.3, people)))
    places = homes(people, seed=seed)[patients]
    days = np.datetime64("2027-01-01") + np.sort(rng.integers(365, size=len(patients)))
    flaws = rng.random(len(patients))
    places[flaws < 0.02] += (1.5, -0.8)
    lines = ["Clinic visits (simulated)", "", "Patient ID;Date;Latitude;Longitude"]
    for patient, day, (east, north), flaw in zip(
        patients.tolist(), days.tolist(), places.tolist(), flaws.tolist(), strict=True
    ):
        place = ";" if flaw > 0.98 else "unknown;" if flaw > 0.975 else f"{north:.5f};{east:.5f}"
        identifier = f"{patient + 1:06}" if day.month <= 6 else str(patient + 1)
        lines.append(f"{identifier};{day};{place.replace('.', ',')}")
    return "\r\n".join([*lines, ""])


def site_lists() -> dict[str, Floats]:
    """Two proposals for eight clinics, two that already stand, and plots that are for sale."""
    angles = np.arange(7) * 2 * np.pi / 7
    ring = 0.5 * np.column_stack([np.cos(angles), np.sin(angles)])
    lattice = np.stack(np.meshgrid(*[np.linspace(-0.8, 0.8, 8)] * 2), -1).reshape(-1, 2)
    lists = {
        "proposal-a": np.vstack([[0, 0], ring]),
        "proposal-b": DISTRICTS[:8, :2] + 0.06,
        "existing": np.array([[0.0, 0.05], [0.55, 0.5]]),
        "candidates": lattice + np.random.default_rng(0).uniform(-0.08, 0.08, lattice.shape),
    }
    return {name: TOWN.from_unit(at * TOWN.half_widths).round(4) for name, at in lists.items()}


def town_files(people: int) -> dict[str, str]:
    """The text of the tutorial's files, by name."""
    files = {"visits.csv": visits_text(people)}
    for name, sites in site_lists().items():
        word = {"existing": "Clinic", "candidates": "Plot"}.get(name, "Site")
        rows = (f"{word} {at},{east},{north}\n" for at, (east, north) in enumerate(sites, 1))
        files[f"{name}.csv"] = "name,longitude,latitude\n" + "".join(rows)
    return files
