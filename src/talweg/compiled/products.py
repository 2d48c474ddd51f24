"""Products of small matrices that are already in cache, with a tile of sums held in registers.

BLAS packs its operands first, which costs as much as the product itself at these sizes.
Rows that are read as vectors must be padded to a multiple of `LANES`.
"""

from collections.abc import Callable
from itertools import product
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from talweg.compiled.jit import helper, inlined
from talweg.compiled.simd import (
    LANES,
    REGISTER_BYTES,
    Pointer,
    call_llvm,
    convert,
    load_vector,
    shuffle,
    splat,
    store_vector,
    sum_each,
)

# A tile is 4 by WIDE registers of sums. Only AVX-512 and Arm have the 32 registers for 4 by 4.
WIDE = 2 if REGISTER_BYTES == 32 else 4
TALL = 2 * WIDE  # the rows of a tile of as many sums that is 2 registers wide


def _at(builder: Any, start: Any, *steps: tuple[Any, Any]) -> Any:
    """The address `start + Σ count × stride`."""
    for step in steps:
        count, stride = (cgutils.intp_t(n) if isinstance(n, int) else n for n in step)
        start = builder.gep(start, [builder.mul(count, stride)])
    return start


def _forbid_unrolling(module: Any, back_edge: Any) -> None:
    """A tile fills the machine as it is, so unrolling would only take longer to compile."""
    hint = module.add_metadata([ir.MetaDataString(module, "llvm.loop.unroll.disable")])
    # LLVM wants a node of the loop's own that names itself; llvmlite shares equal nodes.
    loop = module.add_metadata([cgutils.intp_t(len(module.metadata))])
    loop.operands = (loop, hint)
    back_edge.set_metadata("llvm.loop", loop)


def _accumulate(
    builder: Any, register: Any, tile: int, steps: Any, factors: Callable[..., Any]
) -> Any:
    """Emit a loop that sums the `tile` products of the two lists that `factors(step)` gives."""
    sums = [cgutils.alloca_once_value(builder, register(None)) for _ in range(tile)]
    with cgutils.for_range(builder, steps) as loop:
        for slot, (a, b) in zip(sums, product(*factors(loop.index)), strict=True):
            builder.store(call_llvm(builder, "fmuladd", a, b, builder.load(slot)), slot)
        body = builder.block
    _forbid_unrolling(builder.module, body.terminator)
    return [builder.load(slot) for slot in sums]


def _register(context: Any, source: Any) -> Any:
    return ir.VectorType(
        context.get_value_type(source.dtype), 8 * REGISTER_BYTES // source.dtype.bitwidth
    )


@intrinsic
def _lanes(_: Any, source: Any) -> Any:
    return types.intp(source), lambda context, *_: cgutils.intp_t(_register(context, source).count)


def _add_to(context: Any, builder: Any, c: Any, address: Any, vector: Any) -> None:
    vector = convert(builder, vector, context.get_value_type(c.dtype))
    store_vector(builder, address, builder.fadd(load_vector(builder, address, vector.type), vector))


