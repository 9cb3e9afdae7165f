"""What the viewer shows, without its window."""

import gc

import numpy as np
import pytest

import scenes
from denoise import compiler
from denoise.errors import UsageError
from tracer.app import staging
from tracer.app.options import Options
from tracer.app.viewer import navigation, views
from tracer.app.viewer.inspection import GUIDE_CHECK, RESULT
from tracer.app.viewer.pacing import LEAST_HEIGHT, Pacer
from tracer.app.viewer.session import Session

pytestmark = pytest.mark.whole_frames

SIZE = (48, 48)


@pytest.fixture
def session(backend):
    options = Options({"size": "48x48", "denoiser": "none", "exposure": 1.0})
    return Session(staging.open_shot("cornell", options), options)


def shown(session, frames=1, seconds=1 / 60):
    return [session.advance(seconds, SIZE) for _ in range(frames)][-1][..., :3].astype(int)


def developed(session, channel):
    return session.display(views.Image.from_numpy(session.renderer.frame[channel].to_numpy())).to_numpy()[
        ..., :3
    ]


def test_both_sides_of_a_split_see_the_same_samples(session):
    session.change(denoiser="svgf")
    session.split("none")
    session.divider = 0.25
    picture = shown(session, 4)
    raw = developed(session, "noisy")
    assert np.array_equal(picture[:, 12:], raw[:, 12:])
    assert np.abs(picture[:, :12] - raw[:, :12]).mean() > 5


def test_a_switch_takes_effect_on_the_next_frame_without_stale_history(session):
    session.playing = False
    session.change(denoiser="accumulate")
    shown(session, 4)
    for name in ("none", "accumulate"):
        session.change(denoiser=name)
        assert np.abs(shown(session) - developed(session, "noisy")).max() <= 1


def test_switches_and_resizes_leave_memory_flat(session):
    def cycle(count):
        for k in range(count):
            session.change(denoiser=("svgf", "none", "accumulate")[k % 3])
            session.advance(1 / 60, (8 + k // 10, 8))
        session.change(denoiser="svgf")
        shown(session)
        gc.collect()
        return compiler.allocated_bytes()

    assert cycle(3) == cycle(500)


def test_settings_act_at_once_and_a_refused_one_changes_nothing(session):
    plain = shown(session).mean()
    session.change(light_scale=0.0)
    assert shown(session).max() == 0
    session.change(light_scale=1.0, exposure=4.0)
    assert shown(session).mean() > 1.3 * plain
    before = session.options
    for values in ({"stability": 7.0}, {"denoiser": "absent"}, {"env": "absent.hdr"}):
        with pytest.raises((UsageError, scenes.SceneError)):
            session.change(**values)
    assert session.options is before
    assert session.denoiser.name == "none"


def test_while_paused_the_reference_converges_and_scores_the_denoiser(session):
    session.playing = False
    shown(session, 18)
    raw, frames = session.score
    assert frames >= 16 and 10 < raw < 25
    session.flown = navigation.fly(session.camera, (0.1, 0, 0))
    shown(session)
    assert session.score is None


def test_every_view_shows_something_of_its_own(session):
    session.change(denoiser="asvgf")
    result = shown(session, 3)
    names = [name for group in session.view_names().values() for name in group if name != RESULT]
    assert {"normal", "motion", "history length", GUIDE_CHECK} <= set(names)
    for session.inspection.name in names:
        assert not np.array_equal(shown(session), result)
        assert session.inspection.name in names
    session.inspection.name = "history length"
    session.change(denoiser="none")
    shown(session)
    assert session.inspection.name == RESULT


def test_the_guide_check_finds_little_wrong_with_the_tracer(session):
    session.inspection.name = GUIDE_CHECK
    shown(session)
    session.flown = navigation.fly(session.camera, (0.2, 0, 0))
    assert (np.ptp(shown(session)[8:-8, 8:-8], axis=2) > 0).mean() < 0.05  # marks are coloured


CAMERA = scenes.Camera.look_at((0, 0, 4), (0, 0, 0))


def projected(camera, point):
    x, y, z = scenes.transforms.transform_points(np.linalg.inv(camera.world_from_camera), np.array([point]))[
        0
    ]
    return np.array([x, -y]) / -z / (2 * np.tan(camera.fov_y / 2))


def test_orbiting_keeps_the_centre_and_the_horizon():
    camera = CAMERA
    for drag in [(0.3, 0.1), (0.2, 5), (-1, -5), (0.1, 0.4)]:
        camera = navigation.orbit(camera, 4, *drag)
        assert projected(camera, (0, 0, 0)) == pytest.approx(0, abs=1e-9)
        assert camera.world_from_camera[1, 0] == pytest.approx(0, abs=1e-9)
        assert camera.world_from_camera[1, 1] > 0
    assert (
        projected(navigation.orbit(CAMERA, 4, 0.05, 0.05), (0, 0, 1)) > 0
    ).all()  # the front follows the drag


def test_panning_follows_the_cursor_and_zooming_never_passes_the_centre():
    assert projected(navigation.pan(CAMERA, 4, 0.2, -0.1), (0, 0, 0)) == pytest.approx((0.2, -0.1))
    camera, distance = navigation.zoom(CAMERA, 4, 30)
    assert 0 < camera.world_from_camera[2, 3] == pytest.approx(distance)


@pytest.mark.parametrize("start", [0.2, 1.0])
@pytest.mark.parametrize(("full", "rest", "target"), [(1.0, 0.02, 12), (0.04, 0.002, 60)])
def test_the_scale_settles_where_the_target_holds(start, full, rest, target):
    pacer, scales = Pacer(start), []
    for _ in range(3000):
        pacer.observe(full * pacer.scale**2, full * pacer.scale**2 + rest, target, 720)
        scales.append(pacer.scale)
    assert len(set(scales[-1000:])) == 1
    assert 0.6 < (full * pacer.scale**2 + rest) * target <= 1.1


def test_the_scale_has_a_floor_and_ignores_a_slow_monitor():
    hopeless, waiting = Pacer(1), Pacer(1)
    for _ in range(100):
        hopeless.observe(5, 5, 60, 720)
        waiting.observe(0.004, 1 / 30, 60, 720)
    assert (hopeless.scale * 720, waiting.scale) == (LEAST_HEIGHT, 1)
