"""What the plots share: axes to draw on, labels that stay text, and a figure's file."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from talweg.atomic import replacing


def axes(ax: Any, projection: str | None = None) -> Any:
    """`ax`, or else the axes of a new pyplot figure."""
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.figure(layout="constrained").add_subplot(projection=projection)


def legend(ax: Any, beside: bool = False, **settings: Any) -> None:
    """Put it below or beside the axes, where it covers nothing, if the figure will make room."""
    if ax.figure.figure.get_layout_engine() is not None:
        below = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "borderaxespad": 4.2}
        aside = {"loc": "upper left", "bbox_to_anchor": (1, 1)}
        settings |= (aside if beside else below) | {"frameon": False}
    ax.legend(**{"fontsize": "small"} | settings)


def literal(label: object) -> str:
    """Matplotlib reads $…$ as a formula, and keeps a leading underscore out of the legend."""
    text = str(label).replace("$", r"\$")
    return " " + text if text.startswith("_") else text


@contextmanager
def saving(path: str | os.PathLike[str], size: tuple[float, float] = (7, 4.5)) -> Iterator[Figure]:
    """A figure that is written to `path`, in the format of its suffix, when the block ends."""
    figure = Figure(size, layout="constrained")
    yield figure
    with replacing(path) as stream:
        figure.savefig(stream, format=Path(path).suffix[1:] or "png", dpi=110)
