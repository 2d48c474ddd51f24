"""SIMD vectors and raw pointers for Numba.

A `Vec` holds one value for each of `LANES` rows, so formulas read as scalar code, always
vectorize, and give a row the same result in any batch. A number beside a `Vec` takes its
precision. LLVM maps the vectors to whatever registers the machine has.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.registry import cpu_target
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

_FEATURES = cpu_target.target_context.codegen().magic_tuple()[2].split(",")
REGISTER_BYTES = 64 if "+avx512f" in _FEATURES else 32 if "+avx" in _FEATURES else 16
LANES = REGISTER_BYTES // 4

Vec = Any  # in annotations of compiled code
Pointer = Any
INT32 = ir.IntType(32)


class VecType(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"TalwegVec({dtype})")


class PointerType(types.CPointer):  # type: ignore[name-defined]
    """A pointer that `+` advances by elements."""

    def __init__(self, dtype: Any) -> None:
        super().__init__(dtype)
        self.name = f"TalwegPointer({dtype})"


@register_model(VecType)
class _VecModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: VecType) -> None:
        element = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, LANES))


register_model(PointerType)(models.PointerModel)


def splat(builder: Any, scalar: Any, lanes: int) -> Any:
    empty = ir.Constant(ir.VectorType(scalar.type, lanes), ir.Undefined)
    return shuffle(builder, builder.insert_element(empty, scalar, INT32(0)), empty, [0] * lanes)


def shuffle(builder: Any, first: Any, second: Any, lanes: Any) -> Any:
    mask = ir.Constant(ir.VectorType(INT32, len(lanes)), list(lanes))
    return builder.shuffle_vector(first, second, mask)


def load_vector(builder: Any, address: Any, vector_type: Any) -> Any:
    return builder.load(builder.bitcast(address, vector_type.as_pointer()), align=1)


def store_vector(builder: Any, address: Any, vector: Any) -> None:
    builder.store(vector, builder.bitcast(address, vector.type.as_pointer()), align=1)


def call_llvm(builder: Any, name: str, *vectors: Any) -> Any:
    kind = vectors[0].type
    signature = ir.FunctionType(kind, [kind] * len(vectors))
    full_name = f"llvm.{name}.v{kind.count}{kind.element.intrinsic_name}"
    return builder.call(
        cgutils.get_or_insert_function(builder.module, signature, full_name), vectors
    )


def convert(builder: Any, vector: Any, element: Any) -> Any:
    if vector.type.element == element:
        return vector
    cast = builder.fpext if element == ir.DoubleType() else builder.fptrunc
    return cast(vector, ir.VectorType(element, vector.type.count))


def _as_vector(context: Any, builder: Any, value: Any, kind: Any, dtype: Any) -> Any:
    if isinstance(kind, VecType):
        return convert(builder, value, context.get_value_type(dtype))
    return splat(builder, context.cast(builder, value, kind, dtype), LANES)


def _first_vec(*kinds: Any) -> Any:
    return next((kind for kind in kinds if isinstance(kind, VecType)), None)


def _lanewise(function: Any, arity: int, emit: Callable[..., Any], compares: bool = False) -> None:
    """Define `function` for vectors, alone or beside numbers."""

    def result(*kinds: Any) -> Any:
        vector = _first_vec(*kinds)
        return vector and (VecType(types.boolean) if compares else vector)

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        dtype = _first_vec(*signature.args).dtype
        pairs = zip(args, signature.args, strict=True)
        return emit(builder, *(_as_vector(context, builder, *pair, dtype) for pair in pairs))

    if arity == 1:
        type_callable(function)(lambda _: lambda a: result(a))
        lower_builtin(function, VecType)(lower)
    else:
        type_callable(function)(lambda _: lambda a, b: result(a, b))
        for operands in (VecType, VecType), (VecType, types.Number), (types.Number, VecType):
            lower_builtin(function, *operands)(lower)


def _arithmetic(instruction: str) -> Callable[..., Any]:
    return lambda builder, a, b: getattr(builder, instruction)(a, b, flags=["contract"])


def _comparison(symbol: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.fcmp_ordered(symbol, a, b)


def _bound(symbol: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(symbol, b, a), b, a)


def sqrt(x: Vec) -> Vec: ...


def rint(x: Vec) -> Vec: ...


def at_least(x: Vec, bound: Any) -> Vec:
    """The larger of the two; a NaN in `x` stays."""


def at_most(x: Vec, bound: Any) -> Vec:
    """The smaller of the two; a NaN in `x` stays."""


for _name, _instruction in ("add", "fadd"), ("sub", "fsub"), ("mul", "fmul"), ("truediv", "fdiv"):
    _lanewise(getattr(operator, _name), 2, _arithmetic(_instruction))
    _lanewise(getattr(operator, f"i{_name}"), 2, _arithmetic(_instruction))
for _name, _symbol in ("lt", "<"), ("gt", ">"), ("eq", "=="):
    _lanewise(getattr(operator, _name), 2, _comparison(_symbol), compares=True)
_lanewise(at_least, 2, _bound(">"))
_lanewise(at_most, 2, _bound("<"))
_lanewise(operator.neg, 1, lambda builder, x: builder.fneg(x))
_lanewise(abs, 1, lambda builder, x: call_llvm(builder, "fabs", x))
_lanewise(sqrt, 1, lambda builder, x: call_llvm(builder, "sqrt", x))
_lanewise(rint, 1, lambda builder, x: call_llvm(builder, "rint", x))


def _type_advance(_: Any) -> Callable[..., Any]:
    return lambda start, offset: start if isinstance(start, PointerType) else None


for _add in operator.add, operator.iadd:
    type_callable(_add)(_type_advance)
    lower_builtin(_add, PointerType, types.Integer)(
        lambda _, builder, __, args: builder.gep(args[0], args[1:])
    )


@intrinsic(prefer_literal=False)
def flag(_: Any, value: Any) -> Any:
    """A plain boolean. Numba would compile a function again for each literal that it is given."""
    return types.boolean(types.boolean), lambda context, builder, _, args: args[0]


@intrinsic
def pointer(_: Any, array: Any) -> Any:
    """The first element of a C-ordered array. It does not keep the array alive."""

    def lower(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return context.make_array(array)(context, builder, args[0]).data

    return PointerType(array.dtype)(array), lower


def aligned_zeros(size: int, dtype: Any) -> Any:
    """An array that starts a cache line. Its copies may not, which only makes them slower."""
    zeros = np.zeros(size + 64, dtype)
    return zeros[-zeros.ctypes.data % 64 // zeros.itemsize :][:size]


@intrinsic
def aligned(_: Any, start: Any, like: Any) -> Any:
    """The first start of a cache line at or after `start`, as a pointer of the type of `like`."""

    def lower(context: Any, builder: Any, _: Any, args: Any) -> Any:
        address = builder.ptrtoint(args[0], cgutils.intp_t)
        gap = builder.and_(builder.neg(address), cgutils.intp_t(63))
        moved = builder.gep(builder.bitcast(args[0], cgutils.voidptr_t), [gap])
        return builder.bitcast(moved, context.get_value_type(like))

    return like(start, like), lower


@intrinsic
def load(_: Any, source: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return load_vector(builder, args[0], context.get_value_type(signature.return_type))

    return VecType(source.dtype)(source), lower


@intrinsic
def store(_: Any, target: Any, value: Any) -> Any:
    """Write a vector, or a number to every lane, in the precision of `target`."""

    def lower(context: Any, builder: Any, _: Any, args: Any) -> Any:
        store_vector(builder, args[0], _as_vector(context, builder, args[1], value, target.dtype))

    return types.none(target, value), lower


@intrinsic
def gather(_: Any, source: Any, stride: Any, index: Any) -> Any:
    """The vector of `source[index[lane] * stride]`."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        # Plain loads: the gather instruction is slower on most processors.
        vector = ir.Constant(context.get_value_type(signature.return_type), ir.Undefined)
        for lane in map(INT32, range(LANES)):
            offset = builder.mul(builder.load(builder.gep(args[2], [lane])), args[1])
            vector = builder.insert_element(
                vector, builder.load(builder.gep(args[0], [offset])), lane
            )
        return vector

    return VecType(source.dtype)(source, types.intp, index), lower


