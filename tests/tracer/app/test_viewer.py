"""What the viewer shows, without its window."""

import gc
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import scenes
from denoise import catalog, compiler
from denoise.errors import BackendError, UsageError
from tracer.app import options, staging
from tracer.app.options import Options
from tracer.app.viewer import magnifier, navigation, views
from tracer.app.viewer.capture import Capture
from tracer.app.viewer.editor import Editor, aimed
from tracer.app.viewer.inspection import ERROR, GUIDE_CHECK, RESULT
from tracer.app.viewer.pacing import LEAST_HEIGHT, SAVINGS, Pacer
from tracer.app.viewer.session import Session

pytestmark = pytest.mark.whole_frames

SIZE = (48, 48)


@pytest.fixture
def session(backend):
    chosen = Options({"size": "48x48", "denoiser": "none", "exposure": 1.0})
    return Session(staging.open_shot("cornell", chosen), chosen)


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


def test_denoisers_are_prepared_a_kernel_at_a_time_and_then_compile_nothing():
    script = """
from denoise import compiler, device
from tracer.app import staging
from tracer.app.options import Options
from tracer.app.viewer import ahead
from tracer.app.viewer.session import Session
device.start("cpu")
options = Options({"size": "16x16", "denoiser": "none"})
session = Session(staging.open_shot("ghost-history", options), options)
for _ in range(3):
    session.advance(0.1, (16, 16))
ahead.SLICE_SECONDS, work, compiled = 0, ahead.Ahead(), []
work.work(session, idle=9)
while work.next:
    compiler.observers.append(compiled.append)
    work.work(session, idle=9)
    assert len(compiled) <= 2, compiled  # the second is put off
    compiler.observers.pop()
    compiled.clear()
compiler.observers.append(print)
for name in ahead.NAMES:
    session.change(denoiser=name)
    for _ in range(3):
        session.advance(0.1, (16, 16))
"""
    root = Path(__file__).parents[3]
    assert subprocess.check_output([sys.executable, "-c", script], cwd=root, text=True) == ""


def test_savings_yield_to_the_user_and_to_a_denoiser_that_knows_no_holes(session):
    session.save({"spp": 0.5, "bounces": 2})
    shown(session)
    assert session.renderer.frame.samples.to_numpy().mean() == 0.5
    session.change(bounces=3)
    assert (session.savings, session.renderer.settings.bounces) == ({"spp": 0.5}, 3)
    session.change(bounces=None, denoiser=f"{Path(__file__).with_name('detuned.py')}:Plain")
    assert (session.savings, session.renderer.settings.spp) == ({"bounces": 2}, 1)
    assert "bounces" not in session.options.values


def test_only_an_unnamed_network_gives_way(backend, monkeypatch):
    def after_saving(**values):
        chosen = Options({"size": "16x16", **values})
        session = Session(staging.open_shot("cornell", chosen), chosen)
        session.save({name: SAVINGS[name] for name in session.possible_savings() & {"denoiser"}})
        names = [session.denoiser.name]
        session.save({})
        return [*names, session.denoiser.name]

    weights = str(Path(catalog.__file__).parent / "kpcn" / "shipped" / "fast.safetensors")
    monkeypatch.setattr(catalog, "automatic", lambda: "asvgf")
    assert after_saving(weights=weights) == ["kpcn", "kpcn"]
    monkeypatch.setattr(catalog, "automatic", lambda: "kpcn")
    assert after_saving() == ["asvgf", "kpcn"]
    assert after_saving(denoiser="kpcn") == ["kpcn", "kpcn"]


def test_a_change_that_fails_a_frame_is_undone(session, monkeypatch):
    def refuse(*_):
        raise BackendError("no room")

    shown(session)
    session.change(denoiser="svgf", exposure=None, bounces=5)
    monkeypatch.setattr(session.denoiser, "allocate", refuse)
    with pytest.raises(BackendError):
        shown(session)
    assert session.retreat()
    assert session.options.values == {"size": "48x48", "denoiser": "none", "exposure": 1.0}
    assert shown(session).any() and not session.retreat()


def test_a_recording_keeps_its_video_and_only_what_the_user_asked_for(session, tmp_path, monkeypatch):
    def recorded():
        running = Capture(session, SIZE)
        running.advance(1 / 60)
        return running

    monkeypatch.chdir(tmp_path)
    session.save({"bounces": 2})
    session.inspection.name = "normal"
    running = recorded()
    session.change(exposure=None)  # automatic, and not yet metered
    running.finish()
    assert not {"bounces", "exposure"} & set(options.from_file(Path("cornell-001.toml")))
    running = recorded()
    Path("cornell-002.toml").mkdir()
    with pytest.raises(UsageError, match="Cannot write"):
        running.finish()
    assert Path("cornell-002.mp4").stat().st_size


def test_the_scene_s_cuts_drop_history_unless_the_user_flies(session):
    session.scene.animations = [replace(session.scene.animation, cuts=(0.25, 0.45))]
    cuts = []
    for flies in (False, False, False, False, True):
        session.flown = session.camera if flies else None
        shown(session, seconds=0.1)
        cuts.append(session.renderer.frame.cut)
    assert cuts == [True, False, True, False, False]


