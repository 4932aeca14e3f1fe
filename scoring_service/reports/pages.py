"""HTML pages. They need no script, and load nothing from anywhere else."""

import base64
import hashlib
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

import jinja2
from markupsafe import Markup

from scoring_service.programs.presentation import Presentation
from scoring_service.reports import palette


@dataclass(frozen=True)
class Page:
    html: str
    style_hash: str  # of its one style element, for a content security policy


@cache
def _templates() -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=jinja2.select_autoescape(["html"]),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )


@lru_cache(maxsize=256)
def _style(color: str) -> tuple[Markup, str]:
    colors = palette.palette_of(color)
    css = _templates().get_template("style.css").render(colors=colors, fixed=palette)
    return Markup(css), base64.b64encode(hashlib.sha256(css.encode()).digest()).decode()


def render(template: str, look: Presentation | None = None, **values: Any) -> Page:
    look = look or Presentation()
    style, style_hash = _style(look.color)
    logo = look.logo and (
        f"data:{look.logo.media_type};base64,{base64.b64encode(look.logo.data).decode()}"
    )
    page = _templates().get_template(template)
    return Page(page.render(look=look, say=look.say, style=style, logo=logo, **values), style_hash)
