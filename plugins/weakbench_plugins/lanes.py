"""Short vectors for kernels, held in registers. LLVM fits them to any processor.

The loops that it makes by itself spend most of their time starting and ending when they are short, and keep
nothing in registers from one loop to the next. Here a vector's number of lanes is a constant, and arithmetic,
comparisons and `abs` act on all lanes. A number beside a vector is cast to its type and repeated.

Nothing checks bounds: an array must be C-contiguous, and reach to the end of every vector.
"""

import operator
from collections.abc import Callable, Iterable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core.cgutils import get_or_insert_function
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from weakbench_plugins.compiling import njit

type Lanes = Any
FAST = ("contract", "nsz", "nnan")
ANY_ORDER = (*FAST, "reassoc")
# For kernels that allocate nothing. Counting references to their arrays would take a tenth of the time.
BARE = {"fastmath": set(ANY_ORDER), "error_model": "numpy", "nogil": True, "_nrt": False}
# A part of such a kernel, which Python never calls.
inlined = njit(forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True, **BARE)

_instruction = intrinsic(prefer_literal=True)
_INDEX = ir.IntType(32)


class _Vector(types.Type):
    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"{count} lanes of {dtype}")


@register_model(_Vector)
class _InRegisters(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Vector) -> None:
        super().__init__(manager, kind, ir.VectorType(manager[kind.dtype].get_value_type(), kind.count))


def _typed(result: Any, arguments: tuple[Any, ...], build: Callable[..., Any]) -> Any:
    """What numba wants of an intrinsic. `build` gets the context, the builder and the arguments' values."""
    return result(*arguments), lambda context, builder, _, values: build(context, builder, *values)


def _shuffled(builder: Any, first: Any, second: Any, order: Iterable[int]) -> Any:
    places = list(order)
    return builder.shuffle_vector(first, second, ir.VectorType(_INDEX, len(places))(places))


def _joined(builder: Any, first: Any, second: Any) -> Any:
    return _shuffled(builder, first, second, range(2 * first.type.count))


def _spread(context: Any, builder: Any, value: Any, given: Any, wanted: _Vector) -> Any:
    if isinstance(given, _Vector):
        return _shuffled(builder, value, value, (lane % given.count for lane in range(wanted.count)))
    number = context.cast(builder, value, given, wanted.dtype)
    first = builder.insert_element(context.get_value_type(wanted)(ir.Undefined), number, _INDEX(0))
    return _shuffled(builder, first, first, [0] * wanted.count)


def _pair(context: Any, builder: Any, kinds: Any, values: Any) -> list[Any]:
    return [_spread(context, builder, *given, _common(*kinds)) for given in zip(values, kinds, strict=True)]


def _common(*kinds: Any) -> Any:
    vectors = {kind for kind in kinds if isinstance(kind, _Vector)}
    return vectors.pop() if len(vectors) == 1 else None


def _call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    vector = values[-1].type
    signature = ir.FunctionType(result, [value.type for value in values])
    full_name = f"llvm.{name}.v{vector.count}{vector.element.intrinsic_name}"
    function = get_or_insert_function(builder.module, signature, full_name)
    return builder.call(function, values, fastmath=ANY_ORDER)


def _address(context: Any, builder: Any, kind: Any, array: Any, start: Any, vector: Any) -> Any:
    # An empty instruction keeps LLVM from unrolling the loop around it, which slows short loops down.
    builder.asm(ir.FunctionType(ir.VoidType(), []), "", "", [], side_effect=True)
    first = builder.gep(context.make_array(kind)(context, builder, array).data, [start])
    return builder.bitcast(first, context.get_value_type(vector).as_pointer())


@_instruction
def load(_: Any, array: Any, start: Any, count: Any) -> Any:
    """array.flat[start : start + count]"""
    vector = _Vector(array.dtype, count.literal_value)

    def build(context: Any, builder: Any, source: Any, first: Any, _: Any) -> Any:
        return builder.load(_address(context, builder, array, source, first, vector), align=1)

    return _typed(vector, (array, types.intp, count), build)


@_instruction
def store(_: Any, array: Any, start: Any, vector: Any) -> Any:
    """Write a vector of the array's type to array.flat[start:]."""

    def build(context: Any, builder: Any, target: Any, first: Any, value: Any) -> None:
        builder.store(value, _address(context, builder, array, target, first, vector), align=1)

    return _typed(types.void, (array, types.intp, _Vector(array.dtype, vector.count)), build)


@_instruction
def gather(_: Any, array: Any, places: Any, start: Any, count: Any) -> Any:
    """array[places[start : start + count]], by single loads: many processors' own gathers are slower."""
    vector = _Vector(array.dtype, count.literal_value)

    def build(context: Any, builder: Any, source: Any, indices: Any, first: Any, _: Any) -> Any:
        numbers = context.make_array(array)(context, builder, source).data
        indices = builder.gep(context.make_array(places)(context, builder, indices).data, [first])
        found = context.get_value_type(vector)(ir.Undefined)
        for lane in map(_INDEX, range(vector.count)):
            place = context.cast(
                builder, builder.load(builder.gep(indices, [lane])), places.dtype, types.intp
            )
            found = builder.insert_element(found, builder.load(builder.gep(numbers, [place])), lane)
        return found

    return _typed(vector, (array, places, types.intp, count), build)


@_instruction
def repeated(_: Any, given: Any, count: Any) -> Any:
    """A number or a shorter vector, over and over."""
    vector = _Vector(getattr(given, "dtype", given), count.literal_value)
    return _typed(vector, (given, count), lambda c, b, value, _: _spread(c, b, value, given, vector))


