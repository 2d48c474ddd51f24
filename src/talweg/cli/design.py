"""The commands that choose inputs with a saved model: optimum and suggest."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple

from typer import BadParameter

from talweg.cli import display, outputs
from talweg.cli.display import count, say
from talweg.cli.parameters import Json, ModelFile, Reading, option

if TYPE_CHECKING:
    from talweg.design.space import Space
    from talweg.model.model import Model


class _Limits(NamedTuple):
    bounds: list[str]
    fixed: list[str]
    steps: list[str]


def _limits(
    bounds: Annotated[
        list[str] | None,
        option("COLUMN=LOW..HIGH", "The training range by default. For text: COLUMN=a,b."),
    ] = None,
    fixed: Annotated[
        list[str] | None, option("COLUMN=VALUE", "Hold an input at a value.", "--fixed", "--fix")
    ] = None,
    step: Annotated[
        list[str] | None, option("COLUMN=SIZE", "Go by such steps; 0 allows any value.")
    ] = None,
) -> _Limits:
    return _Limits(bounds or [], fixed or [], step or [])


Limits = Annotated[_Limits, _limits]
Target = Annotated[
    str | None, option("NAME", "A target, a class, or a formula of targets.", "--target", "-t")
]
Seed = Annotated[int, option("N", "The same seed gives the same result.", min=0)]


def optimum(
    model_file: ModelFile,
    *,
    goal: Annotated[Literal["min", "max"], option("min|max", "Which way is better.")] = "min",
    target: Target = None,
    limits: Limits,
    interval: Annotated[float, option("SHARE", "The share of results within the bounds.")] = 0.9,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Find the inputs for which a model predicts the best result."""
    from talweg.design.goal import Goal
    from talweg.design.optimum import optimum
    from talweg.files.runs import as_cell
    from talweg.model.file import load

    if not 0 < interval < 1:
        raise BadParameter("it must lie between 0 and 1, as 0.9 does.", param_hint="--interval")
    model = load(model_file)
    aim = Goal.of(model.schema, goal, _target(model, target))
    result = optimum(model, aim, _space(model, limits), interval, seed)
    words = model.summary["file"]["words"] if "file" in model.summary else {}
    used = {
        column.name: result.inputs[column.name] for column in model.schema.columns if column.used
    }
    short = {n: float(f"{v:.7g}") for n, v in used.items() if isinstance(v, float) and v % 1}
    shown = {name: as_cell(value, words.get(name)) for name, value in (used | short).items()}
    what = "probability" if model.schema.classes is not None else "predicted"
    rows = [(target or aim.names[0], result.fun, *(result.interval or ()))]
    rows += [pair for pair in result.predicted.items() if pair[0] != rows[0][0]][:12]
    ends = (f"{interval:.0%} from", "to") if result.interval else ()
    say(
        *display.table(("input", "value"), shown.items()),
        "",
        *display.table(("target", what, *ends), rows),
        "",
        result.message,
        err=as_json,
    )
    if as_json:
        plain = {n: v if isinstance(v, float | int) else as_cell(v) for n, v in used.items()}
        keys = "predicted", "interval", "far_from_data", "at_bounds", "message"
        display.say_json({"inputs": plain, "value": result.fun} | {k: result[k] for k in keys})


def suggest(
    model_file: ModelFile,
    *,
    runs: Annotated[int, option("N", "How many runs.", "--runs", "-n", min=1)] = 1,
    goal: Annotated[
        Literal["min", "max"] | None,
        option("min|max", "Look for the optimum; else improve the model everywhere."),
    ] = None,
    target: Target = None,
    limits: Limits,
    output: Annotated[Path | None, option("FILE.csv", "Else stdout.", "--output", "-o")] = None,
    avoid: Annotated[Path | None, option("FILE", "Runs that are under way, or failed.")] = None,
    seed: Seed = 0,
    reading: Reading,
) -> None:
    """Write the runs to make next, to be filled in and appended to the data."""
    import polars as pl

    from talweg.atomic import replacing
    from talweg.cli.apply import Screen
    from talweg.design.optimum import form_of
    from talweg.design.suggest import suggest
    from talweg.files.matching import MatchedRows, with_marks_of
    from talweg.files.runs import holds_results, plain_style, runs_as_csv
    from talweg.model.file import load

    if output and output.suffix.lower() not in ("", ".csv", ".tsv", ".txt", ".dat"):
        raise BadParameter(f"write .csv, not {output.suffix}.", param_hint="-o")
    outputs.check_outputs([output], [model_file, *filter(None, [avoid])])
    model = load(model_file)
    schema, form, planned = model.schema, form_of(model), None
    if output and holds_results(output, schema.targets):
        raise ValueError(f"cannot write {output}: it holds results, which would be lost")
    if avoid:
        batches = MatchedRows(avoid, schema.columns, (), with_marks_of(model, reading)).batches()
        planned = pl.concat((rows for rows, _ in batches), how="vertical_relaxed")
    table = suggest(model, runs, goal, _target(model, target), _space(model, limits), planned, seed)
    inputs = {c.name: form.values(c, table[:, k]) for k, c in enumerate(schema.columns)}
    style = model.summary.get("file") or plain_style(schema)
    if output:
        text = runs_as_csv(inputs, style)
        with replacing(output) as stream:
            stream.write(text)
        say(f"Wrote {count(len(table), 'run')} to {output}", err=True)
    elif sys.stdout.isatty():
        Screen().write(runs_as_csv(inputs, style | {"encoding": "utf-8"}))
    else:
        sys.stdout.buffer.write(runs_as_csv(inputs, style))


def _target(model: "Model", text: str | None) -> Any:
    from talweg.cli.formula import read_formula
    from talweg.design.goal import output_names

    names = output_names(model.schema)
    if text is None or text in names or text.strip().isalnum():
        return text
    return read_formula(text, names)


def _space(model: "Model", limits: _Limits) -> "Space":
    from talweg.design.arguments import read_space
    from talweg.files.names import Names

    columns = {column.name: column for column in model.schema.columns}
    names = Names(list(columns))

    def split(texts: list[str], hint: str) -> dict[str, str]:
        """A name may hold an equals sign too."""
        pairs = {}
        for text in texts:
            places = [k for k, character in enumerate(text) if character == "="]
            if not places:
                raise BadParameter(f"{text!r} lacks the form COLUMN=VALUE.", param_hint=hint)
            place = next((k for k in places if text[:k] in names), places[0])
            pairs[names.named(text[:place])] = text[place + 1 :].strip()
        return pairs

    bounds: dict[str, Any] = {}
    for name, text in split(limits.bounds, "--bounds").items():
        column = columns[name]
        if column.kind == "text":
            bounds[name] = [text] if text in column.levels else map(str.strip, text.split(","))
            continue
        ends = text.split(":" if column.kind == "number" and ".." not in text else "..")
        if len(ends) != 2:
            raise BadParameter(f"give {name}=LOW..HIGH, not {text!r}.", param_hint="--bounds")
        bounds[name] = tuple(end.strip() or None for end in ends)
    fixed = {name: text or None for name, text in split(limits.fixed, "--fixed").items()}
    sizes = split(limits.steps, "--step")
    try:
        steps = {name: float(text) for name, text in sizes.items()}
    except ValueError:
        raise BadParameter("a step must be a number.", param_hint="--step") from None
    return read_space(model, bounds, fixed, steps)
