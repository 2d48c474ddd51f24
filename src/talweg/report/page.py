"""The findings as one HTML page that needs no network and runs no script."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from talweg.atomic import replacing
from talweg.report import charts
from talweg.report.markup import figure_keys, render
from talweg.report.verdict import against_linear

FEW_ROWS, FEW_RARE_ROWS = 50, 20
NAMED_ROWS = 30
POOR_AUC, POOR_R2 = 0.6, 0.05
TOO_GOOD = 0.7  # New rows seldom have less than this share of the held-out error.


def write_report(
    findings: dict[str, Any],
    path: str | os.PathLike[str],
    source: str = "",
    where: Callable[[list[int]], str] | None = None,
) -> None:
    """Write the result of `findings.judge`.

    `source` names the data, such as by its file, and `where` names rows of it by their numbers.
    """
    error_name, linear = findings["loss"]["error_name"], findings["linear"]
    kind = headline(findings)
    errors, as_curve = findings[kind], any("axis" in detail for detail in findings["details"])
    # A curve is judged whole, since one of its points may be the same in every row.
    judged = {key: value for key, value in errors.items() if not (as_curve and key == "targets")}
    page = render(
        "page.html",
        {"wild_rows": [], "rows_together": 0} | findings,
        headline=kind,
        errors=errors,
        keys=figure_keys(errors, error_name),
        verdict=linear and against_linear(judged, linear, error_name),
        doubts=[] if kind == "training" else _doubts(findings, judged),
        as_curve=as_curve,
        source=source,
        where=where or _count_from_zero,
        charts=charts,
    )
    with replacing(path) as stream:
        stream.write(page.encode(errors="replace"))


def headline(findings: dict[str, Any]) -> str:
    """The key of the errors that say most about new rows."""
    return next(key for key in ("given", "held_out", "training") if findings[key])


def is_report(path: Path) -> bool:
    with path.open("rb") as stream:
        return "– Talweg report</title>".encode() in stream.read(4096)


def _count_from_zero(rows: list[int]) -> str:
    listed = ", ".join(map(str, rows[:NAMED_ROWS])) + (", …" if rows[NAMED_ROWS:] else "")
    return f"row{'s' * (len(rows) > 1)} {listed}, counting from 0"


def _doubts(findings: dict[str, Any], errors: dict[str, Any]) -> list[str]:
    doubts, error_name = [], findings["loss"]["error_name"]
    key, least, blind = (
        ("auc", POOR_AUC, "chance") if "auc" in errors else ("r2", POOR_R2, "the mean")
    )
    figures = [own[key] for own in errors.get("targets", {"": errors}).values()]
    # A quantile is not meant to be near the mean, so its R² says nothing.
    if error_name != "pinball" and any(value is not None and value < least for value in figures):
        some = " some targets" if len(figures) > 1 else ""
        doubts.append(f"The model predicts{some} little better than {blind}.")
    given, held_out = (findings[k] and findings[k].get(error_name) for k in ("given", "held_out"))
    if errors["rows"] < FEW_ROWS:
        doubts.append("So few rows were scored that these figures are rough.")
    elif "majority" in errors and errors["rows"] * (1 - errors["majority"]) < FEW_RARE_ROWS:
        doubts.append("So few rows are outside the commonest class that these figures are rough.")
    if seen := findings["given_rows_seen"]:
        doubts.append(f"{seen:,} of the given rows equal rows that the model trained on.")
    elif given is not None and held_out is not None and given < TOO_GOOD * held_out:
        doubts.append(
            "These rows fit much better than the held-out ones did. "
            "If the model trained on some of them, trust the held-out figure."
        )
    return doubts
