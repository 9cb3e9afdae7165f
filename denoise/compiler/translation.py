"""Changes to how Taichi turns Python into its IR: faster, and with bundles of arguments."""

import ast
import functools
import gc
import textwrap
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from types import SimpleNamespace
from typing import Any

import taichi as ti
from taichi.lang import impl, kernel_arguments, kernel_impl, ops
from taichi.lang._ndarray import Ndarray
from taichi.lang.any_array import AnyArray
from taichi.lang.ast.ast_transformer import ASTTransformer
from taichi.lang.ast.ast_transformer_utils import ASTTransformerContext, Builder
from taichi.lang.expr import Expr

_UNWRAPPED = SimpleNamespace(fill=lambda line, **_: line.rstrip(), dedent=textwrap.dedent)
_source_lines = functools.cache(kernel_impl.getsourcelines)
_source_file = functools.cache(kernel_impl.getsourcefile)


def is_bundle(annotation: Any) -> bool:
    return isinstance(annotation, type) and issubclass(annotation, tuple)


def fields_of(bundle: Any) -> dict[str, Any]:
    return dict(bundle.__annotations__)


class Bundle:
    """Stands for a named tuple while a kernel is translated. It keeps none of its arrays alive."""

    def __init__(self, values: Any) -> None:
        self._type = type(values)
        self._static = {
            k: getattr(values, k) for k, a in fields_of(values).items() if isinstance(a, ti.template)
        }
        self._elements = {k: v.element_type for k, v in values._asdict().items() if isinstance(v, Ndarray)}

    def declare(self) -> Any:
        return self._type(
            *(self._declare(name, annotation) for name, annotation in fields_of(self._type).items())
        )

    def _declare(self, name: str, annotation: Any) -> Any:
        if name in self._static:
            return self._static[name]
        if not isinstance(annotation, ti.types.ndarray):
            return kernel_arguments.decl_scalar_arg(annotation, name, 0)
        element = self._elements[name]
        return kernel_arguments.decl_ndarray_arg(element, annotation.ndim, name, False, annotation.boundary)


def declared_bundles() -> AbstractContextManager[None]:
    """Makes the fields of a bundle parameters of the kernel, at the moment that Taichi binds its name."""
    create = ASTTransformerContext.create_variable

    def create_variable(context: Any, name: str, value: Any) -> None:
        create(context, name, value.declare() if isinstance(value, Bundle) else value)

    return replaced(ASTTransformerContext, create_variable=create_variable)


def _subscript(value: Any, index: Any) -> Any:
    return impl.subscript(None, value, *(index if isinstance(index, tuple) else (index,)))


# What lets an `inline` function index. Saying that neither is iterable keeps Python from trying to count.
Expr.__getitem__ = AnyArray.__getitem__ = _subscript
Expr.__setitem__ = AnyArray.__setitem__ = lambda array, index, value: array[index]._assign(value)
Expr.__iter__ = AnyArray.__iter__ = None


@contextmanager
def replaced(owner: Any, **attributes: Any) -> Iterator[None]:
    originals = {name: getattr(owner, name) for name in attributes}
    try:
        for name, value in attributes.items():
            setattr(owner, name, value)
        yield
    finally:
        for name, value in originals.items():
            setattr(owner, name, value)


def free_function() -> AbstractContextManager[None]:
    """Spares Taichi reading the caller's source to see whether it is in a class."""
    return replaced(kernel_impl, _inside_class=lambda level_of_class_stackframe: False)


@contextmanager
def _uncollected() -> Iterator[None]:
    """Translation makes millions of short-lived objects, and each collection would scan all the rest."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


@contextmanager
def quick_translation() -> Iterator[None]:
    """Taichi formats a source excerpt and a stack trace for every expression, in case of an error."""

    def position(context: Any, node: Any) -> str:
        return f'File "{context.file}", line {node.lineno + context.lineno_offset}\n'

    def build(builder: Any, context: Any, node: Any, guarded: Any = Builder.__call__) -> Any:
        """An error is placed by its statement, so the expressions within need no guard of their own."""
        method = isinstance(node, ast.expr) and getattr(builder, f"build_{type(node).__name__}", None)
        return method(context, node) if method else guarded(builder, context, node)

    with (
        replaced(ASTTransformerContext, get_pos_info=position),
        _uncollected(),
        replaced(ops, stack_info=lambda: ""),
        replaced(Builder, __call__=build),
        replaced(kernel_impl, textwrap=_UNWRAPPED),
        replaced(
            ASTTransformer, warn_if_is_external_func=lambda *_: None
        ),  # one-line macros are plain Python
        replaced(kernel_impl, getsourcelines=_source_lines, getsourcefile=_source_file),
    ):
        yield
