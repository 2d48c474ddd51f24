"""How a model was trained and how well it did. All of it is JSON data."""

from typing import Any, NotRequired, TypedDict

# The figures of `Loss.measure` in words, in the order in which they are shown. Accuracy comes late,
# since with a rare class it is high for any model.
FIGURE_NAMES = {
    "pinball": "pinball loss",
    "deviance": "deviance",
    "rmse": "RMSE",
    "mae": "MAE",
    "r2": "R²",
    "auc": "AUC",
    "log_loss": "log-loss",
    "accuracy": "accuracy",
}


class Description(TypedDict):
    """A design in the user's terms."""

    solver: str
    hidden_layer_sizes: list[int]
    activation: str
    encoding: str
    log_target: bool
    alpha: float | str


class Contestant(Description):
    networks: int  # of this design in the model
    share: float
    error: float | None  # on the held-out rows that every design predicted
    error_rows: NotRequired[int]  # how many those are
    error_on_all: NotRequired[float | None]  # on the rows of `held_out`, if it predicted them all


class FileStyle(TypedDict):
    """How the training file was written, so that new runs can be written likewise."""

    columns: list[str]  # all of them, in order
    has_header: bool
    separator: str
    decimal_comma: bool
    encoding: str
    words: dict[str, list[str]]  # for false and true, in each input that has such words
    constants: dict[str, str | None]  # the cell of each column that was left out as constant


class Summary(TypedDict, total=False):
    task: str
    rows: int
    seed: int
    unused_columns: list[str]
    constant_columns: list[str]  # those among them that `partial_fit` uses once they vary
    rows_together: int | None  # copies that were kept in one fold; None if not counted
    wild_rows: list[int]  # left out for their targets, counting from 0
    held_out: dict[str, Any] | None  # from `Loss.measure`
    explanation: str  # what was chosen and why
    candidates: list[Contestant]
    scores: list[float]  # the loss of each restart or fold of the leading design
    stop: str  # why training ended
    n_iter: int  # of the leading network
    history: dict[str, Any]  # its `value` and `validation`, from the start on
    missing: list[str]  # the marks for a gap that the command line was given
    not_missing: list[str]  # and the values that it was told are none
    parameters: Any  # of the estimator
    file: FileStyle
    flat_target: bool  # whether y was given as a vector


def in_words(design: Description) -> str:
    sizes = "×".join(map(str, design["hidden_layer_sizes"]))
    units = f"{sizes} {design['activation']} units" if sizes else "no hidden units"
    target = ", log target" if design["log_target"] else ""
    return f"{design['solver']} on {units} ({design['encoding']} inputs{target})"
