"""What the C file takes on a Cortex-M0, the smallest common processor with 32 bits."""

from typing import Any, NamedTuple

import numpy as np

from talweg.export.committee import count_weights, output_names
from talweg.export.standalone import Predictor
from talweg.export.to_c import CLayout
from talweg.model.model import Model
from talweg.network.features import Z_LIMIT

# Bytes in a build that is all floats, one with networks of floats, and one that is all doubles.
# They include software arithmetic and libm, as linked by arm-none-eabi-gcc 12 -Os with newlib-nano.
CODE = {
    "always": (4100, 8950, 7350),
    "division": (750, 1700, 1900),
    "smooth units": (450, 400, 850),
    "square root": (400, 800, 800),
    "logarithm": (1000, 1000, 1300),
    "sine": (5000, 6600, 6100),
    "exponential": (1150, 2300, 1600),
    "softmax": (1200, 3600, 1700),
    "lookups": (400, 500, 500),
}
CALL_FRAMES = 300, 350, 420
LARGE_SINE_FRAME = 450, 450, 750  # libm reduces a large angle in an array of its own
SAMPLED_ROWS = 200


class Size(NamedTuple):
    """Bytes. The flash is an estimate, and the stack an upper bound."""

    flash: int
    stack: int


class Footprint(NamedTuple):
    """`drift` is how far single precision alone moves predictions, as a share of their spread."""

    weights: int
    default: Size
    single: Size
    drift: float


def measure(model: Model) -> Footprint:
    layout = CLayout(model)
    default = _size(model, layout, 1 if layout.single else 2)
    drift = _drift(model, layout) if layout.fits_single else np.inf
    return Footprint(count_weights(model), default, _size(model, layout, 0), drift)


def describe(model: Model, prefix: str) -> list[str]:
    weights, default, single, drift = measure(model)
    sizes = "about {:,} bytes of flash and at most {:,} bytes of stack"
    default_text, single_text = (
        sizes.format(round(s.flash, -2), s.stack) for s in (default, single)
    )
    first = f"{weights:,} weights. As C on a Cortex-M0 it takes {default_text}."
    if drift > 0.1:
        return [first, "Single precision alone is too coarse for this model."]
    of_what = " of their spread" if model.schema.classes is None else ""
    return [
        first,
        f"In single precision alone (-D{prefix.upper()}_SINGLE) it takes {single_text},",
        f"and predictions move by about {drift:.0e}{of_what}.",
    ]


def _size(model: Model, layout: CLayout, build: int) -> Size:
    number, real = (4, 8, 8)[build], (4, 4, 8)[build]
    columns, outputs = model.schema.columns, output_names(model)
    texts = [*outputs, *(text for column in columns for text in (column.name, *column.levels))]
    flash = sum(len(str(text).encode(errors="surrogatepass")) + 5 for text in texts)
    flash += sum((8 + 3 * number) * len(inputs.column) for inputs in layout.inputs)
    flash += 4 * sum(len(column.levels) for column in columns) + 12 * len(layout.contrasts)
    flash += real * sum(matrix.size for matrix in layout.matrices)
    for network in layout.networks:
        flash += real * len(network.heights) + sum(real * len(bias) + 16 for bias in network.biases)
        flash += 24 + number + 5 * number * len(outputs)
    key = 4 if layout.key_type == "uint32_t" else 8
    flash += sum(key * (len(k.keys) + 2) + k.values.nbytes + 24 for k in layout.lookups)

    needs = {
        "always": True,
        "smooth units": layout.activations & {"tanh", "logistic", "silu"},
        "square root": layout.shapes & {"soft", "asinh"},
        "logarithm": "asinh" in layout.shapes,
        "exponential": layout.links & {"exp", "logistic"},
        "softmax": "softmax" in layout.links,
    }
    needs["division"] = sum(map(bool, needs.values())) > 1 or layout.contrasts
    needs |= {"sine": "wave" in layout.shapes or "sine" in layout.activations}
    needs |= {"lookups": layout.lookups}
    flash += sum(sizes[build] for part, sizes in CODE.items() if needs[part])

    reals = layout.most_inputs * (1 + layout.has_heights) + sum(layout.buffers)
    reals += len(outputs) if needs["softmax"] else 0
    numbers = len(outputs) + (len(columns) + layout.n_derived if layout.n_derived else 0)
    frames = CALL_FRAMES[build] + ("sine" in layout.activations) * LARGE_SINE_FRAME[build]
    return Size(flash, real * reals + number * numbers + frames)


def _drift(model: Model, layout: CLayout) -> float:
    """The largest change on random rows of the training range, once all numbers are floats."""
    columns = model.schema.columns
    shares = np.random.default_rng(0).random((SAMPLED_ROWS, len(columns)))
    rows = np.column_stack(
        [
            share * len(c.levels) // 1 if c.levels else c.low * (1 - share) + c.high * share
            for c, share in zip(columns, shares.T, strict=True)
        ]
    )
    plain = [{"name": column.name, "kind": "number"} for column in columns]

    def outputs(dtype: Any) -> Any:
        predictor = Predictor(plain, False, None, _in_precision(layout.committee, dtype), Z_LIMIT)
        return predictor.outputs(np.nan_to_num(rows).astype(dtype)).astype(dtype)

    with np.errstate(all="ignore"):
        exact, rounded = outputs(np.float64), outputs(np.float32)
        std = np.where(np.ptp(exact, axis=0) > 0, exact.std(axis=0), np.inf)
        if model.schema.classes is not None:
            std[:] = 1
        return float(np.nan_to_num((abs(rounded - exact) / std).max(), nan=np.inf, posinf=np.inf))


def _in_precision(value: Any, dtype: Any) -> Any:
    """With dicts for named tuples, as the exported module has them."""
    if hasattr(value, "_asdict"):
        return {key: _in_precision(item, dtype) for key, item in value._asdict().items()}
    if isinstance(value, list):
        return [_in_precision(item, dtype) for item in value]
    is_real = isinstance(value, np.ndarray) and value.dtype.kind == "f"
    return value.astype(dtype, copy=False) if is_real else value
