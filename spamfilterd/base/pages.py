"""The templates of the console, the digest and the evaluation report, in `templates/`.

Whatever a template prints is made printable, and in HTML it is escaped, unless it is Markup. So
text from mail stays text. A name that a template lacks raises jinja2's UndefinedError.
"""

import re
import time
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup, escape

from spamfilterd.base.text import printable

FOLDER = Path(__file__).parent.parent / "templates"
_LINK_MARK = re.compile(r"(?i)://|(?<=www)\.")


def render(template: str, /, **context: Any) -> str:
    return _environment.get_template(template).render(context)


def _finalise(value: Any) -> Any:
    return printable(value) if type(value) is str else value


def _lines(text: str) -> Markup:
    """Text that keeps its line breaks."""
    return escape("\n".join(map(printable, text.expandtabs().splitlines())))


def _unlinked(text: str) -> str:
    """Mail clients make a link of whatever looks like one."""
    return _LINK_MARK.sub(r"[\g<0>]", text)


def _moment(seconds: float, form: str = "%d %b, %H:%M") -> str:
    return time.strftime(form, time.localtime(seconds)).lstrip("0")


_environment = jinja2.Environment(
    loader=jinja2.FileSystemLoader(FOLDER),
    autoescape=jinja2.select_autoescape(["html"]),
    undefined=jinja2.StrictUndefined,
    finalize=_finalise,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_environment.filters.update(
    lines=_lines, unlinked=_unlinked, moment=_moment, number=lambda count: f"{count:,}"
)
