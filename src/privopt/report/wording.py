"""The templates, and the privacy guarantee in words for a reader who is no specialist."""

import math
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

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
_TEMPLATES.filters.update(figure=figure_text, people=people_text)


def render(template: str, **values: Any) -> str:
    return _TEMPLATES.get_template(f"{template}.html.jinja").render(values)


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
