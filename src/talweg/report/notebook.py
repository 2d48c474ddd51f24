"""Short summaries for a notebook."""

from typing import Any

from talweg.model.model import Model
from talweg.report.markup import figure_keys, render

MOST_TARGETS = 10


def model_summary(model: Model, title: str, sizes: list[dict[str, Any]] | None = None) -> str:
    """What was chosen and how well it did. `sizes` is the table of the sweep that it won."""
    schema, errors = model.schema, model.summary["held_out"]
    by_target = (errors.get("targets") or {schema.targets[0]: errors}) if errors else {}
    return render(
        "notebook.html",
        {"wild_rows": [], **model.summary},
        title=title,
        inputs=sum(column.used for column in schema.columns),
        error_name=model.loss.error_name,
        keys=figure_keys(errors or {}, model.loss.error_name),
        by_target=list(by_target.items()),
        most_targets=MOST_TARGETS,
        sizes=sizes,
    )
