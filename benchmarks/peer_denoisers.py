"""OIDN and the OptiX temporal denoiser, fed from our frames at their best settings."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from denoise import device
from denoise.frame import Frame
from tracer import Renderer

GUIDE_JITTERS = 32


@dataclass
class Inputs:
    """Tensors on the device."""

    color: Any
    albedo: Any
    normal: Any  # in world space


def inputs(frame: Frame) -> Inputs:
    albedo = (frame.albedo.to_torch() + frame.specular_albedo.to_torch()).clip(0, 1)
    return Inputs(frame.noisy.to_torch(), albedo, frame.normal.to_torch())


def antialiased(renderer: Renderer, time: float) -> Inputs:
    """Albedo and normal averaged over many jitters, without colour. Making them is not timed."""
    albedo = normal = 0
    for index in range(GUIDE_JITTERS):
        guides = inputs(renderer.trace(time, index=index))
        albedo, normal = albedo + guides.albedo / GUIDE_JITTERS, normal + guides.normal / GUIDE_JITTERS
    return Inputs(None, albedo, normal)


def oidn(given: Inputs, quality: str) -> Any:
    import mitsuba_oidn

    level = getattr(mitsuba_oidn.Quality, quality.title())
    return mitsuba_oidn.denoise(
        given.color, given.albedo, given.normal, hdr=True, clean_aux=True, quality=level
    )


def oidn_filter(given: Inputs, quality: str) -> Any:
    """A filter that is set up and bound to its images, so that `execute` is the network alone."""
    import mitsuba_oidn

    host = (
        mitsuba_oidn.Device.cuda(device_id=0)
        if given.color.is_cuda
        else mitsuba_oidn.Device(mitsuba_oidn.DeviceType.CPU)
    )
    network = host.new_filter("RT")
    for name, image in (*vars(given).items(), ("output", given.color.clone())):
        network.set_image(name, image)
    network.hdr, network.clean_aux = True, True
    network.quality = getattr(mitsuba_oidn.Quality, quality.title())
    return network


class OptixTemporal:
    """`prepare` converts a frame, and `run` is the denoiser alone."""

    def __init__(self, size: tuple[int, int]) -> None:
        import mitsuba

        mitsuba.set_variant("cuda_ad_rgb")
        self._denoiser = mitsuba.OptixDenoiser(size, albedo=True, normals=True, temporal=True)
        self._identity = mitsuba.Transform4f()
        self._previous: Any = None

    def prepare(self, frame: Frame, given: Inputs) -> None:
        import drjit
        import mitsuba

        assert frame.view
        # Mitsuba's sensor looks down +Z, with +X to the left.
        to_sensor = given.normal.new_tensor(frame.view.world_from_camera[:3, :3] * np.array([-1, 1, -1]))
        tensors = given.color, given.albedo, given.normal @ to_sensor, -frame.motion.to_torch()
        device.synchronize()
        self._inputs = [mitsuba.TensorXf(tensor) for tensor in tensors]
        if frame.cut or self._previous is None:
            self._previous = self._inputs[0]
        drjit.eval(self._inputs)
        drjit.sync_thread()

    def run(self, repeats: int = 1) -> Any:
        import drjit

        color, albedo, normal, flow = self._inputs
        for _ in range(repeats):
            self._previous = self._denoiser(color, albedo, normal, self._identity, flow, self._previous)
            drjit.eval(self._previous)
        drjit.sync_thread()
        return self._previous


optix = cache(OptixTemporal)
"""One for each size. A cut starts it afresh."""
