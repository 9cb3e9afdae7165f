"""The kernels that a GPU gets, which leave out what a scene lacks, against the general ones."""

import numpy as np

from denoise import compiler
from scenes import Light
from tests.tracer.props import corner, tracing


def test_a_plain_scene_is_shaded_alike_by_its_own_wide_kernel_and_the_general_one(backend, monkeypatch):
    scene = corner()
    scene.add(light=Light(intensity=9), translation=(1, 2, 2))
    renderer, frames = tracing(scene, (48, 32), spp=2), []
    for general in (True, False):
        renderer._integrator._general = general
        frame = renderer.trace(index=3, cut=True)
        frames.append({name: frame[name].to_numpy() for name in frame.channels})
        monkeypatch.setattr(compiler, "WIDE_ARCHES", {*compiler.WIDE_ARCHES, compiler.ti.cpu})
    assert frames[0]["indirect_diffuse"].any()
    for name, expected in frames[0].items():  # other rounding sends a few paths elsewhere
        assert np.isclose(frames[1][name], expected, rtol=2e-3, atol=1e-5).mean() > 0.99, name
