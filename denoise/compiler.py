"""Taichi, imported quietly, and the only module that touches its private API.

Every other module takes `ti`, `func` and `kernel` from here. They differ from Taichi's own in speed:

- A launch skips Taichi's generic argument handling, which costs about 10 µs an array.
- On CUDA, an element of a four-component array is one 16-byte load or store instead of four.
- Translating Python to Taichi's IR, which even a warm kernel cache repeats, is several times faster.
"""

# ruff: noqa: E402

import ast
import functools
import gc
import math
import os
import sys
import textwrap
import warnings
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from types import SimpleNamespace
from typing import Any, TypeAlias, TypeVar, cast

# Read at import and at `ti.init`: no banner, and no version check over the network.
os.environ["ENABLE_TAICHI_HEADER_PRINT"] = "0"
os.environ["TI_SKIP_VERSION_CHECK"] = "ON"

# Without its byte code, importing Taichi warns of its own docstrings.
warnings.filterwarnings("ignore", "invalid escape sequence", module=".*taichi")

import taichi as ti
from taichi._lib import core
from taichi.lang import _ndarray, impl, kernel_arguments, kernel_impl, matrix, ops
from taichi.lang._ndarray import Ndarray
from taichi.lang.any_array import AnyArray
from taichi.lang.ast.ast_transformer import ASTTransformer
from taichi.lang.ast.ast_transformer_utils import ASTTransformerContext, Builder
from taichi.lang.expr import Expr
from taichi.lang.matrix import make_matrix

__all__ = [
    "DeviceArray",
    "Static",
    "Struct",
    "address",
    "allocate",
    "allocated_bytes",
    "evaluated",
    "func",
    "has_warps",
    "inline",
    "kernel",
    "limit_registers",
    "observers",
    "on_cpu",
    "ti",
    "weighted_sum",
]

DeviceArray: TypeAlias = Any  # what `allocate` returns
Static: Any = ti.template()
"""Annotates a parameter that is bound at compile time: a flag, a function, or an array in a `func`."""

WIDE_ARCHES = {ti.cuda}
"""Where vectors are kept whole. It works on the CPU too, but is slower there."""

observers: list[Callable[[str], None]] = []
"""Each is told a kernel's name before it is compiled."""

_Function = TypeVar("_Function", bound=Callable[..., Any])
_ARITHMETIC = {"expr_add", "expr_sub", "expr_mul", "expr_truediv", "expr_min", "expr_max"}
_allocated: weakref.WeakSet[DeviceArray] = weakref.WeakSet()
_UNWRAPPED = SimpleNamespace(fill=lambda line, **_: line.rstrip(), dedent=textwrap.dedent)
_source_lines = functools.cache(kernel_impl.getsourcelines)
_source_file = functools.cache(kernel_impl.getsourcefile)


class Struct:
    """Base of a `ti.dataclass`, for the type checker. Fields that are not given are zero."""

    def __init__(self, *values: Any, **named: Any) -> None: ...


def func(function: _Function) -> _Function:
    """`ti.func`, keeping the signature for the type checker. It takes the bundles that a `kernel` does."""
    function.__annotations__ |= {
        name: Static for name, a in function.__annotations__.items() if _is_bundle(a)
    }
    with _free_function():
        wrapped = ti.func(function)
    if len(wrapped.func.return_type or ()) > 1:
        wrapped.func.return_type = None  # Taichi fails to convert the scalars of a tuple
    return cast(_Function, wrapped)


def inline(function: _Function) -> _Function:
    """A `func` of one expression, for use in a `kernel`. It runs as plain Python, which translates faster."""

    @functools.wraps(function)
    def expanded(*arguments: Any) -> Any:
        computed = [isinstance(value, Expr) and not value.ptr.is_lvalue() for value in arguments]
        values = [impl.expr_init(v) if once else v for v, once in zip(arguments, computed, strict=True)]
        return function(*values)

    return cast(_Function, expanded)


