"""Filling the templates, in which every value is escaped."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

_TEMPLATES = Environment(
    loader=PackageLoader("pipelines.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.policies["json.dumps_kwargs"] = {"separators": (",", ":")}


def render(template: str, *, title: str, confidential: bool, **values: Any) -> str:
    return _TEMPLATES.get_template(f"{template}.html").render(title=title, confidential=confidential, **values)
