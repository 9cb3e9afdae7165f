"""Drives the real window on a virtual screen, with real key and mouse events."""

import os
import subprocess
import sys
import time
import tomllib
from pathlib import Path

import imageio_ffmpeg
import numpy as np
import PIL.Image
import PIL.ImageGrab
import pytest

from denoise import catalog

pytestmark = pytest.mark.whole_frames

MAIN = Path(__file__).parents[3] / "main.py"
PATIENCE = 240  # seconds; only a failure waits this long
WIDTH, HEIGHT = 640, 400


class Viewer:
    def __init__(self, folder, display):
        self.folder, self.display = folder, display
        self.environment = os.environ | {
            "DISPLAY": display,
            "WAYLAND_DISPLAY": "none",
            "XDG_SESSION_TYPE": "x11",
        }
        command = f"cornell --backend cpu --size {WIDTH}x{HEIGHT} --scale 0.2 --denoiser none --exposure 1"
        with (folder / "log").open("w") as log:
            self.process = subprocess.Popen(
                [sys.executable, MAIN, *command.split()], cwd=folder, env=self.environment, stderr=log
            )

    def send(self, *words):
        command = ["xdotool", *map(str, words)]
        return subprocess.run(command, env=self.environment, capture_output=True, text=True).stdout.strip()

    def until(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not (result := condition()):
            assert self.process.poll() is None, self.log
            assert time.monotonic() < deadline, self.log
            time.sleep(0.1)
        return result

    def settle(self):
        """Waits until the viewer has drawn a few frames, and so has taken in the events before them."""
        for _ in range(3):
            before = self.screen()
            self.until(lambda before=before: not np.array_equal(self.screen(), before))

    def click(self, x, y):
        self.send("mousemove", x, y)
        self.settle()
        self.send("click", 1)
        self.settle()

    def drag(self, button, start, end):
        for words in (("mousemove", *start), ("mousedown", button), ("mousemove", *end), ("mouseup", button)):
            self.send(*words)
            self.settle()

    def choose(self, name):
        self.send("key", list(catalog.NAMES).index(name) + 1)
        self.until(lambda: self.title == f"cornell - {name} - Hushlight")

    def screen(self):
        return np.asarray(PIL.ImageGrab.grab((0, 0, WIDTH, HEIGHT), xdisplay=self.display), float)

    def red_wall(self):
        """How many pixels it has, and their mean column."""
        red, green, _ = np.moveaxis(self.screen(), 2, 0)
        columns = np.nonzero((red > 60) & (red > 1.8 * green))[1]
        return np.array([len(columns), columns.mean() if len(columns) else -1])

    def grain(self, left=280, right=360):
        """Of the back wall."""
        wall = self.screen()[100:150:5, left:right:5]
        return np.abs(np.diff(wall, 2, axis=1)).mean()

    @property
    def title(self):
        return self.send("search", "--name", "Hushlight", "getwindowname")

    @property
    def log(self):
        return (self.folder / "log").read_text()


@pytest.fixture(scope="module")
def running(tmp_path_factory, program):
    program("xdotool")
    command = [program("Xvfb"), "-displayfd", "1", "-screen", "0", f"{WIDTH}x{HEIGHT}x24", "-nolisten", "tcp"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        viewer = Viewer(tmp_path_factory.mktemp("viewer"), f":{server.stdout.readline().strip()}")
        try:
            viewer.until(lambda: viewer.red_wall()[0] > 1000)
            viewer.send("mousemove", 500, 200, "key", "F2")
            yield viewer
            viewer.send("keydown", "ctrl")
            viewer.settle()
            viewer.send("keydown", "--delay", 0, "q", "keyup", "--delay", 0, "ctrl", "q")  # within one frame
            assert viewer.process.wait(PATIENCE) == 0, viewer.log
        finally:
            viewer.process.kill()
            server.terminate()


@pytest.fixture
def viewer(running):
    """With raw samples, the scene's own camera and no panels."""
    running.choose("none")
    running.send("mousemove", 500, 200, "key", "c")
    running.until(lambda: running.red_wall()[0] > 15_000 and 130 < running.red_wall()[1] < 200)
    return running


def test_keys_and_the_menu_switch_the_denoiser(viewer):
    raw = viewer.grain()
    viewer.choose("svgf")
    viewer.until(lambda: viewer.grain() < raw / 3)
    viewer.send("key", "F2")
    viewer.click(150, 10)
    viewer.click(160, 36)  # the first entry
    viewer.send("key", "F2")
    viewer.until(lambda: viewer.title == "cornell - none - Hushlight" and viewer.grain() > raw / 2)


def test_the_mouse_orbits_pans_and_zooms(viewer):
    area, column = viewer.red_wall()
    viewer.drag(2, (300, 200), (400, 200))
    viewer.until(lambda: viewer.red_wall()[1] > column + 60)
    viewer.send("click", "--repeat", 6, 5)
    viewer.until(lambda: viewer.red_wall()[0] < area / 2)
    area, _ = viewer.red_wall()
    viewer.drag(1, (400, 200), (370, 200))  # the camera goes right, and sees more of the left wall
    viewer.until(lambda: viewer.red_wall()[0] > 1.3 * area)


def test_keys_fly(viewer):
    _, column = viewer.red_wall()
    viewer.send("keydown", "a")
    viewer.until(lambda: viewer.red_wall()[1] > column + 60)
    viewer.send("keyup", "a")


def test_the_split_can_be_dragged(viewer):
    raw = viewer.grain()
    viewer.choose("svgf")
    viewer.send("key", "x")
    viewer.until(lambda: viewer.grain(250, 310) < raw / 3 and viewer.grain(335, 395) > raw / 2)
    viewer.drag(1, (320, 250), (230, 250))
    viewer.until(lambda: viewer.grain(250, 310) > raw / 2)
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


def test_a_saved_picture_follows_the_window_s_size(viewer):
    window = viewer.send("search", "--name", "Hushlight")
    viewer.send("windowsize", window, 600, 300)
    viewer.settle()
    viewer.send("key", "F12")
    viewer.until((viewer.folder / "cornell-001.png").exists)
    viewer.send("windowsize", window, WIDTH, HEIGHT)
    assert PIL.Image.open(viewer.folder / "cornell-001.png").size == (120, 60)


def test_a_recording_can_be_replayed(viewer, hushlight):
    _, column = viewer.red_wall()
    viewer.send("key", "r")
    viewer.settle()
    viewer.drag(2, (300, 200), (400, 200))
    viewer.until(lambda: viewer.red_wall()[1] > column + 60)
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


def test_without_a_display_it_points_to_record(tmp_path):
    environment = {k: v for k, v in os.environ.items() if "DISPLAY" not in k} | {
        "XDG_RUNTIME_DIR": str(tmp_path)
    }
    command = [sys.executable, MAIN, "view", "cornell", "--backend", "cpu"]
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    (message,) = result.stderr.splitlines()
    assert result.returncode == 2
    assert "no display" in message and "record" in message
