"""Exponential, logarithm and sine of vectors, accurate to a few units in the last place."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

from talweg.compiled.jit import inlined
from talweg.compiled.simd import LANES, Vec, at_least, at_most, call_llvm, rint, splat

LN2 = math.log(2)


def _series(coefficient: Callable[[int], float], terms: dict[int, int]) -> Any:
    """A power series with as many terms as the argument's number of bits needs."""

    @intrinsic
    def series(_: Any, x: Any) -> Any:
        def lower(context: Any, builder: Any, _: Any, args: Any) -> Any:
            element = args[0].type.element
            powers = range(terms[x.dtype.bitwidth])
            *rest, result = (splat(builder, element(coefficient(k)), LANES) for k in powers)
            for constant in reversed(rest):
                result = call_llvm(builder, "fmuladd", result, args[0], constant)
            return result

        return x(x), lower

    return series


_expm1_over_x = _series(lambda k: 1 / math.factorial(k + 1), {32: 6, 64: 13})
_atanh_over_x = _series(lambda k: 1 / (2 * k + 1), {32: 5, 64: 11})
_sine_over_x = _series(lambda k: (-1) ** k / math.factorial(2 * k + 1), {32: 9, 64: 14})


def _layout(builder: Any, x: Any) -> tuple[Any, Any, int]:
    """A maker of integer vectors as wide as `x`, the length of its mantissa, its exponent bias."""
    info = np.finfo(x.dtype.name)
    return lambda n: splat(builder, ir.IntType(info.bits)(n), LANES), info.nmant, info.maxexp - 1


@intrinsic
def _power_of_two(_: Any, n: Any) -> Any:
    """2ⁿ for whole n within the exponent's range."""

    def lower(context: Any, builder: Any, _: Any, args: Any) -> Any:
        integers, mantissa, bias = _layout(builder, n)
        # Adding 2^mantissa leaves the biased exponent in the lowest bits.
        shifter = splat(builder, args[0].type.element(2.0**mantissa + bias), LANES)
        bits = builder.bitcast(builder.fadd(args[0], shifter), integers(0).type)
        return builder.bitcast(builder.shl(bits, integers(mantissa)), args[0].type)

    return n(n), lower


@intrinsic
def _exponent(_: Any, x: Any) -> Any:
    """⌊log₂ x⌋ for positive x."""

    def lower(context: Any, builder: Any, _: Any, args: Any) -> Any:
        integers, mantissa, bias = _layout(builder, x)
        biased = builder.lshr(builder.bitcast(args[0], integers(0).type), integers(mantissa))
        return builder.sitofp(builder.sub(biased, integers(bias)), args[0].type)

    return x(x), lower


@inlined
def _reduced(x: Vec) -> tuple[Vec, Vec]:
    """(s, m) with eˣ = s(1 + m). x is held to ±40, so that results never become denormal."""
    x = at_most(at_least(x, -40.0), 40.0)
    n = rint(x * (1 / LN2))
    rest = x - n * LN2
    return _power_of_two(n), rest * _expm1_over_x(rest)


@inlined
def exp(x: Vec) -> Vec:
    scale, excess = _reduced(x)
    return scale * excess + scale


@inlined
def expm1(x: Vec) -> Vec:
    scale, excess = _reduced(x)
    return scale * excess + (scale - 1.0)


@inlined
def log1p(x: Vec) -> Vec:
    """log(1 + x) for x ≥ 0."""
    n = _exponent((1.0 + x) * math.sqrt(2))
    scale = _power_of_two(n)
    ratio = (x + (1.0 - scale)) / (x + (1.0 + scale))
    return n * LN2 + 2.0 * ratio * _atanh_over_x(ratio * ratio)


@inlined
def sine_of_turns(x: Vec) -> Vec:
    """sin 2πx."""
    angle = (x - rint(x)) * math.tau
    return angle * _sine_over_x(angle * angle)
