"""Which devices each back end could run on. Taichi does not say, so the drivers are asked."""

import ctypes
import os
import platform
import struct
import sys
from dataclasses import dataclass

from denoise import cuda

BACKENDS = ("cuda", "vulkan", "metal", "cpu")
"""In the order in which `auto` tries them."""

_VULKAN_LOADER = {"win32": "vulkan-1.dll", "darwin": "libvulkan.1.dylib"}.get(sys.platform, "libvulkan.so.1")
_VULKAN_KINDS = {1: "integrated", 2: "discrete", 3: "virtual"}  # VkPhysicalDeviceType; the rest is software
_PREFERENCE = ("discrete", "integrated", "virtual", "processor", "software")


@dataclass(frozen=True)
class Device:
    backend: str
    index: int  # among the devices of its back end
    name: str
    kind: str  # one of `_PREFERENCE`; "software" is a GPU driver that runs on the processor


def devices(backend: str) -> list[Device]:
    """The devices of one back end, best first. Empty if its driver is missing."""
    if backend == "cuda":
        found = [(name, "discrete") for name in cuda.device_names()]
    elif backend == "vulkan":
        found = _vulkan_devices()
    elif backend == "metal":
        found = [(f"{platform.machine()} Mac GPU", "integrated")] if sys.platform == "darwin" else []
    else:
        found = [(f"{platform.machine()} processor, {cores()} threads", "processor")]
    listed = [Device(backend, index, name, kind) for index, (name, kind) in enumerate(found)]
    return sorted(listed, key=lambda device: _PREFERENCE.index(device.kind))


def cores() -> int:
    """How many threads this process can run at once."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def _vulkan_devices() -> list[tuple[str, str]]:
    try:
        loader = ctypes.CDLL(_VULKAN_LOADER)
    except OSError:
        return []
    request = struct.pack("I60x", 1)  # a VkInstanceCreateInfo that asks for nothing
    instance, handles, count = ctypes.c_void_p(), (ctypes.c_void_p * 64)(), ctypes.c_uint32(64)
    if loader.vkCreateInstance(request, None, ctypes.byref(instance)):
        return []
    failed = loader.vkEnumeratePhysicalDevices(instance, ctypes.byref(count), handles) < 0
    found = []
    for handle in [] if failed else handles[: count.value]:
        properties = ctypes.create_string_buffer(1024)  # VkPhysicalDeviceProperties takes 824 bytes
        loader.vkGetPhysicalDeviceProperties(ctypes.c_void_p(handle), properties)
        kind, name = struct.unpack_from("16xI256s", properties)
        found.append((name.partition(b"\0")[0].decode(errors="replace"), _VULKAN_KINDS.get(kind, "software")))
    loader.vkDestroyInstance(instance, None)
    return found
