"""Meters each frame on the device, so that the network sees the same values at any brightness."""

from denoise import device
from denoise.compiler import DeviceArray, kernel, ti
from denoise.frame import Planes, emitted, radiance
from denoise.metrics import MID_GREY
from denoise.stages.guides import clamp
from denoise.stages.signals import BRIGHTEST, brightness

_PROBES = 24  # a side
_PATCH = 4  # pixels a side of each probe, which is then seldom black by chance
_ADAPTATION = 0.2  # the blend factor of the logarithm
_FIXED_POINT = 4096.0  # integers add up to the same in any order
_DIMMEST = 1e-12


class Meter:
    def __init__(self) -> None:
        self._sums, self._unit = device.array(ti.i32, 2), device.array(ti.f32, 1)

    def read(self, planes: DeviceArray, cut: bool) -> DeviceArray:
        """One float: the radiance that is 1 after an exposure which puts the lit probes at mid grey."""
        _meter(planes, int(cut), self._sums, self._unit)
        return self._unit


@kernel
def _meter(planes: Planes, cut: ti.i32, sums: device.Integers, unit: device.Floats) -> None:
    for probe in range(_PROBES * _PROBES):
        top = (probe // _PROBES * 2 + 1) * planes.shape[1] // (2 * _PROBES)
        left, total = (probe % _PROBES * 2 + 1) * planes.shape[2] // (2 * _PROBES), 0.0
        for k in range(_PATCH * _PATCH):
            y = ti.min(top + k // _PATCH, planes.shape[1] - 1)
            x = ti.min(left + k % _PATCH, planes.shape[2] - 1)
            total += brightness(emitted(planes, y, x) + radiance(planes, y, x))
        if total > 0.0:
            mean = clamp(total / (3 * _PATCH * _PATCH * MID_GREY), _DIMMEST, BRIGHTEST)
            sums[0] += ti.i32(ti.log(mean) * _FIXED_POINT)
            sums[1] += 1
    before = 1.0 if cut else unit[0]
    rate = ti.select(sums[1] == 0, 0.0, ti.select(cut, 1.0, _ADAPTATION))
    unit[0] = ti.exp(ti.log(before) * (1.0 - rate) + rate * sums[0] / (_FIXED_POINT * ti.max(sums[1], 1)))
    sums[0], sums[1] = 0, 0
