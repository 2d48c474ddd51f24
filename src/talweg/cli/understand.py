"""The commands that explain: report and gallery."""

from pathlib import Path
from typing import Annotated

from talweg.cli import display, outputs
from talweg.cli.display import count, say
from talweg.cli.parameters import Data, Json, ModelFile, Reading, option


def report(
    model_file: ModelFile,
    data: Data,
    *,
    output: Annotated[
        Path | None,
        option("FILE.html", "By default the model's name with .html.", "--output", "-o"),
    ] = None,
    weight: Annotated[str | None, option("COLUMN", "How much each row counts.")] = None,
    as_json: Json = False,
    reading: Reading,
) -> None:
    """Write a page to judge a saved model by, from rows that have the target."""
    from talweg.files.matching import read_labelled
    from talweg.learners.options import Options
    from talweg.model.file import load
    from talweg.report.basis import basis_of_rows
    from talweg.report.findings import judge
    from talweg.report.page import headline, is_report, write_report
    from talweg.report.verdict import against_linear

    path = output or Path(f"{model_file.resolve().stem}.html")
    outputs.check_outputs([path], [model_file, data])
    if output is None and path.exists() and not is_report(path):
        raise ValueError(f"{path} exists and is not a report; name a file with -o")
    model = load(model_file)
    X, y, weights, notes = read_labelled(data, model, weight, reading)
    findings = judge(model, basis_of_rows(model, X, y, Options(model.loss.task), weights))
    write_report(findings, path, data.resolve().name)
    if findings["basis"] == "training":
        notes.append("These look like the training rows, so the pictures flatter the model.")
    kind = headline(findings)
    errors, rows = findings[kind], f"{kind.replace('_', '-')} row"
    lines = [*(f"Note: {note}" for note in notes), f"Error on {count(errors['rows'], rows)}:"]
    lines += display.error_lines(errors, model.schema.targets)
    if findings["linear"]:
        lines.append(against_linear(errors, findings["linear"], model.loss.error_name).sentence)
    say(*lines, f"Wrote {path}", err=as_json)
    if as_json:
        display.say_json(findings | {"notes": notes})


def gallery(
    output: Annotated[Path, option("FOLDER", "Where to draw.", "--output", "-o")] = Path("gallery"),
) -> None:
    """Draw the classical methods at work, with a page of captions and code."""
    from talweg.gallery.page import write_gallery

    with display.progress_bar("Drawing") as progress:
        paths = write_gallery(output, progress)
    say(*(f"Wrote {path}" for path in paths))
