"""A model as a workbook of formulas, with no macros.

A row of the first sheet is a case. The same row of "Steps" has a cell for each feature and unit of
its networks, and those read their numbers from "Weights" and "Levels".
"""

import io
from collections.abc import Sequence
from typing import Any

import numpy as np
import xlsxwriter
from xlsxwriter.utility import xl_col_to_name

from talweg.data.columns import Column
from talweg.export.committee import (
    UNBOUNDED,
    Inputs,
    Lookup,
    Network,
    count_weights,
    has_one_class,
    output_names,
    to_committee,
)
from talweg.model.derived import Contrast
from talweg.model.model import Model
from talweg.network.features import Z_LIMIT

MOST_WEIGHTS = 200_000  # A larger workbook takes many seconds to open.
MOST_COLUMNS, MOST_ROWS, LONGEST_TEXT = 16_384, 1_048_576, 32_767  # These are Excel's limits.
CASES = 5, 100  # at least and at most; in between, as many as FORMULAS allow
FORMULAS = 20_000
FIRST_CASE = 3  # the number of its row
DAY_OF_1970 = 25_569

# In a formula, "@" stands for the number of the case's row. Users' text is never part of one.
SHAPES = {
    "linear": "{held}",
    "soft": "{held}/SQRT(1+{held}^2)",
    "ramp": "MAX(-1,MIN(1,{z}))",
    "level": "IF({z}=0,1,0)",
    "asinh": "ASINH({held})",
    "wave": "SIN(2*PI()*({z}-INT({z})))",
}
FUNCTIONS = {
    "identity": "{z}",
    "tanh": "TANH({z})",
    "logistic": "(1+TANH(({z})/2))/2",  # EXP would overflow.
    "relu": "MAX(0,{z})",
    "silu": "({z})*(1+TANH(({z})/2))/2",
    "sine": "SIN({z})",
}
NUMBER_FORMATS = {"text": "@", "date": "yyyy-mm-dd hh:mm", "time": "[h]:mm:ss"}
TO_NUMBER = {"date": f"{{}}-{DAY_OF_1970}", "time": "{}*86400"}


def to_xlsx(model: Model) -> bytes:
    _check_size(count_weights(model), MOST_WEIGHTS, "weights")
    columns, names = model.schema.columns, output_names(model)
    workbook, committee = _Workbook(), to_committee(model)
    cells = [workbook.read(column, position) for position, column in enumerate(columns)]
    cells += workbook.add_steps(
        "contrast", [_contrast(each, cells) for each in committee.contrasts]
    )
    for lookup in committee.lookups:
        cells += workbook.look_up(lookup, cells)
    totals = ["0"] * len(names)
    for group in committee.groups:
        formulas = [formula for inputs in group.inputs for formula in _features(inputs, cells)]
        features = workbook.add_steps("feature", formulas)
        for network in group.networks:
            terms = zip(totals, workbook.run(network, features), strict=True)
            share = _number(network.share)
            totals = workbook.add_steps(
                "total", [f"{total}+{share}*{term}" for total, term in terms]
            )
    headings = [f"probability of {name}" for name in names]
    headings = headings if model.schema.classes is not None else names
    results = [f"Steps!{cell}" for cell in totals]
    if has_one_class(model):
        chances, labels = "Steps!" + _span(totals), workbook.add_levels(names)
        results.insert(0, f"INDEX({labels},MATCH(MAX({chances}),{chances},0))")
        headings.insert(0, model.schema.targets[0])
    return workbook.finish(columns, headings, results)


