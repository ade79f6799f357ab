"""Approximately truthful facility placement (McSherry and Talwar's exponential mechanism).

People on a road from 0 to 1 say where they live, and one facility goes where it serves them best.
With squared distance as the cost, the best site is near the mean, so exaggerating drags it your
way. The exponential mechanism picks site s with probability proportional to exp(-ε · cost(s) / 2).
Changing one report then changes each probability by a factor of at most e^ε, so no lie lowers
anybody's expected cost by more than the share 1 - e^-ε.

The lie is worked out exactly from those probabilities. The site is drawn by the library's meter.
"""

import numpy as np
from scipy.special import softmax

from privopt.privacy.exact import Exact
from privopt.privacy.meter import UNIT, open_meter

EPSILON = 0.1
SITES = np.linspace(0, 1, 21)


def own_costs(reports):
    """What each person pays at each site: from 0 to 1, even if they claim to live off the road."""
    return (np.nan_to_num(reports).clip(0, 1)[:, None] - SITES) ** 2


def costs(reports):
    return own_costs(reports).sum(axis=0)


def best_site(reports):
    return np.eye(len(SITES))[costs(reports).argmin()]


def private_site(reports):
    return softmax(-EPSILON * costs(reports) / 2)


def gain_from_lying(chances, others, home):
    """The share of their expected cost that somebody at `home` saves by their best report."""

    def expected(report):
        return chances(np.append(others, report)) @ (SITES - home) ** 2

    return 1 - min(map(expected, [home, *SITES])) / expected(home)


def draw_site(reports):
    """A changed report is one person removed and one added, so the meter gets half of ε."""
    scores = -(own_costs(reports) * UNIT).astype(np.int64).sum(axis=0)
    with open_meter("one facility", epsilon=EPSILON / 2) as meter:
        return SITES[
            meter.select("the site", Exact.proved(scores, linf=UNIT, monotone=True), share=1)
        ]


def main():
    # The others' mean is just short of 0.425, where the best site changes from 0.40 to 0.45.
    others, home = np.linspace(0.1499, 0.6999, 4000), 0.46
    everyone = np.append(others, home)
    drawn = np.array([draw_site(everyone) for _ in range(200)])
    results = {
        "saved by lying, best site": gain_from_lying(best_site, others, home),
        "saved by lying, private site": gain_from_lying(private_site, others, home),
        "the most that any lie can save": 1 - np.exp(-EPSILON),
        "extra cost of privacy, expected": private_site(everyone) @ costs(everyone),
        "extra cost of privacy, drawn": ((everyone[:, None] - drawn) ** 2).sum(axis=0).mean(),
    }
    for name in list(results)[-2:]:
        results[name] = results[name] / costs(everyone).min() - 1
    for name, share in results.items():
        print(f"{name}: {share:.2%}")


if __name__ == "__main__":
    main()
