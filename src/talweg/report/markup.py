"""Filling the templates. Whatever comes from the user's table is escaped."""

from functools import cache
from typing import Any

import jinja2

from talweg import __version__
from talweg.model.summary import FIGURE_NAMES, in_words
from talweg.report.verdict import percent


def render(template: str, values: dict[str, Any], **more: Any) -> str:
    return _environment().get_template(template).render(values, **more)


def figure_keys(errors: dict[str, Any], error_name: str) -> list[str]:
    """The figures of `Loss.measure` to show. For numbers, the loss's own comes first."""
    keys = [key for key in FIGURE_NAMES if key in errors]
    return keys if "auc" in keys else sorted(keys, key=lambda key: key != error_name)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(number=_number, percent=percent, count="{:,}".format, figure=_figure)
    environment.filters["probability"] = lambda p: _near_one(p) if p > 0.9 else _number(p)
    environment.globals.update(version=__version__, names=FIGURE_NAMES, in_words=in_words)
    return environment


def _figure(errors: dict[str, Any], key: str) -> str:
    styles: dict[str, Any] = {"r2": _near_one, "auc": _near_one, "accuracy": percent}
    return str(styles.get(key, _number)(errors.get(key)))


def _number(value: float | None) -> str:
    if value is None:
        return "–"
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e9 else f"{value:#.3g}".removesuffix(".")


def _near_one(value: float | None) -> str:
    """With enough digits to tell a close fit from a perfect one."""
    if value is None:
        return "–"
    digits = next((n for n in range(3, 9) if value < 1 - 10 ** (1 - n)), 8)
    return f"{value:.{digits}f}" if value < 1 else "1"
