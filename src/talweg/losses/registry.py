"""The table of losses. A new loss is one file and one row here. A task's first is its default."""

from talweg.losses.huber import Huber
from talweg.losses.log_loss import LogLoss
from talweg.losses.loss import Loss
from talweg.losses.squared_error import SquaredError
from talweg.optimize.method import check_choice

LOSSES: dict[str, type[Loss]] = {
    "squared_error": SquaredError,
    "huber": Huber,
    "log_loss": LogLoss,
}


def resolve_loss(task: str, name: str | None) -> Loss:
    names = [each for each, loss in LOSSES.items() if loss.task == task]
    check_choice("loss", name or names[0], names)
    return LOSSES[name or names[0]]()
