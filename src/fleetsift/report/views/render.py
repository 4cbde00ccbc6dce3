"""Page addresses, the templates, and the static files that every page needs."""

import json
from functools import lru_cache, partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import jinja2
from markupsafe import Markup

from fleetsift.model.cohort import Cohort, escape
from fleetsift.report.views import words
from fleetsift.util.plural import counted


@lru_cache(4096)
def cohort_path(cohort: Cohort) -> str:
    return f"/cohorts/{escape(cohort.task)}/{escape(cohort.robot)}"


class Links:
    """The console's addresses. A report has its own, which are empty for the pages that it leaves out."""

    live = True

    def fleet(self) -> str:
        return self.to("/")

    def cohort(self, cohort: Cohort, tab: str = "", **query: object) -> str:
        return self.to(cohort_path(cohort) + (tab and f"/{tab}"), **query)

    def episodes(self, cohort: Cohort | None = None, **query: object) -> str:
        """The list, of one cohort or of all. `query` takes the fields of listing.Query."""
        return self.cohort(cohort, "episodes", **query) if cohort else self.to("/episodes", **query)

    def episode(self, episode_id: str) -> str:
        return self.to("/episode", id=episode_id)

    def operator(self, cohort: Cohort, name: str, robot_id: str = "") -> str:
        """Episodes that name no operator count as one for each robot id."""
        return self.cohort(cohort, "operator", name=name, robot_id=robot_id)

    def to(self, path: str, **query: object) -> str:
        text = urlencode({name: value for name, value in query.items() if value})
        return f"{path}?{text}" if text else path


_HERE = Path(__file__).parent


def assets() -> dict[str, Path]:
    """By name. plotly's script is found without importing plotly, which is slow."""
    plotly = find_spec("plotly")
    assert plotly and plotly.origin
    script = Path(plotly.origin).parent / "package_data" / "plotly.min.js"
    return {path.name: path for path in (script, *(_HERE / "static").iterdir())}


def render(template: str | jinja2.Template, links: Links, /, **values: Any) -> Markup:
    """The content of one page. Every value is escaped, unless it is Markup."""
    found = _TEMPLATES.get_template(f"{template}.html") if isinstance(template, str) else template
    return Markup(found.render(values, links=links))


def templates_with(folder: Path) -> jinja2.Environment:
    """The shared templates and filters, plus the templates in a folder."""
    return _TEMPLATES.overlay(loader=jinja2.FileSystemLoader([folder, _HERE / "templates"]))


def _script_json(value: object) -> Markup:
    """Without a "<", nothing in it can end its <script> element."""
    return Markup(json.dumps(value, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c"))


_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(_HERE / "templates"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.filters |= {
    "number": "{:,}".format,
    "script_json": _script_json,
    "toml_string": partial(json.dumps, ensure_ascii=False),
    "metric": words.metric_label,
    "meaning": words.metric_meaning,
    "named": words.named,
    "reason": words.reason_label,
    "operator": words.operator_label,
    "cause": words.cause_label,
    "event": words.event_verb,
    **{each.__name__: each for each in (words.hours, words.sentence, words.split_path)},
    **{each.__name__: each for each in (counted, words.figure, words.percent, words.span, words.instant, words.ago)},
}
