"""Drives the real window on a virtual screen, with real key and mouse events."""

import os
import subprocess
import sys
import tomllib
from contextlib import contextmanager

import imageio_ffmpeg
import numpy as np
import PIL.Image
import pytest

from denoise import exr
from tests.tracer.app.desktop import HEIGHT, MAIN, WIDTH, opened
from tracer.app.viewer.magnifier import SIGNALS

pytestmark = pytest.mark.whole_frames

OWN = """
import numpy as np

class Own:
    def __call__(self, frame):
        return frame.noisy.to_numpy()

    def kernel_at(self, x, y):
        weights = np.zeros((5, 5, 3), np.float32)
        weights[:, :, 0], weights[2, :, 1], weights[:, 2, 2] = 1 / 25, 1 / 5, 1 / 5
        return weights
"""
HEADERS = {"Denoising": 49, "Light and display": 101, "Edit": 127}  # their heights while all are closed
ROW = 26


def red_wall(viewer):
    """How many pixels it has, and their mean column."""
    red, green, _ = np.moveaxis(viewer.screen(), 2, 0)
    columns = np.nonzero((red > 60) & (red > 1.8 * green))[1]
    return np.array([len(columns), columns.mean() if len(columns) else -1])


def grain(viewer, left=280, right=360):
    """Of the back wall."""
    return np.abs(np.diff(viewer.screen()[100:150:5, left:right:5], 2, axis=1)).mean()


def color(viewer, x, y):
    return viewer.screen()[y - 20 : y + 20, x - 20 : x + 20].mean(axis=(0, 1))


@pytest.fixture(scope="module")
def running(tmp_path_factory, program):
    folder = tmp_path_factory.mktemp("viewer")
    (folder / "own.py").write_text(OWN)
    arguments = (
        f"cornell --backend cpu --size {WIDTH}x{HEIGHT} --scale 0.2 --denoiser own.py:Own --exposure 1"
    )
    with opened(folder, program, arguments) as viewer:
        viewer.click(100, HEADERS["Denoising"])
        viewer.send("mousemove", 500, 200, "key", "F2")
        yield viewer


@pytest.fixture
def viewer(running):
    """With raw samples, the scene's own camera and no panels."""
    running.choose("none")
    running.send("mousemove", 500, 200, "key", "c")
    running.until(lambda: red_wall(running)[0] > 15_000 and 130 < red_wall(running)[1] < 200)
    return running


@contextmanager
def panel(viewer, name):
    """Opens a panel, and gives the heights of its rows. Afterwards, the scene is loaded afresh."""
    viewer.do("key F2")
    viewer.click(100, HEADERS[name])
    yield range(HEADERS[name] + ROW, HEIGHT, ROW)
    viewer.click(100, HEADERS[name])
    viewer.click(30, 10)
    viewer.click(60, 108)  # the second of the built-in scenes
    viewer.until(lambda: viewer.title.startswith("cornell"))
    viewer.do("mousemove 500 200 key F2")


def test_keys_and_the_menu_switch_the_denoiser(viewer):
    raw = grain(viewer)
    viewer.choose("svgf")
    viewer.until(lambda: grain(viewer) < raw / 3)
    viewer.send("key", "F2")
    viewer.click(150, 10)
    viewer.click(160, 36)  # the first entry
    viewer.send("key", "F2")
    viewer.until(lambda: viewer.title == "cornell - none - Hushlight" and grain(viewer) > raw / 2)


def test_the_mouse_orbits_pans_and_zooms(viewer):
    area, column = red_wall(viewer)
    viewer.drag(2, (300, 200), (400, 200))
    viewer.until(lambda: red_wall(viewer)[1] > column + 60)
    viewer.send("click", "--repeat", 6, 5)
    viewer.until(lambda: red_wall(viewer)[0] < area / 2)
    area, _ = red_wall(viewer)
    viewer.drag(1, (400, 200), (370, 200))  # the camera goes right, and sees more of the left wall
    viewer.until(lambda: red_wall(viewer)[0] > 1.3 * area)


def test_keys_fly(viewer):
    _, column = red_wall(viewer)
    viewer.send("keydown", "a")
    viewer.until(lambda: red_wall(viewer)[1] > column + 60)
    viewer.send("keyup", "a")


def test_the_split_can_be_dragged(viewer):
    raw = grain(viewer)
    viewer.choose("svgf")
    viewer.send("key", "x")
    viewer.until(lambda: grain(viewer, 250, 310) < raw / 3 and grain(viewer, 335, 395) > raw / 2)
    viewer.drag(1, (320, 250), (230, 250))
    viewer.until(lambda: grain(viewer, 250, 310) > raw / 2)
    viewer.send("key", "x")


