"""What all HTML pages share: `templates/base.html`, its style, and escaping."""

from importlib.resources import files
from pathlib import Path
from urllib.parse import urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined
from jinja2.utils import htmlsafe_json_dumps
from markupsafe import Markup

from conformance.files import write_atomically
from conformance.report.text import figure, output_text, percent, printable, share_of_bound, shortened, ulps
from conformance.wording import counted, listed


def _inline(name: str) -> Markup:
    """A style sheet or script from `templates/`, so that the page is one file."""
    return Markup((files("conformance.report") / "templates" / name).read_text(encoding="utf-8"))


def _filtered(**wanted: str) -> str:
    """The link to the page's list under these filters."""
    return "#" + urlencode({name: printable(value) for name, value in wanted.items()})


def _finalize(value: object) -> object:
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


ENVIRONMENT = Environment(
    loader=PackageLoader("conformance.report"),
    autoescape=True,
    undefined=StrictUndefined,
    finalize=_finalize,
    trim_blocks=True,
    lstrip_blocks=True,
)
ENVIRONMENT.globals.update(inline=_inline, filtered=_filtered)
ENVIRONMENT.filters.update(
    counted=counted,
    figure=figure,
    output_text=output_text,
    share_of_bound=share_of_bound,
    shortened=shortened,
    ulps=ulps,
    percent=percent,
    listed=listed,
    thousands="{:,}".format,
)
ENVIRONMENT.policies["json.dumps_kwargs"] = {"allow_nan": False, "separators": (",", ":")}


def embedded_size(value: object) -> int:
    """The bytes that `value | tojson` adds to a page, with a comma after it."""
    return len(htmlsafe_json_dumps(value, **ENVIRONMENT.policies["json.dumps_kwargs"])) + 1


def write_page(template: str, path: Path, **context: object) -> None:
    write_atomically(path, ENVIRONMENT.get_template(template).render(context))
