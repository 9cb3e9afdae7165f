"""The survey of where the environment can be seen from changes the noise, and never the mean."""

from dataclasses import replace

import numpy as np
import pytest

from scenes import Camera, Environment, Mesh, Scene, shapes, sky
from tests.tracer import estimates
from tests.tracer.props import FACING_UP, facing, lambert, picture, tracing, uniform
from tracer import integrator

pytestmark = pytest.mark.usefixtures("backend")

SIDE = 120  # pixels: smaller images get no survey


def room_with_a_window():
    """The window is in the +X wall, and the camera looks at the floor before it."""
    scene, paint = Scene(), lambert()
    for size, place in (
        ((4, 0.1, 4), (0, 0, 0)),
        ((4, 0.1, 4), (0, 2, 0)),
        ((0.1, 2, 4), (-2, 1, 0)),
        ((4, 2, 0.1), (0, 1, -2)),
        ((4, 2, 0.1), (0, 1, 2)),
        ((0.1, 2, 1.4), (2, 1, -1.3)),
        ((0.1, 2, 1.4), (2, 1, 1.3)),
    ):
        scene.add(shapes.box(size, paint), translation=place)
    scene.add(camera=Camera.look_at((0, 1.8, 0), (0.7, 0, 0), fov_y=0.8))
    scene.environment = sky()
    return scene


def test_a_room_is_as_bright_with_the_survey_and_less_noisy(monkeypatch):
    surveyed = estimates.references(room_with_a_window(), 2 * SIDE, bounces=1)
    monkeypatch.setattr("tracer.integrator._SMALLEST_SURVEY", np.inf)
    blind = estimates.references(room_with_a_window(), 2 * SIDE, bounces=1, first_seed=50)
    estimates.assert_same(surveyed, blind, 1, tolerance=0.015)
    assert surveyed.var(axis=0).mean() < 0.7 * blind.var(axis=0).mean()


def test_the_survey_follows_a_roof_that_is_taken_off():
    renderer, expected = tracing(room_with_a_window(), (SIDE, SIDE), bounces=1), room_with_a_window()
    renderer.trace()
    for scene in (renderer.scene, expected):
        scene.nodes[1].translation = (0, -9, 0)
    found = renderer.trace(index=0).noisy.to_numpy()
    assert found.mean() == pytest.approx(picture(expected, (SIDE, SIDE), bounces=1).mean(), rel=0.02)


@pytest.mark.parametrize(
    "mesh",
    [
        Mesh([(0, 0, 0)] * 3, [(0, 1, 2)]),
        Mesh([(0, 0, 0), (1, 0, 0), (2, 0, 0)], [(0, 1, 2)]),
        Mesh([(-1, -1, 0), (1, -1, 0), (0, 1, 0)], [(0, 1, 2)], lambert((1, 1, 1))),
        shapes.quad((1e-6, 1e-6), lambert((1, 1, 1))),
        shapes.placed(shapes.quad((1e5, 1e5), lambert((1, 1, 1))), (0, -1, 0), FACING_UP),
    ],
    ids=["point", "line", "triangle", "speck", "plain"],
)
def test_geometry_without_volume_can_be_surveyed(mesh):
    scene = facing(mesh, environment=uniform())
    assert picture(scene, (SIDE, SIDE)).mean() == pytest.approx(1, rel=0.02)
    scene.environment = Environment(np.zeros((2, 4, 3)))
    assert not picture(scene, (SIDE, SIDE)).any()


def test_a_room_that_sees_no_sky_stays_dark():
    assert not picture(facing(shapes.box((9, 9, 9), lambert()), environment=sky()), (SIDE, SIDE)).any()


def test_a_sky_that_is_being_turned_is_surveyed_once_it_has_come_to_rest(monkeypatch):
    surveys, survey = [], integrator.survey
    monkeypatch.setattr(integrator, "survey", lambda *given: surveys.append(given) or survey(*given))
    renderer = tracing(room_with_a_window(), (SIDE, SIDE), bounces=1)
    renderer.trace()
    for frame in range(12):  # a slider moves in some frames only
        if frame % 4 == 0:
            renderer.scene.environment = replace(renderer.scene.environment, rotation=frame + 1)
        renderer.trace()
    assert len(surveys) == 1
    for _ in range(20):
        renderer.trace()
    assert len(surveys) == 2
