"""The templates, and figures and the guarantee in words for a reader who is no specialist."""

import math
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from privopt.errors import InputError
from privopt.numerics.estimate import figure_text, people_text
from privopt.privacy.accounting.budget import epsilon_for
from privopt.privacy.composition import assumes_disjoint
from privopt.privacy.statement import ILLUSTRATIVE_DELTA, Statement

# Past this the bound, a factor of over 20,000, assures nobody of anything.
WEAK_EPSILON = 10
ACROSS_PERIODS = " Each further period in which they appear weakens that, without limit."
ACROSS_PARTS = " It is weaker for anybody who is in more than one of the merged releases."

# They escape every value, so that users' text stays text.
_TEMPLATES = Environment(
    loader=PackageLoader("privopt.report", "assets"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def interval_text(estimate: tuple[float, float, float], share: bool = False, sign: str = "") -> str:
    """A figure with its interval, to enough places to tell the ends apart."""
    scale, unit = (100, "%") if share else (1, "")
    value, low, high = (scale * end for end in estimate)
    sizes = [size for size in (high - low, abs(value) / 10) if 1e-12 < size < math.inf]
    places = max(math.ceil(1 - math.log10(min(sizes))), 0) if sizes and not share else 1
    value_text, low_text, high_text = (
        f"{end:{sign}z,.{places}f}{unit}".replace("-", "−") for end in (value, low, high)
    )
    return value_text if math.isnan(low) else f"{value_text} ({low_text} to {high_text})"


def _bracketed(text: str) -> Markup:
    """An interval is set smaller than its figure."""
    value, bracket, rest = text.partition("(")
    return Markup("{}<small>{}{}</small>").format(value, bracket, rest)


_TEMPLATES.filters.update(
    figure=figure_text, people=people_text, interval=interval_text, bracketed=_bracketed
)


def render(template: str, **values: Any) -> str:
    return _TEMPLATES.get_template(f"{template}.html.jinja").render(values)


def check_page(path: Path, mark: str) -> None:
    """A page replaces only an earlier one like it, which has this mark."""
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{path} must end in .html.")
    if path.is_file() and path.stat().st_size and mark.encode() not in path.read_bytes():
        raise InputError(f"{path} exists and is not a report. Remove it, or choose another name.")


def plain_guarantee(statement: Statement) -> str:
    """What the guarantee of a private release means for one person."""
    epsilon, delta = statement.epsilon, statement.delta
    if epsilon is None:
        assert statement.rho is not None
        epsilon, delta = epsilon_for(statement.rho, ILLUSTRATIVE_DELTA), ILLUSTRATIVE_DELTA
    if epsilon > WEAK_EPSILON:
        return (
            f"The privacy parameter, ε = {figure_text(epsilon)}, is so large that the guarantee "
            "gives a person little or no protection."
        )
    # Both figures round to the side that promises less.
    factor = math.ceil(100 * math.exp(epsilon)) / 100
    slack = f", plus a chance of {_odds(delta)}" if delta else ""
    instead = "with any other data in its place" if statement.local else "with it left out"
    data = "data from one period" if statement.per_period else "data"
    return (
        "Whatever someone concludes from the release, and whatever else they know, that "
        f"conclusion is at most {factor:,g} times as likely with any one person's {data} included "
        f"as {instead}{slack}."
        + (ACROSS_PERIODS if statement.per_period else "")
        + (ACROSS_PARTS if assumes_disjoint(statement) else "")
    )


def _odds(chance: float) -> str:
    return f"1 in {math.floor(round(1 / max(chance, 1e-15), 3)):,}"