@_instruction
def lane_numbers(_: Any, count: Any) -> Any:
    vector = _Vector(types.int32, count.literal_value)
    return _typed(vector, (count,), lambda c, *_: c.get_value_type(vector)(list(range(vector.count))))


@_instruction
def converted(_: Any, vector: Any, dtype: Any) -> Any:
    """As numpy's `astype`, between floats and bytes or from floats to shorter ones."""
    result = _Vector(dtype.dtype, vector.count)
    how = "uitofp" if vector.dtype == types.uint8 else "fptoui" if result.dtype == types.uint8 else "fptrunc"
    return _typed(result, (vector, dtype), lambda c, b, v, _: getattr(b, how)(v, c.get_value_type(result)))


@_instruction
def viewed(_: Any, vector: Any, dtype: Any) -> Any:
    """The same bits, as another type of the same size."""
    result = _Vector(dtype.dtype, vector.count)
    return _typed(result, (vector, dtype), lambda c, b, value, _: b.bitcast(value, c.get_value_type(result)))


@_instruction
def joined(_: Any, first: Any, second: Any) -> Any:
    result = _Vector(first.dtype, 2 * first.count)
    return _typed(result, (first, first), lambda _, b, *halves: _joined(b, *halves))


@_instruction
def zipped(_: Any, vector: Any) -> Any:
    """Lanes from the first half and the second in turn. There must be 32 or more, and a power of two."""

    def build(_: Any, builder: Any, value: Any) -> Any:
        # LLVM makes one instruction of each shuffle of 16 lanes, and many more of a single long one.
        parts = [_shuffled(builder, value, value, range(i, i + 16)) for i in range(0, vector.count, 16)]
        parts = [
            _shuffled(builder, *pair, (start + lane // 2 + lane % 2 * 16 for lane in range(16)))
            for pair in zip(parts, parts[len(parts) // 2 :], strict=False)
            for start in (0, 8)
        ]
        while len(parts) > 1:
            parts = [_joined(builder, *parts[i : i + 2]) for i in range(0, len(parts), 2)]
        return parts[0]

    return _typed(vector, (vector,), build)


@_instruction
def where(_: Any, mask: Any, chosen: Any, other: Any) -> Any:
    def build(context: Any, builder: Any, condition: Any, *values: Any) -> Any:
        return builder.select(condition, *_pair(context, builder, (chosen, other), values))

    return _typed(_common(chosen, other), (mask, chosen, other), build)


@_instruction
def sqrt(_: Any, vector: Any) -> Any:
    return _typed(vector, (vector,), lambda _, builder, value: _call(builder, "sqrt", value.type, value))


@_instruction
def total(_: Any, vector: Any) -> Any:
    def build(_: Any, builder: Any, value: Any) -> Any:
        return _call(builder, "vector.reduce.fadd", value.type.element, value.type.element(-0.0), value)

    return _typed(vector.dtype, (vector,), build)


@_instruction
def maxima(_: Any, vector: Any, count: Any) -> Any:
    """vector.reshape(-1, count).max(axis=0), for powers of two."""
    result = _Vector(vector.dtype, count.literal_value)

    def build(_: Any, builder: Any, value: Any, __: Any) -> Any:
        while (half := value.type.count // 2) >= result.count:
            first, second = (_shuffled(builder, value, value, range(i, i + half)) for i in (0, half))
            value = _call(builder, "maxnum", first.type, first, second)
        return value

    return _typed(result, (vector, count), build)


@_instruction
def largest(_: Any, vector: Any) -> Any:
    return _typed(vector.dtype, (vector,), lambda _, b, v: _call(b, "vector.reduce.fmax", v.type.element, v))


@_instruction
def any_of(_: Any, mask: Any) -> Any:
    bits = ir.IntType(mask.count)
    return _typed(types.boolean, (mask,), lambda _, b, v: b.icmp_unsigned("!=", b.bitcast(v, bits), bits(0)))


@inlined
def maximum(first: Lanes, second: Lanes) -> Lanes:
    return where(first > second, first, second)


@inlined
def minimum(first: Lanes, second: Lanes) -> Lanes:
    return where(first < second, first, second)


@type_callable(abs)
def _type_abs(_: Any) -> Any:
    return lambda vector: _common(vector)


@lower_builtin(abs, _Vector)
def _build_abs(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return _call(builder, "fabs", values[0].type, *values)


def _define(symbol: Any, for_floats: str | None, for_integers: str | None, relation: str = "") -> None:
    """Give an operator its instructions. With a `relation`, it compares."""

    def result(first: Any, second: Any) -> Any:
        vector = _common(first, second)
        return _Vector(types.boolean, vector.count) if vector and relation else vector

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        operands = [relation] * bool(relation) + _pair(context, builder, signature.args, values)
        if isinstance(_common(*signature.args).dtype, types.Float):
            return getattr(builder, str(for_floats))(*operands, flags=FAST)
        return getattr(builder, str(for_integers))(*operands)

    type_callable(symbol)(lambda _: result)
    for kinds in (_Vector, _Vector), (_Vector, types.Number), (types.Number, _Vector):
        lower_builtin(symbol, *kinds)(build)


for _symbol in operator.add, operator.iadd:
    _define(_symbol, "fadd", "add")
for _symbol in operator.sub, operator.isub:
    _define(_symbol, "fsub", "sub")
_define(operator.mul, "fmul", "mul")
_define(operator.truediv, "fdiv", None)
_define(operator.and_, None, "and_")
_define(operator.or_, None, "or_")
for _symbol, _relation in (operator.lt, "<"), (operator.gt, ">"), (operator.eq, "=="):
    _define(_symbol, "fcmp_ordered", "icmp_signed", _relation)
