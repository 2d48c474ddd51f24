"""Arguments and options that several commands share."""

import codecs
import functools
import inspect
import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from typer import Argument, BadParameter, Option

from talweg.files.options import DateOrder, Decimal, ReadOptions, Roles, Task

_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_LONGEST_RANGE = 1_000_000


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Turn each parameter annotated with a function into that function's own options."""
    groups, parameters = {}, list[inspect.Parameter]()
    for parameter in inspect.signature(command).parameters.values():
        build = get_args(parameter.annotation)[-1]
        if inspect.isfunction(build):
            members = inspect.signature(build).parameters
            groups[parameter.name] = build, members
            parameters += members.values()
        else:
            parameters.append(parameter)

    @functools.wraps(command)
    def run(**values: Any) -> None:
        for name, (build, members) in groups.items():
            values[name] = build(**{member: values.pop(member) for member in members})
        command(**values)

    flat = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in parameters]
    run.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return run


def option(metavar: str, help: str, *names: str, **settings: Any) -> Any:
    return Option(*names, metavar=metavar, help=help, **settings)


def switch(name: str, help: str) -> Any:
    return Option(name, help=help)


def whole_numbers(text: str, name: str) -> list[int]:
    """2,5-7 is 2, 5, 6 and 7."""
    numbers: list[int] = []
    for part in text.split(","):
        match = re.fullmatch(r" *(\d+)(?:-(\d+))? *", part)
        span = match and range(int(match[1]), int(match[2] or match[1]) + 1)
        if not span or span.stop - span.start > _LONGEST_RANGE:
            raise BadParameter(f"{text!r} is not a list such as 2,5-7.", param_hint=name)
        numbers += span
    return numbers


def _reading(
    sheet: Annotated[str | None, option("NAME", "The workbook's sheet, or its number.")] = None,
    encoding: Annotated[str | None, option("NAME", "Unless it is Unicode: cp1252, say.")] = None,
    separator: Annotated[str | None, option("CHAR", "A character, 'tab' or 'space'.")] = None,
    header_row: Annotated[int | None, option("N", "The row with the names.", min=1)] = None,
    no_header: Annotated[bool, switch("--no-header", "The first row is data.")] = False,
    skip_rows: Annotated[list[str] | None, option("N,N-N", "Rows that are not data.")] = None,
    keep_last_row: Annotated[
        bool, switch("--keep-last-row", "The last row is data, not totals.")
    ] = False,
    decimal: Annotated[Decimal | None, option("point|comma", "The decimal mark.")] = None,
    date_order: Annotated[DateOrder | None, option("dmy|mdy", "Day or month first.")] = None,
    missing: Annotated[list[str] | None, option("TEXT", "One more mark for a gap.")] = None,
    not_missing: Annotated[
        list[str] | None, option("TEXT", "A value such as -999 or NA that is data.")
    ] = None,
) -> ReadOptions:
    try:
        "".encode(encoding or "utf-8")
    except LookupError:
        raise BadParameter(f"{encoding!r} is no encoding.", param_hint="--encoding") from None
    separator = separator and _SEPARATORS.get(separator, separator)
    if separator and (len(separator.encode()) != 1 or separator in '"\r\n'):
        raise BadParameter("it must be one ASCII character.", param_hint="--separator")
    return ReadOptions(
        sheet=sheet,
        encoding=None if encoding and codecs.lookup(encoding).name == "utf-8" else encoding,
        separator=separator,
        header_row=0 if no_header else header_row,
        skip_rows={n for text in skip_rows or () for n in whole_numbers(text, "--skip-rows")},
        keep_last_row=keep_last_row,
        decimal=decimal,
        date_order=date_order,
        missing=tuple(missing or ()),
        not_missing=tuple(not_missing or ()),
    )


def _roles(
    target: Annotated[
        list[str] | None,
        option("COLUMN", "What to predict. Several: a,b or 5-204 or 'y*'.", "--target", "-t"),
    ] = None,
    task: Annotated[Task | None, option("TASK", "regression or classification.")] = None,
    ignore: Annotated[list[str] | None, option("COLUMN", "Leave a column out.")] = None,
    use: Annotated[list[str] | None, option("COLUMN", "Keep an identifier as an input.")] = None,
    categorical: Annotated[
        list[str] | None, option("COLUMN", "Read a column's numbers as categories.")
    ] = None,
    weight: Annotated[str | None, option("COLUMN", "How much each row counts.")] = None,
    group: Annotated[str | None, option("COLUMN", "Hold rows out by whole groups.")] = None,
    time: Annotated[str | None, option("COLUMN", "Hold out later rows only.")] = None,
) -> Roles:
    return Roles(
        targets=tuple(target or ()),
        ignore=tuple(ignore or ()),
        categorical=tuple(categorical or ()),
        use=tuple(use or ()),
        weight=weight,
        group=group,
        time=time,
        task=task,
    )


def _training(
    seed: Annotated[int, option("N", "The same seed gives the same model.", min=0)] = 0,
    activation: Annotated[str | None, option("NAME", "Such as tanh or relu.")] = None,
    alpha: Annotated[str | None, option("X", "Weight decay, or 'evidence'.")] = None,
    loss: Annotated[
        str | None,
        option("NAME", "squared_error, absolute_error, quantile, huber, poisson or gamma."),
    ] = None,
    quantile: Annotated[
        float | None, option("SHARE", "The quantile to predict, such as 0.9.")
    ] = None,
    balanced: Annotated[bool, switch("--balanced", "Give every class the same weight.")] = False,
    max_iter: Annotated[int | None, option("N", "The most steps or epochs.", min=1)] = None,
    learning_rate: Annotated[float | None, option("X", "For solvers that have one.")] = None,
    batch_size: Annotated[int | None, option("N", "For mini-batch solvers.", min=1)] = None,
    no_early_stopping: Annotated[bool, switch("--no-early-stopping", "Train to the end.")] = False,
    dtype: Annotated[
        Literal["float32", "float64"], option("TYPE", "float32 or float64.")
    ] = "float32",
    jobs: Annotated[
        int | None, option("N", "Threads; one for each core by default.", min=1)
    ] = None,
) -> dict[str, Any]:
    """Fields of the training options."""
    try:
        decay = alpha if alpha in (None, "evidence") else float(alpha or "")
    except ValueError:
        raise BadParameter("it must be a number or 'evidence'.", param_hint="--alpha") from None
    return {
        "random_state": seed,
        "activation": activation,
        "alpha": decay,
        "loss": loss or ("quantile" if quantile is not None else None),
        "quantile": quantile,
        "class_weight": "balanced" if balanced else None,
        "max_iter": max_iter,
        "learning_rate_init": learning_rate,
        "batch_size": batch_size,
        "early_stopping": False if no_early_stopping else None,
        "dtype": dtype,
        "n_jobs": jobs,
    }


Reading = Annotated[ReadOptions, _reading]
ColumnRoles = Annotated[Roles, _roles]
Training = Annotated[dict[str, Any], _training]
Data = Annotated[
    Path,
    Argument(metavar="DATA", help="Text such as CSV, a workbook, Parquet, Feather or .mat."),
]
ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A file that `talweg fit` wrote.")]
Json = Annotated[bool, switch("--json", "Print the results as JSON, and the rest to stderr.")]
