"""Whether a model beats a linear one, in words for the page and for the terminal."""

from typing import Any, NamedTuple

from talweg.model.summary import FIGURE_NAMES

CLEAR_LEAD, CLEAR_LOSS = 0.97, 1.1  # times the linear model's error
EXACT = 1 - 1e-6  # the R² from which rounding decides which fit is closer
NAMED_TARGETS = 5


class Verdict(NamedTuple):
    sentence: str
    is_ahead: bool  # clearly, and on every target


def against_linear(ours: dict[str, Any], linear: dict[str, Any], error_name: str) -> Verdict:
    """Compare two results of `Loss.measure` by the loss's own figure."""
    name, rival = (
        FIGURE_NAMES[error_name],
        "logistic regression" if "auc" in ours else "a linear fit",
    )

    def is_ahead(own: dict[str, Any], other: dict[str, Any]) -> bool:
        return own[error_name] < CLEAR_LEAD * other[error_name] and (other.get("r2") or 0) < EXACT

    if len(ours.get("targets", ())) > 1:
        pairs = {
            target: (own, linear["targets"][target])
            for target, own in ours["targets"].items()
            if None not in (own[error_name], linear["targets"][target][error_name])
        }
        level = [target for target, pair in pairs.items() if not is_ahead(*pair)]
        ahead = f"{len(pairs) - len(level)} of {len(pairs)} targets"
        sentence = f"The {name} is clearly below that of {rival} for {ahead}."
        if level:
            more = len(level) - NAMED_TARGETS
            listed = ", ".join(level[:NAMED_TARGETS]) + (f" and {more} more" if more > 0 else "")
            sentence += f" A linear model would serve as well for {listed}."
        return Verdict(sentence, not level)
    if ours[error_name] is None or linear[error_name] is None:
        return Verdict(f"The {name} is not finite, so it compares with no linear model.", False)
    if is_ahead(ours, linear):
        lead = percent(1 - ours[error_name] / linear[error_name])
        return Verdict(f"The {name} is {lead} below that of {rival}.", True)
    is_worse = ours[error_name] > CLEAR_LOSS * linear[error_name]
    relation, service = ("above", "better") if is_worse else ("not clearly below", "as well")
    figure = f"{linear[error_name]:.4g}"
    return Verdict(
        f"The {name} is {relation} that of {rival} ({figure}), which would serve {service}.", False
    )


def percent(share: float | None) -> str:
    if share is None:
        return "–"
    return f"{share:.2%}" if 0.99 < share < 1 else f"{share:.1%}"
