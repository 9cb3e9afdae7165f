"""The one place where Taichi is initialised, and how arrays get to the device and back."""

import contextlib
import functools
import io
import math
import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from denoise import cuda
from denoise.compiler import DeviceArray, address, allocate, kernel, ti
from denoise.errors import BackendError
from denoise.hardware import BACKENDS, Device, cores, devices

Integers: Any = ti.types.ndarray(ti.i32, 1)
Table: Any = ti.types.ndarray(ti.i32, 2)
Floats: Any = ti.types.ndarray(ti.f32, 1)
Words: Any = ti.types.ndarray(ti.u32, 1)
Records: Any = ti.types.ndarray(ti.math.uvec4, 1)
"""16-byte elements: the widest single load."""

_MOST_SCALARS = 2**31 - 1  # Taichi's indices are 32-bit
_running: str | None = None
_device: Device | None = None
_staging: DeviceArray = None


def start(backend: str = "auto", index: int | None = None) -> str:
    """Initialises Taichi once for the process and returns the name of the back end that runs.

    `auto` keeps a running back end, or takes the first that passes a trial kernel. It leaves out Vulkan
    drivers that only imitate a GPU, since the CPU back end is faster. `index` picks among the back end's
    devices; on CUDA it must be given before anything else in the process has used CUDA.
    """
    global _running, _device
    if backend not in ("auto", *BACKENDS):
        raise BackendError(f"There is no back end named '{backend}'. Choose auto, {', '.join(BACKENDS)}.")
    if _running is None:
        _device = next(filter(_works, _candidates(backend, index)), None)
        if _device is None:
            raise BackendError(_unavailable(backend, index))
        _running = _device.backend
    if backend not in ("auto", _running):
        raise BackendError(f"This process already runs on {_running}; {backend} needs another process.")
    if index is not None and index != running().index:
        raise BackendError(f"This process already runs on device {running().index}; {index} needs another.")
    return _running


def running() -> Device:
    """The device that kernels run on. Starts the best one if none has been started."""
    start()
    assert _device is not None
    return _device


def synchronize() -> None:
    """Waits until the device has finished everything that was launched."""
    ti.sync()


def array(dtype: Any, shape: int | tuple[int, ...]) -> DeviceArray:
    """A zeroed device array of scalars, or of vectors with two or four components."""
    backend = start()
    scalars = math.prod(shape if isinstance(shape, tuple) else (shape,)) * getattr(dtype, "n", 1)
    advice = f"{scalars * 4 / 1e9:.1f} GB more does not fit on {backend}. Try a smaller size or scene."
    if scalars > _MOST_SCALARS:
        raise BackendError(advice)
    try:
        return allocate(dtype, shape)
    except RuntimeError as error:
        raise BackendError(advice) from error


def clear(target: DeviceArray) -> None:
    """Zeroes an array of vectors, after all that was launched."""
    target.fill(_zero(*target.element_shape, target.dtype))


@functools.cache
def _zero(components: int, dtype: Any) -> Any:
    """Taichi compiles, and keeps, a kernel for each vector object that it is asked to fill with."""
    return ti.types.vector(components, dtype)(0)


def upload(values: NDArray[Any]) -> DeviceArray:
    """Copies 32-bit values to a new device array: (n, 4) becomes `Records`, (n,) becomes `Words`."""
    target = array(ti.math.uvec4 if values.ndim == 2 else ti.u32, max(len(values), 1))
    write(target, 0, values)
    return target


def write(target: DeviceArray, offset: int, values: NDArray[Any]) -> None:
    """Overwrites `Records` with (n, 4) or `Words` with (n,) 32-bit values, after all that was launched."""
    if not len(values):
        return
    if offset + len(values) > target.shape[0]:
        raise IndexError(f"{len(values)} elements from {offset} do not fit an array of {target.shape[0]}")
    words = np.require(values, requirements=["C", "W"]).view(np.uint32).ravel()
    if _running == "cuda":  # Taichi would allocate, copy both ways and wait
        cuda.upload(words, address(target) + offset * words.nbytes // len(values))
    else:
        (_write_records if values.ndim == 2 else _write_words)(words, len(values), offset, target)


def overwrite(target: DeviceArray, values: NDArray[Any]) -> None:
    """Replaces all of an array by values of its own type and shape, with a last axis for vectors."""
    if values.shape != (*target.shape, *target.element_shape):
        raise IndexError(f"Values of the shape {values.shape} do not fit an array of {target.shape}")
    if _running == "cuda":
        cuda.upload(np.ascontiguousarray(values), address(target))
    else:
        target.from_numpy(np.require(values, requirements=["C", "W"]))


def download(source: DeviceArray) -> NDArray[np.uint32]:
    """A new host copy of `Words`. Waits for the device."""
    if _running == "cuda":
        return cuda.download(address(source), 4 * source.shape[0]).view(np.uint32)
    words = np.empty(source.shape, np.uint32)
    _write_words(source, len(words), 0, words)
    return words


def fetch(write: Callable[[Any], None], count: int) -> NDArray[np.int32]:
    """The `count` values that `write` puts into the `Integers` that it is given. Waits for the device."""
    global _staging
    if _running != "cuda":
        write(words := np.empty(count, np.int32))
        return words
    if _staging is None or _staging.shape[0] < count:  # Taichi would copy both ways, through paged memory
        _staging = array(ti.i32, count)
    write(_staging)
    return cuda.download(address(_staging), 4 * count).view(np.int32)


@kernel
def _write_records(source: Words, count: ti.i32, offset: ti.i32, target: Records) -> None:
    for k in range(count):
        target[offset + k] = ti.math.uvec4([source[4 * k + c] for c in ti.static(range(4))])


@kernel
def _write_words(source: Words, count: ti.i32, offset: ti.i32, target: Words) -> None:
    for k in range(count):
        target[offset + k] = source[k]


def _candidates(backend: str, index: int | None) -> Iterator[Device]:
    for name in BACKENDS if backend == "auto" else [backend]:
        if name == "cuda" and index:
            if cuda.show_only(index):
                yield from (replace(found, index=index) for found in devices(name))
            continue
        usable = [found for found in devices(name) if backend != "auto" or found.kind != "software"]
        yield from [found for found in usable if index in (None, found.index)][:1]


def _unavailable(backend: str, index: int | None) -> str:
    if index is None:
        return f"The {backend} back end does not run on this machine. Try auto or cpu."
    where = "No back end has a" if backend == "auto" else f"The {backend} back end has no"
    return f"{where} working device {index}. `hushlight info` lists the devices."


def _works(device: Device) -> bool:
    os.environ.pop("TI_ARCH", None)  # it would override `arch`
    if device.backend == "vulkan":
        os.environ["TI_VISIBLE_DEVICE"] = str(device.index)
    try:
        with contextlib.redirect_stdout(io.StringIO()):
            ti.init(
                arch=getattr(ti, device.backend),
                enable_fallback=False,
                cpu_max_num_threads=cores(),  # Taichi would count those that the process may not use
                log_level=ti.CRITICAL,
                cfg_optimization=False,  # its store-to-load forwarding misses a vector assigned in a branch
                # Its time grows as the square of a kernel's length, and LLVM does the same work again.
                advanced_optimization=device.backend != "cpu",
            )
        trial = ti.ndarray(ti.i32, 1)
        trial.fill(7)
        return bool(trial.to_numpy()[0] == 7)
    except RuntimeError:
        return False