def test_switches_and_resizes_leave_memory_flat(session):
    def cycle(count):
        for k in range(count):
            session.change(denoiser=("svgf", "none", "kpcn", "accumulate")[k % 4])
            session.advance(1 / 60, (8 + k // 10, 8))
        session.change(denoiser="svgf")
        shown(session)
        gc.collect()
        return compiler.allocated_bytes(), len(gc.get_objects())

    (device, objects), (device_after, objects_after) = cycle(12), cycle(500)
    assert device_after == device and objects_after < objects + 200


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
    (raw,) = session.reference.scores
    assert session.reference.frames >= 16 and 10 < raw < 25
    session.split("accumulate")
    session.inspection.name = ERROR
    shown(session)
    levels = np.sqrt(np.mean(session.inspection.source.to_numpy() ** 2))
    left, _ = session.reference.scores
    assert 20 * np.log10(255 / levels) == pytest.approx(left, abs=0.01)
    session.flown = navigation.fly(session.camera, (0.1, 0, 0))
    shown(session)
    assert not session.reference.scores and not session.inspection.source.to_numpy().any()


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


def test_the_guide_check_keeps_a_floor_at_a_grazing_angle(session):
    floor = scenes.Scene("floor")
    corners = [(-900, 0, 900), (900, 0, 900), (900, 0, -900), (-900, 0, -900)]
    floor.add(scenes.Mesh(corners, [(0, 1, 2), (0, 2, 3)], scenes.Material()))
    session = Session(replace(session.shot, scene=floor), session.options)
    session.inspection.name = GUIDE_CHECK
    for ahead in (0, 1):
        session.flown = scenes.Camera.look_at((0, 1, -ahead), (0, 1, -9))
        picture = shown(session)
    assert not np.ptp(picture[26:], axis=2).any()  # from two rows below the horizon


def test_an_edit_can_be_undone_and_its_animation_plays_again():
    scene = scenes.load("cornell")
    node = next(track.target for track in scene.animation.tracks if track.attribute == "translation")

    def place():
        return scene.pose(1).world_from_node[node.index, :3, 3].tolist()

    editor, original = Editor(scene), place()
    for height in (5, 7):
        editor.hold(node, "translation", (0, height, 0))
        assert place() == [0, height, 0]
    editor.restore(node, "translation")
    assert place() == original


def test_a_sun_is_aimed_in_the_world_whatever_its_parent():
    scene = scenes.Scene("sun")
    parent = scene.add(rotation=(0.5, 0.1, 0.2, 0.7), scale=(1, 2, 3))
    sun = scene.add(light=scenes.Light("directional"), parent=parent, rotation=aimed(parent.matrix, 90, 30))
    toward = scene.pose().world_from_node[sun.index, :3, 2]
    assert toward / np.linalg.norm(toward) == pytest.approx((0.75**0.5, 0.5, 0), abs=1e-6)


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
        pacer.observe(full * pacer.scale**2, full * pacer.scale**2 + rest, target, 720, set())
        scales.append(pacer.scale)
    assert len(set(scales[-1000:])) == 1
    assert 0.6 < (full * pacer.scale**2 + rest) * target <= 1.1


def test_the_scale_has_a_floor_and_ignores_a_slow_monitor():
    hopeless, waiting = Pacer(1), Pacer(1)
    for _ in range(100):
        hopeless.observe(5, 5, 60, 720, set())
        waiting.observe(0.004, 1 / 30, 60, 720, set(SAVINGS))
    assert (hopeless.scale * 720, waiting.scale) == (LEAST_HEIGHT, 1)
    assert not hopeless.savings and not waiting.savings


def paced(pacer, full):
    """The states of the last 1,000 frames, on a machine that takes `full` seconds with nothing saved."""
    states = []
    for _ in range(6000):
        gains = [{"denoiser": 3, "spp": 1.5, "bounces": 1.2}[name] for name in pacer.savings]
        seconds = full * pacer.scale**2 / np.prod(gains)
        pacer.observe(seconds, max(seconds, 1 / 60), 60, 720, set(SAVINGS))
        states.append((round(pacer.scale * 720), *pacer.savings))
    return set(states[-1000:])


def test_the_denoiser_is_given_up_before_the_scale_and_samples_after_it():
    pacer = Pacer(1)
    assert paced(pacer, 0.02) == {(720, "denoiser")}
    assert paced(pacer, 0.09) == {(509, "denoiser")}
    assert paced(pacer, 1.8) == {(LEAST_HEIGHT, "denoiser", "spp")}
    assert paced(pacer, 9) == {(LEAST_HEIGHT, "denoiser", "spp", "bounces")}
    assert paced(pacer, 0.005) == {(720,)}


def test_a_kernel_s_spread_is_its_root_mean_square_radius():
    ring = np.zeros((7, 7), np.float32)
    ring[[0, 3], [3, 4]] = 0.5
    assert magnifier.spread(ring) == pytest.approx(np.sqrt((9 + 1) / 2))
    assert magnifier.spread(0 * ring) == 0
