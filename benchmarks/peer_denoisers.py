"""OIDN and the OptiX temporal denoiser, fed from our frames at their best settings."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from denoise import catalog, device
from denoise.frame import Frame
from tracer import Renderer

GUIDE_JITTERS = 32
_FILLER = catalog.create("none")


@dataclass
class Inputs:
    """Tensors on the device. The holes of 0.5 spp are filled as `none` fills them."""

    color: Any
    albedo: Any
    normal: Any  # in world space


def inputs(frame: Frame) -> Inputs:
    albedo = (frame.albedo.to_torch() + frame.specular_albedo.to_torch()).clip(0, 1)
    return Inputs(_FILLER(frame).to_torch(), albedo, frame.normal.to_torch())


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


class OptixTemporal:
    """`prepare` converts a frame, and `run` is the denoiser alone."""

    def __init__(self, size: tuple[int, int]) -> None:
        import mitsuba

        mitsuba.set_variant("cuda_ad_rgb")
        self._denoiser = mitsuba.OptixDenoiser(size, albedo=True, normals=True, temporal=True)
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

    def run(self) -> Any:
        import drjit
        import mitsuba

        color, albedo, normal, flow = self._inputs
        self._previous = self._denoiser(color, albedo, normal, mitsuba.Transform4f(), flow, self._previous)
        drjit.eval(self._previous)
        drjit.sync_thread()
        return self._previous


optix = cache(OptixTemporal)
"""One for each size. A cut starts it afresh."""
