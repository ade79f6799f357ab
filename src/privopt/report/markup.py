"""The templates. They escape every value, so that users' text stays text."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from privopt.report.wording import figure_text, people_text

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
