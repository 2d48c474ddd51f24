"""Finding a compiled update rule by the class of its state.

Passing the rule itself to a kernel would defeat Numba's cache.
"""

from collections.abc import Callable
from typing import Any

from numba.extending import overload

from talweg.compiled.jit import HELPER_OPTIONS, kernel

_RULES: dict[type, Any] = {}


def rule(state_class: type) -> Callable[[Callable[..., None]], Any]:
    """Register `function(state, x, gradient, rate)`, which changes `state` and `x` in place."""
    return lambda function: _RULES.setdefault(state_class, function)


def apply_rule(state: Any, x: Any, gradient: Any, rate: float) -> None:
    """Take one step from compiled code."""


@overload(apply_rule, strict=False, jit_options=HELPER_OPTIONS)
def _find_rule(state: Any, x: Any, gradient: Any, rate: Any) -> Any:
    return _RULES[state.instance_class]


@kernel(writes=("x", "gradient"))
def take_step(state: Any, x: Any, gradient: Any, rate: float) -> None:
    """Take one step from Python."""
    apply_rule(state, x, gradient, rate)
