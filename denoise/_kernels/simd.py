"""Vectors of 16 numbers for kernels, so that no inner loop depends on the auto-vectoriser.

LLVM maps a vector onto whatever the processor has: one AVX-512 register, two of AVX2 or four of NEON.
Offsets count elements from the start of a C-contiguous array of any shape, and are not checked.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core.cgutils import get_or_insert_function
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin, models, register_model, type_callable

from denoise._kernels.buffers import LANES

HALF = 8
SUMS = 8 if binding.get_host_cpu_features().get("avx512f") else 4
"""How many vectors an inner loop may keep as running sums without spilling registers."""
_INT32 = ir.IntType(32)
_LANE_INDICES = ir.VectorType(_INT32, LANES)
_SIGN, _BITS_OF_ONE = -(2**31), 127 << 23


class Vector(types.Type):
    def __init__(self, dtype: types.Type) -> None:
        self.dtype = dtype
        super().__init__(f"Vector({dtype})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(manager.lookup(vector.dtype).get_value_type(), LANES))


def _instruction(result: Callable[..., types.Type]) -> Callable[[Callable[..., Any]], Any]:
    """Turn a function that emits LLVM code into one that kernels call; `result` gives its type."""

    def define(emit: Callable[..., Any]) -> Any:
        def call() -> None:
            raise TypeError(f"{emit.__name__} exists only inside kernels")

        class Template(AbstractTemplate):
            key = call

            def generic(self, arguments: tuple[types.Type, ...], keywords: Any) -> Any:
                if any(isinstance(each, types.Array) and each.layout != "C" for each in arguments):
                    return None  # Its flat offsets would be wrong.
                return result(*arguments)(*map(types.unliteral, arguments))

        def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            operands = [
                context.make_array(kind)(context, builder, value).data
                if isinstance(kind, types.Array)
                else value
                for kind, value in zip(signature.args, values, strict=True)
            ]
            return emit(builder, *operands) or context.get_dummy_value()

        call.__name__, call.__doc__ = emit.__name__, emit.__doc__
        infer_global(call, types.Function(Template))
        lower_builtin(call, types.VarArg(types.Any))(lower)
        return call

    return define


_gives_vector = _instruction(lambda first, *rest: Vector(getattr(first, "dtype", first)))
_gives_number = _instruction(lambda first, *rest: first.dtype)
_gives_integer = _instruction(lambda *arguments: types.int64)
_gives_nothing = _instruction(lambda *arguments: types.none)


def _address(builder: Any, array: Any, offset: Any, lanes: int = LANES) -> Any:
    vector = ir.VectorType(array.type.pointee, lanes)
    return builder.bitcast(builder.gep(array, [offset]), vector.as_pointer())


def _load(builder: Any, array: Any, offset: Any) -> Any:
    return builder.load(_address(builder, array, offset), align=4)


def _store(builder: Any, array: Any, offset: Any, vector: Any) -> None:
    builder.store(vector, _address(builder, array, offset), align=4)


def _shuffle(builder: Any, first: Any, second: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(_INT32, len(lanes))(lanes))


def _splat(builder: Any, number: Any) -> Any:
    vector = builder.insert_element(ir.VectorType(number.type, LANES)(None), number, _INT32(0))
    return _shuffle(builder, vector, vector, [0] * LANES)


def _larger(builder: Any, first: Any, second: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", first, second), first, second)


def _fold(builder: Any, vector: Any, combine: Callable[[Any, Any], Any]) -> Any:
    for distance in (8, 4, 2, 1):
        vector = combine(vector, _shuffle(builder, vector, vector, [i ^ distance for i in range(LANES)]))
    return builder.extract_element(vector, _INT32(0))


def _holds_integers(vector: Any) -> bool:
    return isinstance(vector.type.element, ir.IntType)


def _as_bits(builder: Any, vector: Any) -> Any:
    return builder.bitcast(vector, _LANE_INDICES)


def _bits(builder: Any, flags: Any) -> Any:
    return builder.zext(builder.bitcast(flags, ir.IntType(LANES)), ir.IntType(64))


load = _gives_vector(_load)
store = _gives_nothing(_store)
splat = _gives_vector(_splat)
maximum = _gives_vector(_larger)


@_gives_vector
def load_half(builder: Any, array: Any, offset: Any) -> Any:
    """Eight elements, and zeros behind them. Half as many of these straddle two cache lines."""
    half = builder.load(_address(builder, array, offset, HALF), align=4)
    return _shuffle(builder, half, half.type(None), list(range(LANES)))


@_gives_nothing
def store_half(builder: Any, array: Any, offset: Any, vector: Any) -> None:
    half = _shuffle(builder, vector, vector, list(range(HALF)))
    builder.store(half, _address(builder, array, offset, HALF), align=4)


@_gives_vector
def spread(builder: Any, array: Any, offset: Any) -> Any:
    """One element of an array, in every lane."""
    return _splat(builder, builder.load(builder.gep(array, [offset])))


@_gives_vector
def zero(builder: Any, array: Any) -> Any:
    """Zeros of an array's type."""
    return ir.VectorType(array.type.pointee, LANES)(None)


