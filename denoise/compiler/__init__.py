"""Taichi, imported quietly. This package is the only one that touches its private API.

Every other module takes `ti`, `func` and `kernel` from here. They differ from Taichi's own in speed:

- A launch skips Taichi's generic argument handling, which costs about 10 µs an array. On CUDA it goes
  straight to the driver, with the arguments as the kernel's parameter: see `denoise.ptx`.
- An element of a four-component array is one load or store on CUDA, and two on Vulkan, instead of four.
- Translating Python to Taichi's IR, which even a warm kernel cache repeats, is several times faster.
"""

# ruff: noqa: E402

import functools
import os
import sys
import warnings
import weakref
from collections.abc import Callable, Sequence
from typing import Any, cast

# Read at import and at `ti.init`: no banner, and no version check over the network.
os.environ["ENABLE_TAICHI_HEADER_PRINT"] = "0"
os.environ["TI_SKIP_VERSION_CHECK"] = "ON"

# Without its byte code, importing Taichi warns of its own docstrings.
warnings.filterwarnings("ignore", "invalid escape sequence", module=".*taichi")

import taichi as ti
from taichi._lib import core
from taichi.lang import _ndarray, impl, matrix
from taichi.lang.expr import Expr

from denoise import cuda
from denoise.compiler.launcher import Launcher, awaited_launches, observers
from denoise.compiler.translation import free_function, is_bundle, replaced

__all__ = [
    "DeviceArray",
    "Static",
    "Struct",
    "address",
    "allocate",
    "allocated_bytes",
    "awaited_launches",
    "evaluated",
    "func",
    "has_warps",
    "inline",
    "kernel",
    "limit_registers",
    "local_words",
    "observers",
    "on_cpu",
    "resident_threads",
    "ti",
    "uneven_kernel",
    "vector_kernel",
    "weighted_sum",
]

type DeviceArray = Any  # what `allocate` returns
Static: Any = ti.template()
"""Annotates a parameter that is bound at compile time: a flag, a function, or an array in a `func`."""

_allocated: weakref.WeakSet[DeviceArray] = weakref.WeakSet()


class Struct:
    """Base of a `ti.dataclass`, for the type checker. Fields that are not given are zero."""

    def __init__(self, *values: Any, **named: Any) -> None: ...


def func[Function: Callable[..., Any]](function: Function) -> Function:
    """`ti.func`, keeping the signature for the type checker. It takes the bundles that a `kernel` does."""
    function.__annotations__ |= {name: Static for name, a in function.__annotations__.items() if is_bundle(a)}
    with free_function():
        wrapped = ti.func(function)
    if len(wrapped.func.return_type or ()) > 1:
        wrapped.func.return_type = None  # Taichi fails to convert the scalars of a tuple
    return cast(Function, wrapped)


def inline[Function: Callable[..., Any]](function: Function) -> Function:
    """A `func` of one expression, for use in a `kernel`. It runs as plain Python, which translates faster."""

    @functools.wraps(function)
    def expanded(*arguments: Any) -> Any:
        computed = [isinstance(value, Expr) and not value.ptr.is_lvalue() for value in arguments]
        values = [impl.expr_init(v) if once else v for v, once in zip(arguments, computed, strict=True)]
        return function(*values)

    return cast(Function, expanded)


def evaluated(value: Any) -> Any:
    """For plain Python that runs inside a kernel: computes `value` here, once, and not at every use."""
    return impl.expr_init(value)


def local_words(count: int) -> Any:
    """In a kernel: a vector of integers that is not initialised. LLVM takes a second to zero 4,000 at once.

    A variable gets its type from an assignment, so there is one, in a branch that is never taken.
    """
    builder, place = impl.get_runtime().compiling_callable.ast_builder(), core.DebugInfo("")
    words, zero = impl.expr_init(None), Expr(0, dtype=ti.i32)
    zeros = Expr(builder.make_matrix_expr([count], ti.i32, [zero.ptr] * count, place))
    impl.begin_frontend_if(builder, zero, place)
    builder.begin_frontend_if_true()
    words._assign(zeros)
    builder.pop_scope()
    builder.begin_frontend_if_false()
    builder.pop_scope()
    return words


def weighted_sum(start: Any, weights: Sequence[Any], values: Sequence[Any]) -> Any:
    """Of `evaluated` values, with constants that become part of the code. Thousands translate quickly.

    The values are single floats; or on CUDA pairs of halves, and then each constant is a pair too.
    """
    config, builder = impl.current_cfg(), impl.get_runtime().compiling_callable.ast_builder()

    def checked(expression: Any) -> Any:
        expression.type_check(config)
        return expression

    def constant(value: Any) -> Any:
        if not isinstance(value, tuple):
            return core.make_const_expr_fp(ti.f32, value)
        halves = [checked(core.value_cast(core.make_const_expr_fp(ti.f32, half), ti.f16)) for half in value]
        return checked(builder.make_matrix_expr([2], ti.f16, halves, core.DebugInfo("")))

    total = constant(start)
    for weight, value in zip(weights, values, strict=True):
        total = checked(core.expr_add(checked(core.expr_mul(value.ptr, constant(weight))), total))
    return evaluated(Expr(total))


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """`ti.kernel` with a fast launch. Call it with positional arguments.

    Parameters are ndarrays (Taichi's, NumPy's or PyTorch's), `ti.i32`, `ti.u32`, `ti.f32`, float
    vectors (given as any sequence) or `Static` (any hashable value). It returns nothing. Each array
    parameter must be given the same element type and rank at every call. Elements of three components
    are not supported, since CUDA would pad them.

    A parameter may also be a bundle: a `NamedTuple` of such values, whose arrays are Taichi's own. A
    kernel with a bundle takes no host arrays and no other named tuples.
    """
    return cast(Function, functools.wraps(function)(Launcher(function)))


def uneven_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """A `kernel` whose iterations differ much in cost, so the CPU hands them out a block at a time."""
    return cast(Function, functools.wraps(function)(Launcher(function, uneven=True)))


def vector_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """An `uneven_kernel` for the CPU, in which an operation on vectors of eight is one instruction."""
    return cast(Function, functools.wraps(function)(Launcher(function, uneven=True, eights=True)))


def allocate(dtype: Any, shape: int | tuple[int, ...]) -> DeviceArray:
    """`ti.ndarray`, zeroed, that is freed when it is dropped."""
    with replaced(_ndarray, get_traceback=str), replaced(matrix, get_traceback=str):  # a millisecond each
        array = ti.ndarray(dtype, shape)
    array.__class__ = _waiting(cast(Any, type(array)))
    if impl.current_cfg().arch == ti.cuda:
        array.as_parameter = (*array.shape, address(array))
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
    if impl.current_cfg().arch == ti.cuda:
        ti.loop_config(block_dim=1024 // most * 32)


def resident_threads(registers: int) -> int:
    """How many threads of a loop with `limit_registers` the CUDA device holds at once."""
    return 2 * (1024 // registers * 32) * cuda.multiprocessors()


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