class _Workbook:
    def __init__(self) -> None:
        self.file = io.BytesIO()
        self.book = xlsxwriter.Workbook(self.file, {"in_memory": True})
        self.cases, self.steps, self.weights, self.levels = map(
            self.book.add_worksheet, ("Predict", "Steps", "Weights", "Levels")
        )
        self.formulas: list[
            tuple[str, str]
        ] = []  # a heading and a formula for each of Steps' columns
        self.n_weight_rows = self.n_level_columns = 0
        self.written: dict[int, list[str]] = {}  # the ranges of each matrix, by its id
        self.choices: dict[int, str] = {}  # the range of each text column's levels

    def add_steps(self, heading: str, formulas: Sequence[str]) -> list[str]:
        """The cells that hold these formulas, side by side."""
        first = len(self.formulas)
        self.formulas += [(heading, formula) for formula in formulas]
        _check_size(len(self.formulas), MOST_COLUMNS, "features and units")
        return [f"{xl_col_to_name(k)}@" for k in range(first, len(self.formulas))]

    def add_levels(self, values: Sequence[Any]) -> str:
        """The range of a new column of constants."""
        _check_size(len(values), MOST_ROWS, "levels")
        _check_size(self.n_level_columns + 1, MOST_COLUMNS, "columns of levels")
        for row, value in enumerate(values):
            _write(self.levels, row, self.n_level_columns, value)
        letters = xl_col_to_name(self.n_level_columns)
        self.n_level_columns += 1
        return f"Levels!${letters}$1:${letters}${len(values)}"

    def read(self, column: Column, position: int) -> str:
        """The cell with the column's number, or with "" at a gap."""
        typed = f"Predict!{xl_col_to_name(position)}@"
        number = TO_NUMBER.get(column.kind, "{}+0").format(typed)
        if column.levels:
            # MATCH would ignore case, and take * and ? for patterns.
            levels = self.choices[position] = self.add_levels(column.levels)
            number = f"SUMPRODUCT(EXACT({levels},{typed})*ROW({levels}))-1"
        return self.add_steps("input", [f'IF({typed}="","",{number})' if column.used else '""'])[0]

    def look_up(self, lookup: Lookup, cells: list[str]) -> list[str]:
        digits = zip(lookup.columns, lookup.strides, strict=True)
        key = "+".join(f'IF({cells[k]}="",0,{cells[k]}+2)*{stride}' for k, stride in digits)
        keys = self.add_levels(lookup.keys.tolist())
        (row,) = self.add_steps("key", [f"IFERROR(MATCH({key},{keys},0),0)"])
        ranges = map(self.add_levels, lookup.values.T.tolist())
        return self.add_steps("statistic", [f"IF({row}=0,0,INDEX({r},{row}))" for r in ranges])

    def run(self, network: Network, cells: list[str]) -> list[str]:
        """A formula for each of the network's predictions."""
        heights = [self._add_weights(network.heights)] if len(network.heights) else []
        for depth, (matrix, biases) in enumerate(
            zip(network.matrices, network.biases, strict=True), 1
        ):
            is_last = depth == len(network.matrices)
            function = FUNCTIONS["identity" if is_last else network.activation]
            if id(matrix) not in self.written:
                self.written[id(matrix)] = list(map(self._add_weights, matrix.T))
            inputs = ",".join([*heights * (depth == 1), _span(cells)])
            units = [
                function.format(z=f"{_number(bias)}+SUMPRODUCT({weights},{inputs})")
                for bias, weights in zip(biases.tolist(), self.written[id(matrix)], strict=True)
            ]
            cells = self.add_steps("output" if is_last else f"layer {depth}", units)
        if network.link == "softmax":
            odds = self.add_steps("odds", [f"EXP({z}-MAX({_span(cells)}))" for z in cells])
            return [f"{each}/SUM({_span(odds)})" for each in odds]
        terms = []
        for k, cell in enumerate(cells):
            z = f"({_number(network.offset[k])}+{_number(network.scale[k])}*{cell})"
            z = f"MAX({_number(network.low[k])},{z})" if network.low[k] > -UNBOUNDED else z
            z = f"MIN({_number(network.high[k])},{z})" if network.high[k] < UNBOUNDED else z
            z = FUNCTIONS["logistic"].format(z=z) if network.link == "logistic" else z
            terms.append(f"EXP({z})" if network.logs[k] else z)
        return terms

    def _add_weights(self, values: Any) -> str:
        """The range of a new row of Weights."""
        self.weights.write_row(self.n_weight_rows, 0, values.tolist())
        self.n_weight_rows = row = self.n_weight_rows + 1
        return f"Weights!$A${row}:${xl_col_to_name(len(values) - 1)}${row}"

    def finish(self, columns: list[Column], headings: list[Any], results: list[str]) -> bytes:
        _check_size(len(columns) + len(results), MOST_COLUMNS, "inputs and outputs")
        count = int(np.clip(FORMULAS // len(self.formulas), *CASES))
        rows, style = range(FIRST_CASE - 1, FIRST_CASE - 1 + count), self.book.add_format
        bold, note = (
            style({"bold": True, "bottom": 1}),
            style({"italic": True, "font_color": "gray"}),
        )
        for position, heading in enumerate([*(column.name for column in columns), *headings]):
            _write(self.cases, 0, position, heading, bold)
        self.cases.set_column(0, len(columns) + len(results) - 1, 22)
        self.cases.freeze_panes(FIRST_CASE - 1, 0)
        for position, column in enumerate(columns):
            number_format = NUMBER_FORMATS.get(column.kind, "General")
            typed = style({"bg_color": "#FFF9E5", "border": 7, "num_format": number_format})
            _write(self.cases, 1, position, _hint(column), note)
            for row in rows:
                self.cases.write_blank(row, position, None, typed)
            if column.used:
                _write(self.cases, rows[0], position, _example(column), typed)
            if position in self.choices:  # An unknown level is allowed, as in `predict`.
                choice = {
                    "validate": "list",
                    "source": f"={self.choices[position]}",
                    "show_error": False,
                }
                self.cases.data_validation(rows[0], position, rows[-1], position, choice)
        _write(
            self.cases, 1, len(columns), "Type in the shaded cells. An empty one is a gap.", note
        )
        advice = "For more cases, fill the last row down here and on the Steps sheet."
        _write(self.cases, rows[-1] + 1, len(columns) + len(results), advice, note)
        self.steps.write_row(0, 0, [heading for heading, _ in self.formulas], bold)
        is_empty = f"COUNTA(A@:{xl_col_to_name(len(columns) - 1)}@)=0"
        for row in rows:
            for position, (_, formula) in enumerate(self.formulas):
                _write_formula(self.steps, row, position, formula)
            for position, result in enumerate(results, len(columns)):
                _write_formula(self.cases, row, position, f'IF({is_empty},"",{result})')
        self.book.close()
        return self.file.getvalue()


def _contrast(contrast: Contrast, cells: list[str]) -> str:
    a, b = cells[contrast.first], cells[contrast.second]
    value = f'IFERROR(({a}-{b})/(ABS({a})+ABS({b})),"")' if contrast.is_relative else f"{a}-{b}"
    return f'IF(OR({a}="",{b}=""),"",{value})'


def _features(inputs: Inputs, cells: list[str]) -> list[str]:
    formulas = []
    for column, *numbers in zip(
        inputs.column, inputs.center, inputs.scale, inputs.fill, strict=True
    ):
        x, (center, scale, fill) = cells[column], map(_number, numbers)
        z = f'IF({x}="",{fill},({x}-{center})*{scale})'
        formula = f'IF({x}="",1,0)' if inputs.shape == "gap" else SHAPES[inputs.shape]
        formulas.append(formula.format(z=z, held=f"MAX(-{Z_LIMIT:G},MIN({Z_LIMIT:G},{z}))"))
    return formulas


def _hint(column: Column) -> str:
    if not column.used:
        return "ignored"
    if column.kind == "text":
        return "choose from the list"
    low, high = (f"{value:.4g}" for value in (column.low, column.high))
    if column.kind == "date":
        low, high = (str(np.datetime64(int(day // 1), "D")) for day in (column.low, column.high))
    if column.kind == "time":
        low, high = (f"{s // 3600:.0f}:{s // 60 % 60:02.0f}" for s in (column.low, column.high))
    return f"{low} to {high}" + " UTC" * bool(column.zoned)


def _example(column: Column) -> Any:
    middle = column.low / 2 + column.high / 2
    if column.kind == "date":
        return middle // 1 + DAY_OF_1970
    return column.levels[0] if column.levels else middle / (86_400 if column.kind == "time" else 1)


def _span(cells: list[str]) -> str:
    return f"{cells[0]}:{cells[-1]}"


def _number(value: float) -> str:
    return f"({value:.17G})" if value < 0 else f"{value:.17G}"


def _write(sheet: Any, row: int, column: int, value: Any, style: Any = None) -> None:
    """Left to guess, XlsxWriter would make formulas and links of some text."""
    if isinstance(value, str) and len(value) > LONGEST_TEXT:
        raise ValueError(
            f"{value[:20]!r}... is longer than the {LONGEST_TEXT:,} characters of a cell."
        )
    (sheet.write_string if isinstance(value, str) else sheet.write)(row, column, value, style)


def _write_formula(sheet: Any, row: int, column: int, formula: str) -> None:
    # LibreOffice would trust a stored result, and works out an empty one.
    sheet.write_formula(row, column, formula.replace("@", str(row + 1)), None, "")


def _check_size(count: int, most: int, what: str) -> None:
    if count > most:
        raise ValueError(
            f"The model has {count:,} {what}, and a workbook can take {most:,}. Fit a smaller one "
            "with max_weights (--max-weights), such as 2000."
        )
