"""Filling the templates, in which every value is escaped."""

from jinja2 import Environment, PackageLoader, StrictUndefined

import mixdiag
from mixdiag.plots.wording import number, percent
from pipelines.report.pages.site import Site, anchor
from pipelines.report.verdicts import verdict_source

_TEMPLATES = Environment(
    loader=PackageLoader("pipelines.report.pages"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
_TEMPLATES.filters |= {"anchor": anchor, "percent": percent, "number": number}


def render(template: str, site: Site, page: str, *, stands_alone: bool = False, **values: object) -> str:
    """The page of `site` called `page`. One that `stands_alone` is handed out by itself, and links to no other."""
    return _TEMPLATES.get_template(f"{template}.html").render(
        site=site,
        report=site.report,
        page=page,
        entries=[] if stands_alone else site.entries(page),
        version=mixdiag.__version__,
        verdict_source=verdict_source(site.report.steps),
        **values,
    )
