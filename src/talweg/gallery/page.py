"""Writing the gallery: a picture for each figure, and one page with their captions and code."""

import ast
import base64
import inspect
import os
import textwrap
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from talweg.atomic import replacing
from talweg.gallery import figures
from talweg.plots.canvas import saving
from talweg.report.markup import render

FIGURES = [
    (figures.learning_rates, (12, 3.7)),
    (figures.momentum, (12, 4.6)),
    (figures.line_search, (12, 4.2)),
    (figures.steps_and_cost, (13, 7.6)),
    (figures.stochastic, (13, 4.2)),
    (figures.hidden_units, (11, 7)),
    (figures.growing, (12, 4.5)),
    (figures.fitted_models, (12, 4.8)),
]


class Listing(NamedTuple):
    title: str
    caption: str
    code: str  # which runs after `setup_code`


def write_gallery(
    folder: str | os.PathLike[str], progress: Callable[[float], None] | None = None
) -> list[Path]:
    """Write PNG files and index.html in `folder`, which is made if need be. Returns their paths."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    paths, entries = [], []
    for number, (draw, size) in enumerate(FIGURES, 1):
        paths.append(Path(folder, f"{number}-{draw.__name__.replace('_', '-')}.png"))
        text = listing(draw.__name__, size)
        with saving(paths[-1], size) as figure:
            draw(figure)
            figure.suptitle(text.title, fontweight="bold")
        entries.append((text, base64.b64encode(paths[-1].read_bytes()).decode()))
        if progress is not None:
            progress(number / len(FIGURES))
    paths.append(Path(folder, "index.html"))
    with replacing(paths[-1]) as stream:
        stream.write(render("gallery.html", {"setup": setup_code(), "entries": entries}).encode())
    return paths


def setup_code() -> str:
    """The imports and the functions that the figures share."""
    source = inspect.getsource(figures)
    shared = source[source.index("\nfrom typing ") : source.index("\ndef learning_rates")].strip()
    pyplot = "from matplotlib import pyplot as plt"
    return shared.replace("from matplotlib.figure import Figure", pyplot).replace("\n\n\n", "\n\n")


def listing(name: str, size: tuple[float, float]) -> Listing:
    """A figure's function as a script, so that the page shows the very code that drew it."""
    source = inspect.getsource(getattr(figures, name))
    (function,) = ast.parse(source).body
    assert isinstance(function, ast.FunctionDef)
    title, caption = str(ast.get_docstring(function)).split("\n\n", 1)
    body = textwrap.dedent("\n".join(source.splitlines()[function.body[0].end_lineno :]))
    opening = f'figure = plt.figure(figsize={size}, layout="constrained")'
    return Listing(title, caption, f"{opening}\n{body}\nplt.show()")
