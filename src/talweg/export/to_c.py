"""A model as one C99 file."""

import math
import re
from typing import Any

import jinja2
import numpy as np

from talweg.data.columns import UNSEEN
from talweg.export.committee import (
    UNBOUNDED,
    has_one_class,
    output_names,
    precision,
    to_committee,
)
from talweg.model.model import Model
from talweg.network.features import Z_LIMIT

LONGEST_LITERAL = 4095  # C99 promises no longer string.
# All but printable ASCII, and whatever could end a string, or form a trigraph or a comment.
UNSAFE = re.compile(rb'[^ -~]|["\\?]|(?<=/)\*|\*(?=/)')


class CLayout:
    """The tables that the file holds, the functions that it needs, and the sizes of its arrays."""

    def __init__(self, model: Model) -> None:
        self.committee = committee = to_committee(model)
        self.contrasts, self.lookups, self.groups = committee
        self.matrices = committee.matrices
        self.single = precision(model) == np.float32
        self.inputs = [inputs for group in self.groups for inputs in group.inputs]
        self.networks = networks = committee.networks
        self.shapes = {inputs.shape for inputs in self.inputs}
        self.activations = {network.activation for network in networks}
        self.links = {network.link for network in networks}
        # Layers take turns in two arrays, whose lengths are multiples of 8.
        widths = ([len(b) for each in networks for b in each.biases[k::2]] for k in (0, 1))
        self.buffers = [(max(each, default=1) + 7) // 8 * 8 for each in widths]
        self.most_inputs = max(len(network.matrices[0]) for network in networks)
        self.has_heights = any(len(network.heights) for network in networks)
        self.n_derived = committee.n_derived
        self.most_digits = max((len(lookup.columns) for lookup in self.lookups), default=0)
        keys = (
            lookup.strides[0] * (len(model.schema.columns[lookup.columns[0]].levels) + 2)
            for lookup in self.lookups
        )
        self.key_type = "uint32_t" if max(keys, default=0) < 2**32 else "uint64_t"
        scales = np.concatenate([x.scale for x in self.inputs] + [x.scale for x in networks])
        offsets = [each.center for each in self.inputs] + [each.offset for each in networks]
        sizes = np.abs(np.concatenate([scales, 1 / scales[scales != 0], *offsets]))
        self.fits_single = bool(sizes.max() < 1e37)


def to_c(model: Model, prefix: str) -> str:
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", prefix):
        raise ValueError(
            f"The prefix must be a letter followed by letters, digits and _, not {prefix!r}."
        )
    layout = CLayout(model)
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("talweg.export", "."),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {"quoted": _quoted, "string": _string, "numbers": _numbers}
    return environment.get_template("model.c.jinja").render(
        p=prefix,
        P=prefix.upper(),
        model=model,
        outputs=output_names(model),
        one_class=has_one_class(model),
        **vars(layout),
        series=[1 / math.factorial(k) for k in range(13, 0, -1)],
        unbounded=UNBOUNDED,
        z_limit=Z_LIMIT,
        unseen=UNSEEN,
        zip=zip,
        position_of={id(matrix): k for k, matrix in enumerate(layout.matrices)},
        id=id,
        by_bytes=lambda levels: sorted(enumerate(levels), key=lambda pair: _encoded(pair[1])),
    )


def _encoded(text: Any) -> bytes:
    """UTF-8, with NUL in the two-byte form that does not end a C string."""
    return str(text).encode(errors="surrogatepass").replace(b"\0", b"\xc0\x80")


def _quoted(text: Any) -> str:
    """A string literal that is also safe inside a comment."""
    escaped = UNSAFE.sub(lambda match: b"\\%03o" % match[0][0], _encoded(text))
    return f'"{escaped.decode()}"'


def _string(text: Any) -> str:
    if len(data := _encoded(text)) <= LONGEST_LITERAL:
        return _quoted(text)
    return "(const char[]){" + "".join(f"'\\{byte:o}', " for byte in data) + "0}"


def _numbers(values: Any) -> str:
    """Literals that read back exactly, eight to a line."""
    flat = np.ravel(values)
    if not np.isfinite(flat).all():
        raise ValueError("The model holds numbers that are not finite, so it cannot be exported.")
    form = "%.8ef" if flat.dtype == np.float32 else "%r"
    full, rest = divmod(len(flat) - 1, 8)
    lines = [", ".join([form] * 8)] * full + [", ".join([form] * (rest + 1))]
    return ",\n    ".join(lines) % tuple(flat.tolist())
