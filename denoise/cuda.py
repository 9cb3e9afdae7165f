"""What Taichi does not offer on CUDA: naming and choosing a GPU, and quick copies and launches."""

import ctypes
import functools
import os
import struct
import sys
import weakref
from collections import deque
from typing import Any

import numpy as np
from numpy.typing import NDArray

from denoise import ptx
from denoise.errors import BackendError

MOST_PINNED_BYTES = 1 << 29
"""Pinned memory cannot be paged out. A caller that keeps more downloads than this gets ordinary memory."""

_OUT_OF_MEMORY, _NOT_INITIALIZED = 2, 3  # of CUresult
_MULTIPROCESSOR_COUNT = 16  # a CUdevice_attribute
_ROUNDS = 16  # blocks of a launch, over those that the device holds at once
_idle: deque[tuple[int, int]] = deque()  # address and length; any thread may append
_pinned_bytes = 0


@functools.cache
def _driver() -> ctypes.CDLL:
    return ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so")


def show_only(index: int) -> bool:
    """Hides the other GPUs, since Taichi takes the first. False if it is too late, or there is no driver."""
    try:
        if _driver().cuDeviceGetCount(ctypes.byref(ctypes.c_int())) != _NOT_INITIALIZED:
            return False
    except OSError:
        return False
    shown = os.environ.get("CUDA_VISIBLE_DEVICES")
    chosen = str(index) if shown is None else "".join(shown.split(",")[index : index + 1])
    os.environ["CUDA_VISIBLE_DEVICES"] = chosen or "-1"
    return True


def device_names() -> list[str]:
    """Empty without a driver or a GPU."""
    count, names = ctypes.c_int(), []
    try:
        if _driver().cuInit(0) or _driver().cuDeviceGetCount(ctypes.byref(count)):
            return []
    except OSError:
        return []
    for index in range(count.value):
        handle, name = ctypes.c_int(), ctypes.create_string_buffer(256)
        _driver().cuDeviceGet(ctypes.byref(handle), index)
        _driver().cuDeviceGetName(name, len(name), handle)
        names.append(name.value.decode(errors="replace"))
    return names


def download(address: int, length: int) -> NDArray[np.uint8]:
    """`length` bytes of device memory, once the device has finished. Call it on the thread that launches."""
    host = _host_bytes(length)
    _check(
        _driver().cuMemcpyDtoH_v2(
            ctypes.c_void_p(host.ctypes.data), ctypes.c_uint64(address), ctypes.c_size_t(length)
        )
    )
    return host


def upload(host: NDArray[Any], address: int) -> None:
    """Queues a copy behind what was launched. The driver takes its own copy of pageable memory first."""
    source, length = ctypes.c_void_p(host.ctypes.data), ctypes.c_size_t(host.nbytes)
    _check(_driver().cuMemcpyHtoDAsync_v2(ctypes.c_uint64(address), source, length, None))


@functools.cache
def multiprocessors() -> int:
    """Of the GPU that Taichi runs on."""
    count = ctypes.c_int()
    _check(_driver().cuDeviceGetAttribute(ctypes.byref(count), _MULTIPROCESSOR_COUNT, 0))
    return count.value


class Program:
    """A kernel that we load and launch. `layout` is that of its parameter, in `struct`'s notation.

    Make it on the thread that Taichi has just launched from. Its loops stride over any number of blocks.
    """

    def __init__(self, module: ptx.Module, layout: struct.Struct) -> None:
        driver, loaded, self._context = _driver(), ctypes.c_void_p(), ctypes.c_void_p()
        _check(driver.cuCtxGetCurrent(ctypes.byref(self._context)))
        _check(driver.cuModuleLoadDataEx(ctypes.byref(loaded), module.text.encode(), 0, None, None))
        self._layout, self._parameter = layout, ctypes.create_string_buffer(layout.size)
        parameters = (ctypes.c_void_p * 1)(ctypes.addressof(self._parameter))
        self._launches = []
        for name, threads in module.tasks.items():
            task, resident = ctypes.c_void_p(), ctypes.c_int()
            _check(driver.cuModuleGetFunction(ctypes.byref(task), loaded, name.encode()))
            _check(
                driver.cuOccupancyMaxActiveBlocksPerMultiprocessor(
                    ctypes.byref(resident), task, threads, ctypes.c_size_t(0)
                )
            )
            blocks = 1 if name.endswith("_serial") else _ROUNDS * resident.value * multiprocessors()
            self._launches.append((task, blocks, 1, 1, threads, 1, 1, 0, None, parameters, None))

    def __call__(self, *values: float) -> None:
        self._layout.pack_into(self._parameter, 0, *values)
        driver = _driver()
        _check(driver.cuCtxSetCurrent(self._context))
        for launch in self._launches:
            _check(driver.cuLaunchKernel(*launch))


def _check(status: int) -> None:
    if status == _OUT_OF_MEMORY:
        raise BackendError("The GPU is out of memory. Try a smaller size or scene, or close other programs.")
    if status:
        raise BackendError(f"CUDA failed with error {status}. Try again, or with another back end.")


def _host_bytes(length: int) -> NDArray[np.uint8]:
    """Pinning takes longer than copying, so a block is used again once its last view is dropped."""
    global _pinned_bytes
    block = next((block for block in _idle.copy() if block[1] == length), None)
    if block:
        _idle.remove(block)
    else:
        while _idle and _pinned_bytes + length > MOST_PINNED_BYTES:
            address, freed = _idle.popleft()
            _driver().cuMemFreeHost(ctypes.c_void_p(address))
            _pinned_bytes -= freed
        pointer = ctypes.c_void_p()
        if _pinned_bytes + length <= MOST_PINNED_BYTES:
            _driver().cuMemAllocHost_v2(ctypes.byref(pointer), ctypes.c_size_t(length))
        if not pointer.value:
            return np.empty(length, np.uint8)
        block = pointer.value, length
        _pinned_bytes += length
    memory: Any = (ctypes.c_uint8 * length).from_address(block[0])
    weakref.finalize(memory, _idle.append, block)
    return np.frombuffer(memory, np.uint8)
