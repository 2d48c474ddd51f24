"""A formula of a model's targets, as typed on the command line. It is never run as Python."""

import ast
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from talweg.design.arguments import find_name

_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
_OF_ONE = {"abs": abs, "sqrt": np.sqrt, "exp": np.exp, "log": np.log}
_OF_SEVERAL = {"min": min, "max": max}


def read_formula(text: str, names: list[str]) -> Callable[[Any], float]:
    """A function of one row's predictions. A name that is not one word stands in quotes."""
    try:
        tree = ast.parse(text.strip(), mode="eval")
    except (SyntaxError, RecursionError):
        find_name(text, names, "target")
        raise
    term = _read(tree.body, names)

    def formula(predicted: Any) -> float:
        with np.errstate(all="ignore"):
            return term(np.asarray(predicted))

    return formula


def _read(node: ast.expr, names: list[str]) -> Callable[[Any], Any]:
    match node:
        case ast.Name(id=name) | ast.Constant(value=str(name)):
            return operator.itemgetter(find_name(name, names, "target"))
        case ast.Constant(value=int(number) | float(number)):
            value = np.float64(number)
            return lambda _: value
        case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
            function, parts = _OPERATORS[type(op)], [left, right]
        case ast.UnaryOp(op, operand) if type(op) in _OPERATORS:
            function, parts = _OPERATORS[type(op)], [operand]
        case ast.Call(ast.Name(id=name), [operand], []) if name in _OF_ONE:
            function, parts = _OF_ONE[name], [operand]  # type: ignore[assignment]
        case ast.Call(ast.Name(id=name), [_, _, *_] as parts, []) if name in _OF_SEVERAL:
            function = _OF_SEVERAL[name]
        case _:
            known = ", ".join(_OF_ONE | _OF_SEVERAL)
            raise ValueError(
                f"{ast.unparse(node)!r} cannot be part of a formula, which has targets, numbers, "
                f"+ - * / ** and {known}"
            )
    terms = [_read(part, names) for part in parts]
    return lambda predicted: function(*(term(predicted) for term in terms))
