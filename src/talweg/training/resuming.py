"""What a warm start and `partial_fit` share: going on with the networks of a fitted model."""

from dataclasses import replace

import numpy as np

from talweg.auto.result import Fit
from talweg.data.examples import Examples
from talweg.model.member import Member
from talweg.model.model import Model
from talweg.model.summary import Summary


def released(member: Member, examples: Examples) -> Member:
    """The member without the bounds on its predictions that the new targets do not respect."""
    link, targets = member.link, examples.targets
    if link.kind != "numbers":
        return member
    if np.isinf([link.low, link.high]).all():
        return member
    is_below = ~link.logs & (targets.low < link.low)
    is_above = targets.high > link.finish(link.high[None].copy())[0]
    if not (is_below.any() or is_above.any()):
        return member
    free = link.numbers(link.offset, link.factor, link.logs)
    low, high = np.where(is_below, free.low, link.low), np.where(is_above, free.high, link.high)
    return replace(member, link=replace(link, low=low, high=high))


def inheriting(fit: Fit, earlier: Model) -> Fit:
    """The fit with the earlier model's designs, and with its error bars unless it has new ones."""
    model, summary = fit.model, earlier.summary
    spread = model.spread
    if spread is None and earlier.spread is not None:
        floor = np.min([member.link.floor for member in model.members], axis=0)
        spread = replace(earlier.spread, floor=np.minimum(earlier.spread.floor, floor))
    kept = Summary(constant_columns=summary.get("constant_columns", []))
    if len(model.members) > 1:
        kept["candidates"] = summary["candidates"]
    model = replace(model, spread=spread, summary=model.summary | kept, smooth=earlier.smooth)
    return replace(fit, model=model)