def test_a_scene_that_fails_to_load_leaves_the_old_one_running(viewer):
    (viewer.folder / "bad.glb").write_bytes(b"glTF")
    viewer.send("key", "F2")
    viewer.click(30, 10)
    viewer.click(100, 38)  # the field for a path
    viewer.send("type", "bad.glb")
    viewer.send("key", "Return")
    viewer.until(lambda: "bad.glb" in viewer.log)
    viewer.send("key", "F2")
    viewer.settle()
    assert viewer.title == "cornell - none - Hushlight"


def test_dropped_files_open_and_the_environment_turns(viewer):
    sky, model = viewer.folder / "two halves.EXR", viewer.folder / "Zoë's fin.obj"
    halves = np.tile(np.repeat([[(0, 0, 1), (1, 1, 0)]], 8, axis=1), (8, 1, 1))
    exr.write(sky, exr.Picture(np.roll(halves, 4, axis=1).astype(np.float32)))
    model.write_text("v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\n")

    def blueness():
        red, _, blue = color(viewer, 600, 200)
        return blue - red

    with panel(viewer, "Light and display") as (_, _, _, environment, _, rotation, *_):
        viewer.drop(viewer.folder / "own.py", sky, model)
        viewer.until(lambda: viewer.title.startswith("Zoë's fin") and abs(blueness()) > 70)
        side = np.sign(blueness())
        viewer.do(f"mousemove 220 {rotation}", "mousedown 1", f"mousemove 400 {rotation}")  # to 180°
        viewer.until(lambda: blueness() * side < -70)
        viewer.do("mouseup 1")
        viewer.click(220, rotation, button=3)
        viewer.until(lambda: blueness() * side > 70)
        viewer.click(220, environment)
        viewer.click(220, environment + ROW)  # the scene's own, which is the sky
        viewer.until(lambda: abs(blueness()) < 50)
    assert "own.py" not in viewer.log


def test_the_edit_panel_changes_lights_and_materials(viewer):
    with panel(viewer, "Edit") as (_, power, position, _, colour, roughness, *_):
        viewer.do("mousemove 490 200", "click --repeat 2 --delay 20 1")  # picks the green wall
        assert color(viewer, 480, 200).argmax() == 1
        viewer.fill_in(200, colour, "2020FF")
        viewer.until(lambda: color(viewer, 480, 200).argmax() == 2)
        viewer.fill_in(200, roughness, "7")
        viewer.until(lambda: "roughness" in viewer.log)

        lit = color(viewer, 380, 130).mean()
        viewer.fill_in(200, power, "200")
        viewer.until(lambda: color(viewer, 380, 130).mean() > lit + 40)
        viewer.fill_in(220, position, "9")  # up through the ceiling, and out of its animation
        viewer.until(lambda: color(viewer, 380, 130).mean() < lit / 4)
        viewer.click(220, position, button=3)
        viewer.until(lambda: color(viewer, 380, 130).mean() > lit)


def test_a_double_click_opens_the_edit_panel_even_if_frames_are_slow(viewer):
    (viewer.folder / "own.py").write_text(
        OWN.replace("return frame", "__import__('time').sleep(0.3); return frame")
    )
    viewer.do("key 0", "key F2")
    viewer.until(lambda: viewer.title == "cornell - Own - Hushlight")
    wall = color(viewer, 160, 240)[0]
    viewer.do("mousemove 490 200", "click --repeat 2 --delay 20 1")
    viewer.until(lambda: color(viewer, 160, 240)[0] < wall / 2)  # behind the panel
    viewer.choose("none")
    viewer.click(100, HEADERS["Edit"])
    viewer.do("mousemove 500 200 key F2")
    (viewer.folder / "own.py").write_text(OWN)


def test_the_magnifier_shows_a_denoiser_s_kernel(viewer):
    def extents():
        """Width and height of the pixels of each signal's colour."""
        screen = viewer.screen()
        found = [np.abs(screen - 255 * np.array(one)).max(axis=2) < 1 for one in SIGNALS.values()]
        return [((one.sum(axis=0) > 20).sum(), (one.sum(axis=1) > 20).sum()) for one in found]

    viewer.do("mousemove 60 200 key z")
    assert not np.any(extents())
    viewer.do("key 0")
    viewer.until(lambda: np.all(extents()))
    viewer.settle()
    direct, indirect, specular = (width / height for width, height in extents())
    assert (direct, indirect, 1 / specular) == pytest.approx((1, 5, 5), rel=0.15)
    viewer.do("key z")


