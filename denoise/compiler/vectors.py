"""Makes Taichi load and store an element of an array in fewer pieces than its components."""

import functools
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import taichi as ti
from taichi._lib import core
from taichi.lang import impl, kernel_arguments, ops
from taichi.lang.any_array import AnyArray
from taichi.lang.expr import Expr
from taichi.lang.matrix import make_matrix

from denoise.compiler.translation import replaced

_ARITHMETIC = {"expr_add", "expr_sub", "expr_mul", "expr_truediv", "expr_min", "expr_max"}
_PAIRS = {(2,): ti.u64, (4,): ti.types.vector(2, ti.u64).tensor_type}  # by the shape of an element


@contextmanager
def wide_vectors(config: Any, eights: bool) -> Iterator[None]:
    """Keeps vectors whole down to LLVM, which then loads and stores them whole.

    In that mode Taichi gets only basic float arithmetic right for vectors, so everything else is
    applied to one component at a time. With `eights` that is too, but all goes whole for vectors of eight.
    """
    binary, convert = ops._binary_operation, ops.cast

    def split(operation: Callable[..., Any]) -> Callable[..., Any]:
        def apply(native: Any, python: Any, *values: Any) -> Any:
            if eights and any(_is_vector(value) and value.get_shape() == (8,) for value in values):
                return operation(native, python, *values)
            return _by_component(functools.partial(operation, native, python), *values)

        return apply

    def wide_binary(native: Any, python: Any, *values: Any) -> Any:
        types = [value.element_type() for value in values if _is_vector(value)]
        alike = types and types[0] == types[-1] and types[0] in (ti.f32, ti.f16)
        if eights or not alike or native.__name__ not in _ARITHMETIC:
            return split(binary)(native, python, *values)
        return binary(native, python, *(v if _is_vector(v) else convert(v, types[0]) for v in values))

    def wide_cast(value: Any, dtype: Any) -> Any:
        return _by_component(lambda part: convert(part, dtype), value)

    with (
        replaced(config, real_matrix_scalarize=False),
        replaced(ti, cast=wide_cast),
        replaced(
            ops,
            cast=wide_cast,
            atomic_sub=lambda target, value: ops.atomic_add(target, -value),
            _unary_operation=split(ops._unary_operation),
            _binary_operation=wide_binary,
            _ternary_operation=split(ops._ternary_operation),
        ),
    ):
        yield


def _by_component(operation: Callable[..., Any], *values: Any) -> Any:
    shape = next((value.get_shape() for value in values if _is_vector(value)), None)
    if shape is None:
        return operation(*values)
    builder = impl.get_runtime().compiling_callable.ast_builder()
    columns = []
    for value in map(impl.expr_init, values):
        parts = [Expr(part) for part in builder.expand_exprs([value.ptr])]
        columns.append(parts if value.is_tensor() else parts * math.prod(shape))
    results = [operation(*parts) for parts in zip(*columns, strict=True)]
    if results[0].element_type() == ti.u1:  # LLVM packs vectors of booleans, but Taichi indexes them by byte
        results = [ops.select(result, 1, 0) for result in results]
    rows = [results[k : k + shape[-1]] for k in range(0, len(results), shape[-1])]
    return make_matrix(results if len(shape) == 1 else rows)


def _is_vector(value: Any) -> bool:
    return isinstance(value, Expr) and value.is_tensor()


@contextmanager
def paired_words() -> Iterator[None]:
    """For Vulkan, where Taichi has no vectors: elements of two or four words go in 64-bit pieces."""
    subscript = impl.subscript

    def declare(element: Any, rank: int, name: str, needs_grad: bool, boundary: Any) -> AnyArray:
        slot = impl.get_runtime().compiling_callable.insert_ndarray_param(element, rank, name, needs_grad)
        array = AnyArray(core.make_external_tensor_expr(element, rank, slot, needs_grad, 0, boundary))
        pairs = _PAIRS.get(tuple(array.element_shape()))
        if pairs and element.element_type() in (ti.u32, ti.f32):
            view = AnyArray(core.make_external_tensor_expr(pairs, rank, slot, needs_grad, 0, boundary))
            array.paired = view, element.element_type()
        return array

    def paired_subscript(builder: Any, value: Any, *indices: Any, **options: Any) -> Any:
        if isinstance(value, AnyArray) and hasattr(value, "paired"):
            view, kind = value.paired
            indices = tuple(impl.expr_init(k) if isinstance(k, Expr) else k for k in indices)
            return _Element(subscript(builder, view, *indices), kind)
        if isinstance(value, _Element) and isinstance(indices[0], int):
            return _Component(value, indices[0])
        return subscript(builder, value, *indices, **options)

    with replaced(kernel_arguments, decl_ndarray_arg=declare), replaced(impl, subscript=paired_subscript):
        yield


class _Element(Expr):  # type: ignore[misc]
    """A vector of `kind` that is read from, and assigned to, one or two 64-bit words."""

    def __init__(self, words: Any, kind: Any) -> None:
        self._pairs, self._kind = [words[0], words[1]] if words.is_tensor() else [words], kind
        halves = [half for pair in self._pairs for half in (pair, pair >> ops.cast(32, ti.u64))]
        self.components = [ops.bit_cast(ops.cast(half, ti.u32), kind) for half in halves]
        super().__init__(make_matrix(self.components).ptr)

    def _assign(self, value: Any) -> None:
        vector = impl.expr_init(ops.cast(value, self._kind))
        for k, pair in enumerate(self._pairs):
            low, high = (ops.cast(ops.bit_cast(vector[2 * k + half], ti.u32), ti.u64) for half in range(2))
            pair._assign(low | high << ops.cast(32, ti.u64))


class _Component(Expr):  # type: ignore[misc]
    def __init__(self, element: _Element, index: int) -> None:
        super().__init__(element.components[index].ptr)
        self._element, self._index = element, index

    def _assign(self, value: Any) -> None:
        vector = impl.expr_init(Expr(self._element.ptr))
        vector[self._index] = value
        self._element._assign(vector)
