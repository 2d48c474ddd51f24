"""The contents of older model files in today's format."""

from typing import Any

import numpy as np

from talweg.losses.link import Link

_KINDS = {"logistic": "two_classes", "softmax": "classes"}


def from_version_1(document: dict[str, Any], arrays: dict[str, Any]) -> tuple[Any, Any]:
    """Version 1 had no bounds, one log flag for all targets, and symmetric intervals."""

    def member(entry: dict[str, Any], name: str) -> dict[str, Any]:
        offset, factor = arrays[f"{name}.scaling"]
        link, layout = Link.numbers(offset, factor, bool(entry["log"])), entry["architecture"]
        arrays[f"{name}.scaling"] = np.array([*link.for_kernel[1], link.logs])
        return {
            "hidden": layout["hidden"],
            "activation": layout["activation"],
            "features": [f"{name}.features"],
            "weights": [f"{name}.weights"],
            "link": _KINDS.get(layout["loss"], "numbers"),
            "scaling": f"{name}.scaling",
            "share": entry["share"],
            "is_derived": False,
        }

    spread = None
    if document["noise"]:
        levels, scores = arrays["spread.levels"], arrays["spread.scores"]
        arrays["levels"] = np.append(1 - levels[:0:-1], 1 + levels) / 2
        arrays["scores"] = np.vstack([-scores[:0:-1], scores])
        arrays["floor"] = np.full(scores.shape[1], -np.inf)
        noise = member(document["noise"], "noise")
        spread = {"noise": noise, "arrays": ["levels", "scores", "floor"], "ignorance": None}
    loss = document["members"][0]["architecture"]["loss"]
    return document | {
        "loss": {"name": "log_loss" if loss in _KINDS else loss, "settings": {}},
        "members": [member(entry, f"member.{i}") for i, entry in enumerate(document["members"])],
        "spread": spread,
        "derived": None,
        "smooth": False,
    }, arrays
