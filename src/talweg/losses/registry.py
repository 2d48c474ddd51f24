"""The table of losses. A new loss is one file and one row here. A task's first is its default."""

from typing import Any

from talweg.losses.deviance import Gamma, Poisson
from talweg.losses.huber import Huber
from talweg.losses.log_loss import LogLoss
from talweg.losses.loss import Loss
from talweg.losses.quantile import AbsoluteError, Quantile
from talweg.losses.squared_error import SquaredError
from talweg.optimize.method import check_choice

LOSSES: dict[str, type[Loss]] = {
    "squared_error": SquaredError,
    "huber": Huber,
    "absolute_error": AbsoluteError,
    "quantile": Quantile,
    "poisson": Poisson,
    "gamma": Gamma,
    "log_loss": LogLoss,
}


def resolve_loss(task: str, name: str | None, **settings: Any) -> Loss:
    """A setting that is None is left at its default."""
    names = [each for each, loss in LOSSES.items() if loss.task == task]
    name = names[0] if name is None else name
    check_choice("loss", name, names)
    given = {key: value for key, value in settings.items() if value is not None}
    for key in given.keys() - LOSSES[name].__dataclass_fields__:
        raise ValueError(f"{key}={given[key]!r} has no meaning for loss={name!r}.")
    return LOSSES[name](**given)