@intrinsic
def prefetch(_: Any, source: Any) -> Any:
    """Ask for a line of memory, without waiting for it."""

    def lower(context: Any, builder: Any, _: Any, args: Any) -> Any:
        signature = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, INT32, INT32, INT32])
        function = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
        for_reading, into_second_level, data = map(INT32, (0, 2, 1))
        address = builder.bitcast(args[0], cgutils.voidptr_t)
        builder.call(function, [address, for_reading, into_second_level, data])

    return types.none(source), lower


@intrinsic
def vec(_: Any, value: Any, like: Any) -> Any:
    """A number or a vector as a vector in the precision of `like`, a vector or a pointer."""

    def lower(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return _as_vector(context, builder, args[0], value, like.dtype)

    return VecType(like.dtype)(value, like), lower


@intrinsic
def where(_: Any, mask: Any, chosen: Any, other: Any) -> Any:
    """Choose lane by lane. At least one of the two choices must be a vector."""
    result = _first_vec(chosen, other)

    def lower(context: Any, builder: Any, _: Any, args: Any) -> Any:
        pairs = zip(args[1:], (chosen, other), strict=True)
        return builder.select(
            args[0], *(_as_vector(context, builder, *p, result.dtype) for p in pairs)
        )

    return result(mask, chosen, other), lower


def sum_each(builder: Any, vectors: list[Any]) -> list[Any]:
    """Sum each of 2ᵏ vectors over its lanes. The results lie end to end in the vectors returned."""
    for _ in range(vectors[0].type.count.bit_length() - 1):
        alone = len(vectors) == 1
        lanes = range(vectors[0].type.count * (1 if alone else 2))
        pairs = [vectors * 2] if alone else zip(vectors[::2], vectors[1::2], strict=True)
        vectors = [
            builder.fadd(shuffle(builder, a, b, lanes[::2]), shuffle(builder, a, b, lanes[1::2]))
            for a, b in pairs
        ]
    return vectors


@intrinsic
def total(_: Any, vector: Any) -> Any:
    """The sum over the lanes, in float64."""

    def lower(context: Any, builder: Any, _: Any, args: Any) -> Any:
        (summed,) = sum_each(builder, [convert(builder, args[0], ir.DoubleType())])
        return builder.extract_element(summed, INT32(0))

    return types.float64(vector), lower
