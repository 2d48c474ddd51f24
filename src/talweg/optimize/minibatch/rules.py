"""Finding a compiled update rule by the class of its state.

Passing the rule itself to a kernel would defeat Numba's cache.
"""

from collections.abc import Callable
from typing import Any

from numba.extending import overload

from talweg.compiled.jit import helper, kernel

_RULES: dict[type, Any] = {}


def rule(state_class: type) -> Callable[[Callable[..., None]], Any]:
    """Register `function(state, x, gradient, rate)`, which changes `state` and `x` in place."""
    return lambda function: _RULES.setdefault(state_class, helper(function))


def apply_rule(state: Any, x: Any, gradient: Any, rate: float) -> None:
    """Take one step from compiled code."""


@overload(apply_rule, strict=False)
def _find_rule(state: Any, x: Any, gradient: Any, rate: Any) -> Any:
    update = _RULES[state.instance_class]
    return lambda state, x, gradient, rate: update(state, x, gradient, rate)


@kernel(writes=("x", "gradient"))
def take_step(state: Any, x: Any, gradient: Any, rate: float) -> None:
    """Take one step from Python."""
    apply_rule(state, x, gradient, rate)
