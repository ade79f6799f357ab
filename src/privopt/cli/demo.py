"""`privopt demo`: the whole job, on a simulated town."""

import tempfile
from pathlib import Path
from typing import Annotated

from typer import Option

import privopt as po
from privopt.cli import options
from privopt.cli.output import in_words, number, print_json, say
from privopt.cli.plans import print_plan
from privopt.cli.statement import facts, headline
from privopt.errors import InputError

PEOPLE = 50_000
CLINICS = 8


def demo(
    save: Annotated[
        Path | None, Option(help="Only write the town's files to this folder, for the tutorial.")
    ] = None,
    json: options.Json = False,
) -> None:
    """Place clinics in a simulated town, and compare the private answers with the truth."""
    from privopt.cli.progress import working
    from privopt.demo.town import TOWN, homes, site_lists
    from privopt.numerics.arrays import Floats
    from privopt.siting.cost_query import Question

    if save is not None:
        saved = [str(path) for path in _save_town(save)]
        if json:
            print_json({"files": saved})
        else:
            say("\n".join(f"Saved {path}." for path in saved))
        return

    proposals = site_lists()
    with working("Simulating a town and placing clinics"), tempfile.TemporaryDirectory() as folder:
        visits = _save_town(Path(folder))[0]
        coreset = po.coreset(visits, person="Patient ID", domain=TOWN, epsilon=1, delta=1e-6)
        plan = coreset.solve(CLINICS)
        comparison = coreset.compare(proposals["proposal-a"], proposals["proposal-b"])
    everyone = TOWN.embed(homes(PEOPLE))

    def true_distance(sites: Floats) -> float:
        return float(Question(TOWN, sites).scores(everyone).mean())

    true_cost = true_distance(plan.sites)
    true_gap = true_distance(proposals["proposal-a"]) - true_distance(proposals["proposal-b"])
    if json:
        difference = comparison._asdict() | {"verdict": comparison.verdict, "truth": true_gap}
        plan_facts = plan.to_dict() | {"truth": true_cost}
        print_json({**facts(coreset), "plan": plan_facts, "comparison": difference})
        return
    say(f"A simulated town of {PEOPLE:,} patients has a messy file of their clinic visits.")
    say(f"\n1. Release one private coreset of where they live.\n{headline(coreset)}")
    say(f"\n2. Place {CLINICS} clinics from the coreset alone, at no further privacy cost.")
    print_plan(coreset, plan)
    say(f"The truth, which only a simulation can show: {number(true_cost)}")
    say(f"\n3. Compare two proposals: {comparison.verdict}.")
    say(f"Mean distance under a, less that under b (km): {in_words(comparison)}")
    say(f"The truth: {number(true_gap)}")
    say("\nTo do it yourself, `privopt demo --save town` writes the town's files.")


def _save_town(folder: Path) -> list[Path]:
    """Write the visits, and then the lists of sites. A file that holds anything else is kept."""
    from privopt.demo.town import town_files
    from privopt.privacy.storage import write_atomically

    files = {folder / name: text.encode() for name, text in town_files(PEOPLE).items()}
    for path, content in files.items():
        if path.exists() and path.read_bytes() != content:
            raise InputError(f"{path} exists. Give --save a new folder.")
    folder.mkdir(parents=True, exist_ok=True)
    for path, content in files.items():
        write_atomically(path, content)
    return list(files)
