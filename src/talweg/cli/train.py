"""The commands that train: fit, sweep and compare."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import BadParameter

from talweg.cli import display, outputs
from talweg.cli.display import count, say
from talweg.cli.parameters import (
    ColumnRoles,
    Data,
    Json,
    Reading,
    Training,
    option,
    switch,
    whole_numbers,
)
from talweg.extras import require
from talweg.files.options import ReadOptions, Roles

if TYPE_CHECKING:
    from talweg.files.roles import Dataset
    from talweg.learners.learner import Watch
    from talweg.learners.options import Options
    from talweg.model.model import Model
    from talweg.model.summary import Summary

Effort = Annotated[
    Literal["quick", "standard", "thorough"], option("LEVEL", "quick, standard or thorough.")
]
Solver = Annotated[str, option("NAME", "Such as lm, lbfgs, scg or adam.")]
Layers = Annotated[str | None, option("N,N", "The units in each hidden layer.")]
Output = Annotated[Path | None, option("MODEL", "Where to save the model.", "--output", "-o")]
Plot = Annotated[Path | None, option("FILE.png", "Draw the results; also .svg or .pdf.")]


def fit(
    data: Data,
    roles: ColumnRoles,
    *,
    output: Output = None,
    report: Annotated[Path | None, option("FILE.html", "Write a page to judge the fit by.")] = None,
    as_json: Json = False,
    effort: Effort = "standard",
    solver: Solver = "auto",
    hidden: Layers = None,
    restarts: Annotated[int | None, option("N", "Keep the best of N starts.", min=1)] = None,
    max_weights: Annotated[int | None, option("N", "Make one network this small.", min=2)] = None,
    scheduler: Annotated[str | None, option("ADDRESS", "Train on this Dask cluster.")] = None,
    training: Training,
    reading: Reading,
) -> None:
    """Train a model on a table, and print its held-out error."""
    from talweg.report.baseline import linear_errors_of
    from talweg.report.verdict import against_linear
    from talweg.training import fitting

    path = output or outputs.model_name(data)
    outputs.check_outputs([path, report], [data])
    options = fitting.Options(
        hidden_layer_sizes=_layers(hidden),
        solver=solver,
        effort=effort,
        restarts=restarts,
        max_weights=max_weights,
        **training,
    )
    with _connected(scheduler):
        dataset = _read(data, roles, reading, as_json, on_cluster=scheduler is not None)
        if output is None:
            outputs.check_same_targets(path, dataset.y.columns)
        options = replace(options, task=dataset.task)
        with _training(path, dataset) as progress:
            result = fitting.fit(
                dataset.X, dataset.y, options, watch=_watching(progress), **dataset.rows
            )
        _conclude(result.model, dataset, path, as_json)
        linear, errors = linear_errors_of(result), result.model.summary["held_out"]
        if linear and errors:
            verdict = against_linear(errors, linear, result.model.loss.error_name)
            say(verdict.sentence, err=as_json)
        if report or as_json:
            from talweg.report.basis import basis_of_fit
            from talweg.report.findings import judge

            findings = judge(result.model, basis_of_fit(result, linear))
    if report:
        from talweg.report.page import write_report

        write_report(findings, report, data.resolve().name, dataset.where)
        say(f"Wrote {report}", err=as_json)
    if as_json:
        display.say_json(_document(dataset, path) | findings)


def sweep(
    data: Data,
    roles: ColumnRoles,
    *,
    hidden: Annotated[str, option("N,N-N", "The numbers of hidden units to try.")] = "1-10",
    restarts: Annotated[int, option("N", "Random starts for each size.", min=1)] = 10,
    grow: Annotated[bool, switch("--grow", "Start each size from the one before.")] = False,
    solver: Solver = "auto",
    output: Output = None,
    plot: Plot = None,
    as_json: Json = False,
    training: Training,
    reading: Reading,
) -> None:
    """Show the error by number of hidden units, many starts each."""
    from talweg.learners.options import Options
    from talweg.training.sweep import sweep

    sizes = whole_numbers(hidden, "--hidden")
    outputs.check_picture(plot)
    outputs.check_outputs([output, plot], [data])
    dataset = _read(data, roles, reading, as_json)
    options = Options(dataset.task, solver=solver, restarts=restarts, **training)
    with _training(output or outputs.model_name(data), dataset) as progress:
        result = sweep(
            dataset.X,
            dataset.y,
            options,
            sizes,
            grow=grow,
            watch=_watching(progress),
            **dataset.rows,
        )
    rows = [
        (row["hidden"][0], row["best"], row["median"], row["worst"], row["best_training"])
        for row in result.table()
    ]
    scored = "Training" if result.held_out_errors is None else "Held-out"
    title = f"{scored} {_error_name(options)} of {count(restarts, 'start')}:"
    header = "hidden units", "best", "median", "worst", "best on training rows"
    say("", title, *display.table(header, rows), err=as_json)
    _conclude(result.model, dataset, output, as_json)
    if plot:
        from talweg.plots import canvas
        from talweg.plots import runs as plots

        with canvas.saving(plot) as figure:
            plots.plot_sweep(result, figure.subplots())
    if as_json:
        display.say_json(
            _document(dataset, output) | dict(result.model.summary) | {"sizes": result.table()}
        )


def compare(
    data: Data,
    roles: ColumnRoles,
    *,
    solver: Annotated[list[str] | None, option("NAME,NAME", "Only these solvers.")] = None,
    hidden: Layers = "10",
    plot: Plot = None,
    as_json: Json = False,
    training: Training,
    reading: Reading,
) -> None:
    """Run every solver from the same starting weights."""
    from talweg.learners.options import Options
    from talweg.optimize.methods.registry import METHODS, resolve
    from talweg.training.compare import compare

    names = [resolve(name).name for each in solver or METHODS for name in each.split(",")]
    outputs.check_picture(plot)
    outputs.check_outputs([plot], [data])
    dataset = _read(data, roles, reading, as_json)
    options = Options(dataset.task, _layers(hidden), **training)
    with _naming_rows(dataset), display.progress_bar("Training") as progress:
        results = compare(
            dataset.X, dataset.y, options, names, watch=_watching(progress), **dataset.rows
        )
    rows = [
        (
            name,
            error,
            min(h.value),
            len(h.value) - 1,
            h.n_values[-1],
            h.n_gradients[-1],
            h.seconds[-1],
        )
        for name, (h, error, _) in results.items()
    ]
    held_out = f"held-out {_error_name(options)}"
    header = "solver", held_out, "training loss", "steps", "values", "gradients", "seconds"
    say("", *display.table(header, rows), err=as_json)
    if plot:
        from talweg.plots import canvas
        from talweg.plots import runs as plots

        with canvas.saving(plot) as figure:
            plots.draw_comparison(results, figure)
    if as_json:
        solvers = {n: r._asdict() | {"history": asdict(r.history)} for n, r in results.items()}
        display.say_json({"solvers": solvers})


def _watching(progress: Callable[[float], None] | None) -> "Watch | None":
    return progress and (lambda step: progress(step.done))


def _layers(hidden: str | None) -> list[int] | None:
    if hidden and "-" in hidden:
        raise BadParameter(
            "give layer sizes such as 64,64; `sweep` takes a range.", param_hint="--hidden"
        )
    return None if hidden is None else whole_numbers(hidden, "--hidden")


def _error_name(options: "Options") -> str:
    return display.error_name(options.loss_function.error_name)


def _connected(scheduler: str | None) -> AbstractContextManager[Any]:
    if scheduler is None:
        return nullcontext()
    require("distributed", "dask")
    from distributed import Client

    return Client(scheduler)


def _read(
    data: Path, roles: Roles, reading: ReadOptions, as_json: bool, on_cluster: bool = False
) -> "Dataset":
    if on_cluster:
        from talweg.files.cluster import read_on_cluster

        dataset = read_on_cluster(data, roles, reading)
    else:
        from talweg.files.review import read_reviewed

        dataset = read_reviewed(data, roles, reading)
    size = f"{count(len(dataset.y), 'row')} and {count(len(dataset.X.columns), 'input')}:"
    say(size, *display.dataset_lines(dataset), err=as_json)
    return replace(dataset, rows=dataset.rows | {"reviewed": True})


@contextmanager
def _naming_rows(dataset: "Dataset") -> Iterator[None]:
    """Tell of a target that the loss cannot take by its row in the file."""
    from talweg.losses.loss import BadTarget

    try:
        yield
    except BadTarget as bad:
        place = f"{dataset.where([bad.row])}, column {bad.target!r}"
        raise ValueError(f"{place}: the target is {bad.value:g}, but {bad.need}") from None


@contextmanager
def _training(path: Path, dataset: "Dataset") -> Iterator[Callable[[float], None] | None]:
    """Show progress, and on Ctrl-C save the best model so far beside `path`."""
    from talweg.auto.result import Interrupted

    try:
        with _naming_rows(dataset), display.progress_bar("Training") as progress:
            yield progress
    except Interrupted as interruption:
        path = outputs.interrupted_name(path)
        _save(interruption.fit.model, dataset, path)
        say(f"Interrupted. The best model so far is in {path}", err=True)
        raise


def _save(model: "Model", dataset: "Dataset", path: Path) -> None:
    """The model remembers what marks a gap, or later files would have it read as a number."""
    from talweg.model.file import save

    if dataset.options.missing or dataset.options.not_missing:
        model.summary["missing"] = list(dataset.options.missing)
        model.summary["not_missing"] = list(dataset.options.not_missing)
    style: Summary = {"file": dataset.style} if dataset.style else {}
    save(replace(model, summary=model.summary | style), path)


def _conclude(model: "Model", dataset: "Dataset", path: Path | None, as_json: bool) -> None:
    if path is not None:
        _save(model, dataset, path)
    summary = model.summary
    lines = ["", summary["explanation"], f"Why training stopped: {summary['stop']}", ""]
    if wild := summary.get("wild_rows"):
        lines.append(f"Left out, as the target looks like a slip: {dataset.where(wild)}.")
    if together := summary.get("rows_together"):
        lines.append(f"{together:,} rows are copies or near-copies, and were held out together.")
    if errors := summary["held_out"]:
        lines.append(f"Held-out error on {count(errors['rows'], 'row')}:")
        lines += display.error_lines(errors, model.schema.targets)
    else:
        lines.append("No rows were held out, so the error on new rows is unknown.")
    say(*lines, *(["", f"Saved {path}"] if path else []), err=as_json)


def _document(dataset: "Dataset", path: Path | None) -> dict[str, Any]:
    columns = list(map(asdict, dataset.columns))
    return {"model": path and str(path), "columns": columns, "notes": dataset.notes}