def test_a_fault_in_the_user_s_denoiser_can_be_mended_while_the_viewer_runs(viewer):
    (viewer.folder / "own.py").write_text(OWN.replace("to_numpy()", "to_numpy() + oops"))
    viewer.send("key", "0")
    viewer.until(lambda: "press 0" in viewer.log)
    assert 'own.py", line 6' in viewer.log
    (viewer.folder / "own.py").write_text(OWN.replace("to_numpy()", "to_numpy() * (0, 0, 9)"))
    viewer.send("key", "0")
    viewer.until(
        lambda: viewer.title == "cornell - Own - Hushlight" and color(viewer, 320, 130).argmax() == 2
    )
    (viewer.folder / "own.py").write_text(OWN)


@pytest.mark.parametrize(("member", "key"), [("views(self)", "v"), ("kernel_at(self, x, y)", "z")])
def test_a_fault_in_the_user_s_views_or_kernel_leaves_the_window_open(viewer, member, key):
    (viewer.folder / "own.py").write_text(f"{OWN}\n    def {member}:\n        raise KeyError('{member}')\n")
    viewer.send("key", "0")
    viewer.until(lambda: viewer.title == "cornell - Own - Hushlight")
    viewer.send("key", key)
    viewer.until(lambda: f"KeyError('{member}'). Mend it" in viewer.log)
    viewer.until(lambda: viewer.title == "cornell - none - Hushlight")
    viewer.do("key shift+v" if key == "v" else "key z")
    (viewer.folder / "own.py").write_text(OWN)


def test_a_saved_picture_follows_the_window_s_size(viewer):
    window = viewer.window
    viewer.send("windowsize", window, 600, 300)
    viewer.settle()
    viewer.send("key", "F12")
    viewer.until((viewer.folder / "cornell-001.png").exists)
    viewer.send("windowsize", window, WIDTH, HEIGHT)
    assert PIL.Image.open(viewer.folder / "cornell-001.png").size == (120, 60)


def test_a_recording_can_be_replayed(viewer, hushlight):
    _, column = red_wall(viewer)
    viewer.send("key", "r")
    viewer.settle()
    viewer.drag(2, (300, 200), (400, 200))
    viewer.until(lambda: red_wall(viewer)[1] > column + 60)
    viewer.send("key", "r")
    viewer.until(lambda: "Replay it" in viewer.log)
    (config,) = viewer.folder.glob("*.toml")
    first, end = map(int, tomllib.loads(config.read_text())["frames"].split(":"))
    frames = list(imageio_ffmpeg.read_frames(str(config.with_suffix(".mp4"))))[1:]
    assert len(frames) == end - first

    hushlight(
        "record",
        "--config",
        config,
        "--size",
        "128x80",
        "--frames",
        f"{end - 1}:{end}",
        "--warmup",
        0,
        "-o",
        "last.png",
    )
    live = PIL.Image.frombytes("RGB", (128, 80), frames[-1])
    seen, replayed = (np.asarray(one.reduce(8), float) for one in (live, PIL.Image.open("last.png")))
    assert np.abs(seen - replayed).mean() < 5


def test_a_dense_screen_doubles_the_window_and_the_interface(tmp_path, program):
    arguments = f"cornell --backend cpu --size {WIDTH // 2}x{HEIGHT // 2} --scale 0.1 --denoiser spatial"
    with opened(tmp_path, program, arguments, dpi=192) as viewer:
        assert f"{WIDTH}x{HEIGHT}" in viewer.send("getwindowgeometry", viewer.window)
        viewer.click(2 * 150, 2 * 10)
        viewer.click(2 * 160, 2 * 36)
        viewer.until(lambda: viewer.title == "cornell - none - Hushlight")
        viewer.do("key F2")


def test_the_default_window_shrinks_to_a_small_screen(tmp_path, program):
    with opened(tmp_path, program, "cornell --backend cpu --scale 0.1 --denoiser none") as viewer:
        assert f"{WIDTH}x{WIDTH * 9 // 16}" in viewer.send("getwindowgeometry", viewer.window)
        viewer.send("mousemove", 500, 200)


def test_without_a_display_it_points_to_record(tmp_path):
    environment = {k: v for k, v in os.environ.items() if "DISPLAY" not in k} | {
        "XDG_RUNTIME_DIR": str(tmp_path)
    }
    command = [sys.executable, MAIN, "view", "cornell", "--backend", "cpu"]
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    (message,) = result.stderr.splitlines()
    assert result.returncode == 2
    assert "no display" in message and "record" in message
