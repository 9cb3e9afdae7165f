"""The kernels that a GPU gets, which leave out what a scene lacks, against the general ones."""

import numpy as np
import pytest

from denoise import compiler
from scenes import Light, Material, sky
from tests.tracer.props import add_panel, corner, glass, lambert, mirror, texture, tracing
from tracer.bvh import traverse

SPOTS = texture(np.random.default_rng(0).integers(0, 256, (4, 4, 4)))


def add_lamp(scene):
    scene.add(light=Light(intensity=9), translation=(1, 2, 2))


def add_daylight(scene):
    scene.add(light=Light("directional"), rotation=(-0.5, 0.2, 0, 1))
    scene.environment = sky()


SCENES = {
    "plain": (lambert(), add_lamp),
    "cut-out by day": (
        Material(base_color_texture=SPOTS, normal_texture=SPOTS, alpha_mode="mask"),
        add_daylight,
    ),
    "mirror by day": (mirror(), add_daylight),
    "glass under a panel": (glass(), add_panel),
}


@pytest.mark.parametrize("name", SCENES)
def test_a_scene_is_shaded_alike_by_its_own_wide_kernel_and_the_general_one(name, backend, monkeypatch):
    if backend == "cpu" and name != "plain":
        pytest.skip("only a GPU uses this kernel, and it takes long to compile")
    ball, add_light = SCENES[name]
    add_light(scene := corner(ball))
    renderer, frames = tracing(scene, (48, 32), spp=2), []
    for general in (True, False):
        renderer._integrator._general = general
        frame = renderer.trace(index=3, cut=True)
        frames.append({channel: frame[channel].to_numpy() for channel in frame.channels})
        monkeypatch.setattr(
            compiler.launcher, "WIDE_ARCHES", {*compiler.launcher.WIDE_ARCHES, compiler.ti.cpu}
        )
        monkeypatch.setattr(traverse, "interleave", traverse._traverse)
    assert frames[0]["indirect_diffuse"].any()
    for channel, expected in frames[0].items():  # other rounding sends a few paths elsewhere
        assert np.isclose(frames[1][channel], expected, rtol=2e-3, atol=1e-5).mean() > 0.99, channel
