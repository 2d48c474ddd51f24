"""The findings as one HTML page that needs no network and runs no script."""

import os
from typing import Any

import jinja2

from talweg import __version__
from talweg.atomic import replacing
from talweg.auto.result import in_words
from talweg.report import charts

CLEAR_LEAD = 0.97  # of the linear model's error


def write_report(findings: dict[str, Any], path: str | os.PathLike[str], source: str = "") -> None:
    """Write the result of `findings.judge`. `source` names the data, such as by its file."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(number=_number, percent=_percent, r2=_r2, count="{:,}".format)
    page = environment.get_template("page.html").render(
        findings,
        ahead=_targets_ahead(findings),
        source=source,
        version=__version__,
        charts=charts,
        in_words=in_words,
    )
    with replacing(path) as stream:
        stream.write(page.encode(errors="replace"))


def _targets_ahead(findings: dict[str, Any]) -> list[str]:
    """The targets on which the model clearly beats the linear one."""
    ours, linear, targets = findings["held_out"], findings["linear"], findings["targets"]
    if ours is None:
        return []
    if findings["classes"]:
        return targets if ours["log_loss"] < CLEAR_LEAD * linear["log_loss"] else []
    pairs = ((name, ours["targets"][name]["rmse"], linear["targets"][name]) for name in targets)
    return [name for name, rmse, peer in pairs if rmse < CLEAR_LEAD * peer["rmse"]]


def _number(value: float | None) -> str:
    if value is None:
        return "–"
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e9 else f"{value:#.3g}".removesuffix(".")


def _percent(share: float) -> str:
    return f"{share:.2%}" if 0.99 < share < 1 else f"{share:.1%}"


def _r2(value: float | None) -> str:
    """With enough digits to tell a close fit from a perfect one."""
    if value is None:
        return "–"
    return (
        f"{value:.{next((n for n in range(3, 9) if value < 1 - 10 ** (1 - n)), 8)}f}"
        if value < 1
        else "1"
    )
