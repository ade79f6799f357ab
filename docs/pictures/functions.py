import numpy as np

from pictures import PRIVATE, TRUE, panels


def draw(guide):
    """The release's own blocks are secret, so these are drawn again in the same way."""
    trial, count = guide.trial, guide.answer.blocks
    rows = np.column_stack([trial["dose"], trial["response"]])
    blocks = np.random.default_rng(0).integers(count, size=len(rows))[trial["patient"]]
    slopes = [guide.slope(rows[blocks == block]) for block in range(count)]
    figure, axes = panels(height=2.5)
    axes.hist(slopes, 16, color=TRUE, alpha=0.5, label=f"Results in {count} blocks, never shown")
    axes.axvline(guide.answer.value, color=PRIVATE, lw=2, label="Released value")
    axes.set(xlabel="Slope (response per unit of dose)", ylabel="Blocks")
    axes.locator_params("y", integer=True)
    figure.legend(loc="outside upper center", ncols=2, frameon=False)
    return figure
