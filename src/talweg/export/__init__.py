"""A model as one standalone file: ONNX, C, Python or a workbook."""

import os
from pathlib import Path

from talweg.atomic import replacing
from talweg.extras import require
from talweg.model.model import Model


def export(model: Model, path: str | os.PathLike[str], prefix: str = "talweg") -> None:
    """Write the format that the suffix of `path` names. `prefix` starts the names in C."""
    match Path(path).suffix.lower():
        case ".onnx":
            require("onnx", "onnx")
            from talweg.export.to_onnx import to_onnx

            content = to_onnx(model)
        case ".c":
            from talweg.export.to_c import to_c

            content = to_c(model, prefix).encode()
        case ".py":
            from talweg.export.to_python import to_python

            content = to_python(model).encode()
        case ".xlsx":
            from talweg.export.to_xlsx import to_xlsx

            content = to_xlsx(model)
        case _:
            raise ValueError(
                f"Cannot export to {os.fspath(path)!r}: end it in .onnx, .c, .py or .xlsx."
            )
    with replacing(path) as stream:
        stream.write(content)