def evaluated(value: Any) -> Any:
    """For plain Python that runs inside a kernel: computes `value` here, once, and not at every use."""
    return impl.expr_init(value)


def weighted_sum(start: float, weights: Sequence[float], values: Sequence[Any]) -> Any:
    """Of `evaluated` floats, with constants that become part of the code. Thousands translate quickly."""
    total, config = core.make_const_expr_fp(ti.f32, start), impl.current_cfg()
    for weight, value in zip(weights, values, strict=True):
        product = core.expr_mul(value.ptr, core.make_const_expr_fp(ti.f32, weight))
        product.type_check(config)
        total = core.expr_add(product, total)
        total.type_check(config)
    return evaluated(Expr(total))


def kernel(function: _Function) -> _Function:
    """`ti.kernel` with a fast launch. Call it with positional arguments.

    Parameters are ndarrays (Taichi's, NumPy's or PyTorch's), `ti.i32`, `ti.u32`, `ti.f32`, float
    vectors (given as any sequence) or `Static` (any hashable value). It returns nothing. Each array
    parameter must be given the same element type and rank at every call. Elements of three components
    are not supported, since CUDA would pad them.

    A parameter may also be a bundle: a `NamedTuple` of such values, whose arrays are Taichi's own. A
    kernel with a bundle takes no host arrays and no other named tuples.
    """
    return cast(_Function, functools.wraps(function)(_Launcher(function, uneven=False)))


def uneven_kernel(function: _Function) -> _Function:
    """A `kernel` whose iterations differ much in cost, so the CPU hands them out a block at a time."""
    return cast(_Function, functools.wraps(function)(_Launcher(function, uneven=True)))


def allocate(dtype: Any, shape: int | tuple[int, ...]) -> DeviceArray:
    """`ti.ndarray`, zeroed, that is freed when it is dropped."""
    with _replaced(_ndarray, get_traceback=str), _replaced(matrix, get_traceback=str):  # a millisecond each
        array = ti.ndarray(dtype, shape)
    array.__class__ = _waiting(cast(Any, type(array)))
    _allocated.add(array)
    return array


def allocated_bytes() -> int:
    """The device memory that arrays from `allocate` now hold."""
    return sum(array.arr.element_size() * array.arr.nelement() for array in _allocated)


def on_cpu() -> bool:
    return bool(impl.current_cfg().arch in (ti.x64, ti.arm64))


def has_warps() -> bool:
    """Whether kernels can use all of `ti.simt.warp`."""
    return bool(impl.current_cfg().arch == ti.cuda and impl.get_cuda_compute_capability() >= 70)


