"""The guides' pictures. Each module's `draw` takes the variables of its guide's examples.

To draw them again: PRIVOPT_REDRAW=1 pytest tests/test_docs.py -m slow -k guides
"""

from io import BytesIO

from matplotlib.figure import Figure
from PIL import Image

PRIVATE, TRUE, MARK = "#1f6fb2", "#8c8c8c", "#d9480f"


def panels(count=1, height=3.0):
    """A figure as wide as the page, and its axes."""
    figure = Figure(figsize=(7.5, height), layout="constrained")
    for axes in figure.subplots(1, count, squeeze=False)[0]:
        axes.spines[["top", "right"]].set_visible(False)
    return figure, *figure.axes


def save(figure, path):
    """With a palette, which makes the file a third of the size."""
    figure.savefig(image := BytesIO(), dpi=110)
    Image.open(image).convert("RGB").quantize(128, dither=Image.Dither.NONE).save(path)
