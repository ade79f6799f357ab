"""What the builders lose without each heuristic, on generated hard cases and under seeded noise."""

import argparse
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests" / "support"))

from heuristics import HEURISTICS


def figure(loss):
    return f"{loss:,.0f}" if loss >= 100 else f"{loss:.3g}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="only heuristics with one of these in their name")
    parser.add_argument("--runs", type=int, help="by default, as many as each one's test takes")
    parser.add_argument("--first-seed", type=int, default=0)
    options = parser.parse_args()
    print("| Heuristic | Case | ε | Loss | Runs | With | Without |\n|---|---|--:|---|--:|--:|--:|")
    for each in HEURISTICS:
        if options.words and not any(word in each.name for word in options.words):
            continue
        trial, first = each.trial, options.first_seed
        seeds = range(first, first + (options.runs or trial.seeds))
        epsilon = f"{trial.budget['epsilon']}{'' if 'delta' in trial.budget else ', pure'}"
        losses = (figure(each.measure(on, seeds)) for on in (True, False))
        cells = each.name, trial.case, epsilon, trial.loss.__name__, str(len(seeds)), *losses
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