def limit_registers(most: int) -> None:
    """For the loop that follows, on CUDA. Taichi asks for two blocks on each multiprocessor of 65,536."""
    ti.loop_config(block_dim=1024 // most * 32 if impl.current_cfg().arch == ti.cuda else 64)


def address(array: DeviceArray) -> int:
    """Where an array's elements start, on CUDA and the CPU."""
    return int(impl.get_runtime().prog.get_ndarray_data_ptr_as_int(array.arr))


@functools.cache
def _waiting(base: Any) -> type:
    """Taichi never frees an array of vectors, nor, on Vulkan, one whose launches have not finished."""

    def release(array: Any, exiting: Callable[[], bool] = sys.is_finalizing) -> None:
        if not exiting() and (program := impl.get_runtime().prog):
            program.synchronize()
            program.delete_ndarray(array.arr)

    return type(base.__name__, (base,), {"__del__": release})


class _Launcher:
    def __init__(self, function: Callable[..., None], uneven: bool) -> None:
        self._uneven = uneven
        declared = dict(function.__annotations__)
        self._bundles = [name for name, annotation in declared.items() if _is_bundle(annotation)]
        function.__annotations__ |= dict.fromkeys(self._bundles, Static)
        with _free_function():
            self._kernel = ti.kernel(function)._primal
        self._kernel.return_type = ()  # Taichi cannot read `-> None`
        self._annotations = [declared[argument.name] for argument in self._kernel.arguments]
        leaves = [leaf for a in self._annotations for leaf in (_fields(a).values() if _is_bundle(a) else [a])]
        self._static = [k for k, leaf in enumerate(leaves) if isinstance(leaf, ti.template)]
        dynamic = [k for k in range(len(leaves)) if k not in self._static]
        self._setters = [(k, (slot,), _setter(leaves[k])) for slot, k in enumerate(dynamic)]
        # Wide code generation lays vector parameters out differently from the launch context.
        self._wide = all(setter is not _set_vector for _, _, setter in self._setters)
        self._variants: dict[tuple[Any, ...], tuple[Any, Any]] = {}

    def __call__(self, *arguments: Any) -> None:
        program, values = impl.get_runtime().prog, arguments
        if self._bundles:
            values = tuple([leaf for a in arguments for leaf in (a if hasattr(a, "_fields") else (a,))])
        key = tuple([values[k] for k in self._static])
        if key not in self._variants:
            self._variants[key] = self._compile(program, arguments)
        definition, compiled = self._variants[key]
        context = definition.make_launch_context()
        for k, slot, setter in self._setters:
            if not setter(context, slot, values[k]):
                self._kernel.launch_kernel(definition, *arguments)  # host memory: Taichi copies it
                return
        program.launch_kernel(compiled, context)

    def _compile(self, program: Any, arguments: tuple[Any, ...]) -> tuple[Any, Any]:
        for tell in observers:
            tell(self._kernel.func.__name__)
        config = program.config()
        pairs = zip(self._annotations, arguments, strict=True)
        stand_ins = [_Bundle(value) if _is_bundle(annotation) else value for annotation, value in pairs]
        with ExitStack() as stack:
            stack.enter_context(_quick_translation())
            stack.enter_context(_declared_bundles())
            if self._wide and config.arch in WIDE_ARCHES:
                stack.enter_context(_wide_vectors(config))
            if self._uneven:  # otherwise each core gets one long run of the loop
                stack.enter_context(_replaced(config, make_cpu_multithreading_loop=False))
            definition = self._kernel.compiled_kernels[self._kernel.ensure_compiled(*stand_ins)]
            return definition, program.compile_kernel(config, program.get_device_caps(), definition)


def _is_bundle(annotation: Any) -> bool:
    return isinstance(annotation, type) and issubclass(annotation, tuple)


def _fields(bundle: Any) -> dict[str, Any]:
    return dict(bundle.__annotations__)


class _Bundle:
    """Stands for a named tuple while a kernel is translated. It keeps none of its arrays alive."""

    def __init__(self, values: Any) -> None:
        self._type = type(values)
        self._static = {
            k: getattr(values, k) for k, a in _fields(values).items() if isinstance(a, ti.template)
        }
        self._elements = {k: v.element_type for k, v in values._asdict().items() if isinstance(v, Ndarray)}

    def declare(self) -> Any:
        return self._type(
            *(self._declare(name, annotation) for name, annotation in _fields(self._type).items())
        )

    def _declare(self, name: str, annotation: Any) -> Any:
        if name in self._static:
            return self._static[name]
        if not isinstance(annotation, ti.types.ndarray):
            return kernel_arguments.decl_scalar_arg(annotation, name, 0)
        element = self._elements[name]
        return kernel_arguments.decl_ndarray_arg(element, annotation.ndim, name, False, annotation.boundary)


def _declared_bundles() -> AbstractContextManager[None]:
    """Makes the fields of a bundle parameters of the kernel, at the moment that Taichi binds its name."""
    create = ASTTransformerContext.create_variable

    def create_variable(context: Any, name: str, value: Any) -> None:
        create(context, name, value.declare() if isinstance(value, _Bundle) else value)

    return _replaced(ASTTransformerContext, create_variable=create_variable)


def _setter(annotation: Any) -> Callable[[Any, tuple[int], Any], bool]:
    if isinstance(annotation, ti.types.ndarray):
        return _set_array
    if isinstance(annotation, ti.lang.matrix.VectorType):
        return _set_vector
    method = {id(ti.i32): "set_arg_int", id(ti.u32): "set_arg_uint", id(ti.f32): "set_arg_float"}
    name = method[id(annotation)]
    return lambda context, slot, value: getattr(context, name)(slot, value) is None


def _set_array(context: Any, slot: tuple[int], array: Any) -> bool:
    on_device = isinstance(array, Ndarray)
    if on_device:
        context.set_arg_ndarray(slot, array.arr)
    return on_device


def _set_vector(context: Any, slot: tuple[int], values: Any) -> bool:
    for k, value in enumerate(values):
        context.set_struct_arg_float((*slot, k), value)
    return True


def _subscript(value: Any, index: Any) -> Any:
    return impl.subscript(None, value, *(index if isinstance(index, tuple) else (index,)))


# What lets an `inline` function index. Saying that neither is iterable keeps Python from trying to count.
Expr.__getitem__ = AnyArray.__getitem__ = _subscript
AnyArray.__setitem__ = lambda array, index, value: ops.assign(array[index], value)
Expr.__iter__ = AnyArray.__iter__ = None


@contextmanager
def _replaced(owner: Any, **attributes: Any) -> Iterator[None]:
    originals = {name: getattr(owner, name) for name in attributes}
    try:
        for name, value in attributes.items():
            setattr(owner, name, value)
        yield
    finally:
        for name, value in originals.items():
            setattr(owner, name, value)


def _free_function() -> AbstractContextManager[None]:
    """Spares Taichi reading the caller's source to see whether it is in a class."""
    return _replaced(kernel_impl, _inside_class=lambda level_of_class_stackframe: False)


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
def _quick_translation() -> Iterator[None]:
    """Taichi formats a source excerpt and a stack trace for every expression, in case of an error."""

    def position(context: Any, node: Any) -> str:
        return f'File "{context.file}", line {node.lineno + context.lineno_offset}\n'

    def build(builder: Any, context: Any, node: Any, guarded: Any = Builder.__call__) -> Any:
        """An error is placed by its statement, so the expressions within need no guard of their own."""
        method = isinstance(node, ast.expr) and getattr(builder, f"build_{type(node).__name__}", None)
        return method(context, node) if method else guarded(builder, context, node)

    with (
        _replaced(ASTTransformerContext, get_pos_info=position),
        _uncollected(),
        _replaced(ops, stack_info=lambda: ""),
        _replaced(Builder, __call__=build),
        _replaced(kernel_impl, textwrap=_UNWRAPPED),
        _replaced(
            ASTTransformer, warn_if_is_external_func=lambda *_: None
        ),  # one-line macros are plain Python
        _replaced(kernel_impl, getsourcelines=_source_lines, getsourcefile=_source_file),
    ):
        yield


@contextmanager
def _wide_vectors(config: Any) -> Iterator[None]:
    """Keeps vectors whole down to LLVM, which then loads and stores them whole.

    In that mode Taichi gets only basic float arithmetic right for vectors, so everything else is
    applied to one component at a time.
    """
    binary, convert = ops._binary_operation, ops.cast

    def split(operation: Callable[..., Any]) -> Callable[..., Any]:
        return lambda native, python, *values: _by_component(
            functools.partial(operation, native, python), *values
        )

    def wide_binary(native: Any, python: Any, *values: Any) -> Any:
        types = [value.element_type() for value in values if _is_vector(value)]
        alike = types and types[0] == types[-1] and types[0] in (ti.f32, ti.f16)
        if not alike or native.__name__ not in _ARITHMETIC:
            return split(binary)(native, python, *values)
        return binary(native, python, *(v if _is_vector(v) else convert(v, types[0]) for v in values))

    def wide_cast(value: Any, dtype: Any) -> Any:
        return _by_component(lambda part: convert(part, dtype), value)

    with (
        _replaced(config, real_matrix_scalarize=False),
        _replaced(ti, cast=wide_cast),
        _replaced(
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