@_gives_vector
def replace_lanes(builder: Any, vector: Any, other: Any, first: Any, count: Any) -> Any:
    """`vector`, with `count` lanes from `first` on taken from `other`. Either end may lie outside it."""
    first, count = (_splat(builder, builder.trunc(number, _INT32)) for number in (first, count))
    position = builder.sub(_LANE_INDICES(list(range(LANES))), first)
    return builder.select(builder.icmp_unsigned("<", position, count), other, vector)


@_gives_number
def total(builder: Any, vector: Any) -> Any:
    return _fold(builder, vector, builder.add if _holds_integers(vector) else builder.fadd)


@_gives_number
def largest(builder: Any, vector: Any) -> Any:
    return _fold(builder, vector, lambda first, second: _larger(builder, first, second))


@_gives_integer
def below(builder: Any, first: Any, second: Any) -> Any:
    """A bit for each lane, set where first < second."""
    compare = builder.icmp_signed if _holds_integers(first) else builder.fcmp_ordered
    return _bits(builder, compare("<", first, second))


@_gives_vector
def minimum(builder: Any, first: Any, second: Any) -> Any:
    compare = builder.icmp_signed if _holds_integers(first) else builder.fcmp_ordered
    return builder.select(compare("<", first, second), first, second)


@_gives_vector
def square_root(builder: Any, vector: Any) -> Any:
    """Of float32."""
    signature = ir.FunctionType(vector.type, [vector.type])
    return builder.call(get_or_insert_function(builder.module, signature, f"llvm.sqrt.v{LANES}f32"), [vector])


@_gives_vector
def divide(builder: Any, first: Any, second: Any) -> Any:
    return builder.fdiv(first, second)


@_gives_vector
def absolute(builder: Any, vector: Any) -> Any:
    """Of float32."""
    return builder.bitcast(
        builder.and_(_as_bits(builder, vector), _LANE_INDICES([~_SIGN] * LANES)), vector.type
    )


@_gives_vector
def signed_as(builder: Any, magnitudes: Any, signs: Any) -> Any:
    """Float32 numbers of 0 or more, with the signs of others."""
    bits = builder.and_(_as_bits(builder, signs), _LANE_INDICES([_SIGN] * LANES))
    return builder.bitcast(builder.or_(_as_bits(builder, magnitudes), bits), magnitudes.type)


@_gives_vector
def rough_log2(builder: Any, vector: Any) -> Any:
    """Of positive float32: exact at powers of 2 and straight between them, as a number's own bits give it."""
    offset = builder.sub(_as_bits(builder, vector), _LANE_INDICES([_BITS_OF_ONE] * LANES))
    return builder.fmul(builder.sitofp(offset, vector.type), vector.type([2.0**-23] * LANES))


@_gives_vector
def repeated(builder: Any, vector: Any, skipped: Any) -> Any:
    """Each of the first lanes twice, but the very first only once if `skipped` is 1 and not 0."""
    even, odd = (_shuffle(builder, vector, vector, [(i + by) // 2 for i in range(LANES)]) for by in (0, 1))
    return builder.select(builder.trunc(skipped, ir.IntType(1)), odd, even)


@_gives_nothing
def store_four(builder: Any, array: Any, offset: Any, stride: Any, *vectors: Any) -> None:
    """Store vectors `stride` elements apart."""
    for index, vector in enumerate(vectors):
        _store(builder, array, builder.add(offset, builder.mul(stride, stride.type(index))), vector)


@_gives_integer
def bit_count(builder: Any, bits: Any) -> Any:
    return builder.ctpop(bits)


@_gives_integer
def lowest_bit(builder: Any, bits: Any) -> Any:
    return builder.cttz(bits, ir.IntType(1)(0))


@_gives_nothing
def transpose_block(
    builder: Any, target: Any, at: Any, stride: Any, source: Any, start: Any, step: Any
) -> None:
    """Write the 16×16 block at source[start], whose rows are `step` apart, transposed to target[at]."""
    rows = [_load(builder, source, builder.add(start, builder.mul(step, step.type(i)))) for i in range(LANES)]
    interleave = [i // 2 + i % 2 * LANES for i in range(LANES)]
    for _ in range(4):
        rows = [
            _shuffle(builder, rows[i], rows[i + HALF], [lane + side for lane in interleave])
            for i in range(HALF)
            for side in (0, HALF)
        ]
    for i, row in enumerate(rows):
        _store(builder, target, builder.add(at, builder.mul(stride, stride.type(i))), row)


def _define_arithmetic(operation: Callable[..., Any], instruction: str) -> None:
    def type_of(first: types.Type, second: types.Type) -> types.Type | None:
        return first if isinstance(first, Vector) and first == second else None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return getattr(builder, instruction)(*values, flags=["contract"])  # Allows fused multiply-add.

    type_callable(operation)(lambda context: type_of)
    lower_builtin(operation, Vector, Vector)(lower)


for _name in ("add", "sub", "mul"):
    _define_arithmetic(getattr(operator, _name), f"f{_name}")
    _define_arithmetic(getattr(operator, f"i{_name}"), f"f{_name}")