@intrinsic
def transpose(_: Any, target: Any, ld: Any, source: Any, stride: Any, index: Any) -> Any:
    """Turn a square of one register's width. Its rows start at `source + index[i] × stride`.

    Without `index` they are consecutive.
    """

    def lower(context: Any, builder: Any, _: Any, args: Any) -> None:
        register = _register(context, source)
        lanes, half = register.count, register.count // 2
        rows = [
            i if index == types.none else builder.load(_at(builder, args[4], (i, 1)))
            for i in range(lanes)
        ]
        vectors = [
            load_vector(builder, _at(builder, args[2], (i, args[3])), register) for i in rows
        ]
        for _ in range(half.bit_length()):
            vectors = [
                shuffle(builder, a, b, [first + i // 2 + i % 2 * lanes for i in range(lanes)])
                for a, b in zip(vectors[:half], vectors[half:], strict=True)
                for first in (0, half)
            ]
        for i, vector in enumerate(vectors):
            store_vector(builder, _at(builder, args[0], (i, args[1])), vector)

    return types.none(target, types.intp, source, types.intp, index), lower


def _product_tile(rows: int, registers: int, adds: bool = False) -> Any:
    @intrinsic
    def tile(
        _: Any, c: Any, ldc: Any, a: Any, down: Any, across: Any, b: Any, ldb: Any, k: Any
    ) -> Any:
        def lower(context: Any, builder: Any, signature: Any, args: Any) -> None:
            c, ldc, a, down, across, b, ldb, k = args
            register = _register(context, signature.args[2])
            lanes = register.count

            def factors(step: Any) -> Any:
                left = (
                    builder.load(_at(builder, a, (step, across), (i, down))) for i in range(rows)
                )
                right = (_at(builder, b, (step, ldb), (j, lanes)) for j in range(registers))
                return (
                    [splat(builder, value, lanes) for value in left],
                    [load_vector(builder, address, register) for address in right],
                )

            sums = _accumulate(builder, register, rows * registers, k, factors)
            for value, (i, j) in zip(sums, product(range(rows), range(registers)), strict=True):
                address = _at(builder, c, (i, ldc), (j, lanes))
                if adds:
                    _add_to(context, builder, signature.args[0], address, value)
                else:
                    store_vector(builder, address, value)

        size = types.intp
        return types.none(c, size, a, size, size, b, size, size), lower

    return tile


def _dot_tile(rows: int, columns: int) -> Any:
    @intrinsic
    def tile(_: Any, c: Any, ldc: Any, a: Any, b: Any, ld: Any, k: Any) -> Any:
        def lower(context: Any, builder: Any, signature: Any, args: Any) -> None:
            c, ldc, a, b, ld, k = args
            register = _register(context, signature.args[2])
            lanes = register.count

            def factors(step: Any) -> Any:
                return (
                    [
                        load_vector(builder, _at(builder, start, (step, lanes), (i, ld)), register)
                        for i in range(count)
                    ]
                    for start, count in ((a, rows), (b, columns))
                )

            steps = builder.udiv(k, cgutils.intp_t(lanes))
            sums = sum_each(builder, _accumulate(builder, register, rows * columns, steps, factors))
            for i in range(rows):
                which, first = divmod(i * columns, sums[0].type.count)
                pair = sums[which], sums[min(which + 1, len(sums) - 1)]
                row = shuffle(builder, *pair, range(first, first + columns))
                _add_to(context, builder, signature.args[0], _at(builder, c, (i, ldc)), row)

        size = types.intp
        return types.none(c, size, a, b, size, size), lower

    return tile


_product_4_wide, _product_1_wide = _product_tile(4, WIDE), _product_tile(1, WIDE)
_product_4_2, _product_1_2 = _product_tile(4, 2), _product_tile(1, 2)
_product_4_1, _product_1_1 = _product_tile(4, 1), _product_tile(1, 1)
_add_tall_2, _add_tall_1 = _product_tile(TALL, 2, adds=True), _product_tile(TALL, 1, adds=True)
_dot_4_wide, _dot_1_wide = _dot_tile(4, WIDE), _dot_tile(1, WIDE)
_dot_4_1, _dot_1_1 = _dot_tile(4, 1), _dot_tile(1, 1)


@inlined
def padded(n: int) -> int:
    return (n + LANES - 1) & -LANES


@helper
def multiply(
    c: Pointer,
    ldc: int,
    a: Pointer,
    down: int,
    across: int,
    b: Pointer,
    ldb: int,
    m: int,
    n: int,
    k: int,
) -> None:
    """C = AB, for A[i, j] = a[i × down + j × across] of m × k, and B of k × n with padded rows."""
    lanes = _lanes(c)
    j = 0
    while j < n:
        registers = WIDE if n - j >= WIDE * lanes else 2 if n - j >= 2 * lanes else 1
        i = 0
        while i < m:
            tile = (c + (i * ldc + j), ldc, a + i * down, down, across, b + j, ldb, k)
            if m - i >= 4:
                if registers == WIDE:
                    _product_4_wide(*tile)
                elif registers == 2:
                    _product_4_2(*tile)
                else:
                    _product_4_1(*tile)
                i += 4
            else:
                if registers == WIDE:
                    _product_1_wide(*tile)
                elif registers == 2:
                    _product_1_2(*tile)
                else:
                    _product_1_1(*tile)
                i += 1
        j += registers * lanes


@helper
def add_dots(c: Pointer, ldc: int, a: Pointer, b: Pointer, ld: int, m: int, n: int, k: int) -> None:
    """C += ABᵀ, for A of m × k and B of n × k with padded rows. C may be of higher precision."""
    i = 0
    while i < m:
        tall = m - i >= 4
        j = 0
        while j < n:
            tile = (c + (i * ldc + j), ldc, a + i * ld, b + j * ld, ld, k)
            if n - j >= WIDE:
                if tall:
                    _dot_4_wide(*tile)
                else:
                    _dot_1_wide(*tile)
                j += WIDE
            else:
                if tall:
                    _dot_4_1(*tile)
                else:
                    _dot_1_1(*tile)
                j += 1
        i += 4 if tall else 1


@helper
def add_many_dots(
    c: Pointer, a: Pointer, b: Pointer, ld: int, m: int, n: int, k: int, spare: Pointer, lower: bool
) -> None:
    """`add_dots` for a whole C, or at least its `lower` triangle. `spare` takes 2 × LANES × k.

    Summing a dot's lanes costs as much as its products, so strips of B are turned first.
    """
    lanes, j = _lanes(a), 0
    while j < n:
        width = 2 * lanes if n - j >= 2 * lanes else min(lanes, n - j)
        strip, i = b + j * ld, j if lower else 0
        if width >= lanes and m - i >= TALL:
            for row in range(0, width, lanes):
                for at in range(0, k, lanes):
                    transpose(spare + (at * width + row), width, strip + (row * ld + at), ld, None)
            while m - i >= TALL:
                tile = (c + (i * n + j), n, a + i * ld, ld, 1, spare, width, k)
                if width > lanes:
                    _add_tall_2(*tile)
                else:
                    _add_tall_1(*tile)
                i += TALL
        add_dots(c + (i * n + j), n, a + i * ld, strip, ld, m - i, width, k)
        j += width
