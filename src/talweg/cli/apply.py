"""The commands that use a saved model: predict, evaluate and export."""

import io
import re
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import BadParameter

from talweg.cli import display, outputs
from talweg.cli.display import count, say
from talweg.cli.parameters import Data, Json, ModelFile, Reading, option

if TYPE_CHECKING:
    from talweg.model.model import Model

_NOT_WRITTEN = (".xls", ".ods", ".json", ".feather", ".mat", ".gz", ".zip", ".talweg")


def predict(
    model_file: ModelFile,
    data: Data,
    *,
    output: Annotated[
        Path | None,
        option("FILE", "A .csv, .xlsx or .parquet file; else stdout.", "--output", "-o"),
    ] = None,
    interval: Annotated[
        float | None, option("SHARE", "Add bounds that hold this share of targets, such as 0.9.")
    ] = None,
    threshold: Annotated[
        str | None, option("[CLASS=]P", "Predict a class from this probability on, such as 0.2.")
    ] = None,
    keep: Annotated[list[str] | None, option("COLUMN", "Copy a column to the output.")] = None,
    reading: Reading,
) -> None:
    """Write a prediction for each row of a table, in order."""
    from talweg.atomic import replacing
    from talweg.files.matching import MatchedRows, with_marks_of
    from talweg.files.predictions import Threshold, prediction_table
    from talweg.files.source import BATCH_CELLS
    from talweg.files.writing import WRITERS, write_csv
    from talweg.model.file import load

    if interval is not None and not 0 < interval < 1:
        raise BadParameter("it must lie between 0 and 1, as 0.9 does.", param_hint="--interval")
    label, _, probability = (threshold or "").rpartition("=")
    if threshold is not None and not re.fullmatch(r"0?\.\d+|[01]|1\.0+|\de-\d+", probability):
        raise BadParameter("it must lie between 0 and 1, as 0.2 does.", param_hint="--threshold")
    suffix = output.suffix.lower() if output else ""
    if suffix in _NOT_WRITTEN:
        raise BadParameter(f"write .csv, .xlsx or .parquet, not {suffix}.", param_hint="-o")
    outputs.check_outputs([output], [model_file, data])
    model = load(model_file)
    reading = with_marks_of(model, reading)
    rows, tally = MatchedRows(data, model.schema.columns, keep or (), reading), _Tally(model)
    rule = Threshold.of(model.schema, label, float(probability)) if threshold else None
    if rule and not label and model.schema.classes is not None:
        rows.notes.append(f"The threshold is for the class {str(model.schema.classes[1])!r}.")

    def batches() -> Iterator[Any]:
        for inputs, copied in rows.batches(BATCH_CELLS // model.schema.n_outputs + 1):
            yield prediction_table(model, tally.count(inputs), interval, rule, copied)

    screen: Any = Screen() if sys.stdout.isatty() else sys.stdout.buffer
    with replacing(output) if output else nullcontext(screen) as stream:
        WRITERS.get(suffix, write_csv)(batches(), stream)
        stream.flush()
    saved = [f"Wrote {count(tally.rows, 'prediction')} to {output}"] if output else []
    if lines := [*(f"Note: {note}" for note in rows.notes + tally.notes()), *saved]:
        say(*lines, err=True)


def evaluate(
    model_file: ModelFile,
    data: Data,
    *,
    weight: Annotated[str | None, option("COLUMN", "How much each row counts.")] = None,
    as_json: Json = False,
    reading: Reading,
) -> None:
    """Score a saved model on new rows that have the target."""
    from talweg.files.matching import read_labelled
    from talweg.model.file import load
    from talweg.training import metrics

    model = load(model_file)
    X, y, weights, notes = read_labelled(data, model, weight, reading)
    errors = metrics.evaluate(model, X, y, weights)
    tally = _Tally(model)
    tally.count(X)
    notes += tally.notes()
    lines = [*(f"Note: {note}" for note in notes), f"Error on {count(errors['rows'], 'row')}:"]
    say(*lines, *display.error_lines(errors, model.schema.targets), err=as_json)
    if as_json:
        display.say_json(errors | {"outside_range": tally.outside, "notes": notes})


def export(
    model_file: ModelFile,
    output: Annotated[
        Path, option("FILE", "A name that ends in .onnx, .c, .py or .xlsx.", "--output", "-o")
    ],
    prefix: Annotated[str, option("NAME", "What the names in C start with.")] = "talweg",
) -> None:
    """Write a model as one ONNX, C or Python file, or as a workbook."""
    from talweg.export import export, footprint
    from talweg.model.file import load

    outputs.check_outputs([output], [model_file])
    model = load(model_file)
    export(model, output, prefix)
    say(f"Wrote {output}", *footprint.describe(model, prefix))


class Screen(io.RawIOBase):
    """Shows whole lines of UTF-8 without letting a label's escape codes steer the terminal."""

    def write(self, data: Any) -> int:
        say(*data.decode().removesuffix("\n").split("\n"))
        return len(data)


class _Tally:
    """Counts the rows that ask the model about what it has not seen."""

    def __init__(self, model: "Model") -> None:
        self.rows = self.outside = self._gapped = 0
        self._model, self._columns = model, Counter[str]()

    def count(self, inputs: Any) -> Any:
        """Take note of a batch, and return it as the model's matrix."""
        matrix = self._model.schema.matrix(inputs)
        outside = self._model.schema.outside_range(matrix, inputs)
        self.rows += len(matrix)
        is_outside = self._model.outside_range(matrix, inputs)
        self.outside += int(is_outside.sum())
        self._gapped += inputs.height - inputs.drop_nulls().height
        names = (column.name for column in self._model.schema.columns)
        self._columns += Counter(dict(zip(names, outside.sum(axis=0).tolist(), strict=True)))
        self._columns += Counter({"in a hole": int((is_outside & ~outside.any(axis=1)).sum())})
        return matrix

    def notes(self) -> list[str]:
        notes = []
        if self.outside:
            where = ", ".join(f"{name} {n:,}" for name, n in self._columns.most_common(5))
            notes.append(
                f"Rows outside the training range, or with an unknown category: "
                f"{self.outside:,} of {self.rows:,} ({where})."
            )
        if self._gapped:
            notes.append(f"Rows with a gap in an input: {self._gapped:,} of {self.rows:,}.")
        return notes
