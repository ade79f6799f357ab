import numpy as np

import privopt as po
from pictures import MARK, PRIVATE, TRUE, panels


def draw(guide):
    figure, left, right = panels(2)
    bins = np.linspace(-1.5, 4.5, 49)
    for people, colour, label in ((["ann"], TRUE, "Ann"), (["ann", "bo"], PRIVATE, "Ann and Bo")):
        outputs = [guide.count(people) for _ in range(10_000)]
        left.hist(outputs, bins, color=colour, alpha=0.6, label=label)
    left.set(xlabel="Noisy count", ylabel="Runs, of 10,000", ylim=(0, 1500))
    left.legend(frameon=False, ncols=2, loc="upper center")

    deviations, sums = [1, 2, 4, 8, 16, 32, 64], guide.queries @ guide.secret
    guesses = [po.audit.reconstruct(guide.queries, guide.rng.normal(sums, d)) for d in deviations]
    shares = [100 * guess.recovered(guide.secret) for guess in guesses]
    right.semilogx(deviations, shares, "o-", color=PRIVATE, label="Recovered")
    right.axhline(100 * po.audit.recovery_limit(1), color=MARK, ls="--", label="Limit at ε = 1")
    right.axhline(50, color=TRUE, ls=":", label="Guessing")
    right.set(xlabel="Standard deviation of each sum's noise", ylabel="Secret bits recovered (%)")
    right.set_xticks(deviations, deviations)
    right.minorticks_off()
    right.legend(frameon=False)
    return figure
