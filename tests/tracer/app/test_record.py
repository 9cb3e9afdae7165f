import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import imageio_ffmpeg
import numpy as np
import PIL.Image
import pytest
from scipy import ndimage

import scenes
from denoise import exr
from denoise.errors import UsageError
from tracer.app import cameras, encoding, files, staging
from tracer.app.options import Options

pytestmark = pytest.mark.whole_frames

ROOT = Path(__file__).parents[3]
AWKWARD = Path('my "clips" $(of) Zoë\'s; 100%d')
QUICK = ("--size", "48x32", "--warmup", 0, "--denoiser", "none")


def marked():
    """A grey wall that slides right at 60 pixels of 181 a second, with a red lamp of 4 at the top left."""
    scene = scenes.Scene("marked")
    grey = scenes.Material(base_color=(0, 0, 0), specular=0, roughness=1, emission=(0.2, 0.2, 0.2))
    red = scenes.Material(base_color=(0, 0, 0), specular=0, roughness=1, emission=(4, 0, 0))
    wall = scene.add(scenes.shapes.quad((40, 40), grey), translation=(0, 0, -2))
    scene.add(scenes.shapes.quad((0.6, 0.4), red), translation=(-1.5, 0.8, -1))
    scene.add(camera=scenes.Camera(fov_y=np.pi / 2))
    slide = scenes.Track(wall, "translation", [0, 1], [(0, 0, -2), (60 * 4 / 181, 0, -2)])
    scene.animations.append(scenes.Animation("slide", [slide]))
    return scene


def ball():
    scene = scenes.Scene("ball")
    scene.add(scenes.shapes.sphere(1, scenes.Material(base_color=(0.8, 0.1, 0.1), specular=0, roughness=1)))
    scene.add(scenes.shapes.box((0.5,) * 3, scenes.Material(specular=0, roughness=1)), translation=(2, 0, 0))
    scene.environment = scenes.load_environment("0.5,1,1")
    return scene


@pytest.fixture(autouse=True)
def _scenes(monkeypatch):
    monkeypatch.setitem(scenes.BUILTIN, "marked", marked)
    monkeypatch.setitem(scenes.BUILTIN, "ball", ball)


def listed(folder):
    return sorted(path.name for path in Path(folder).iterdir())


def pictures(folder):
    return np.array([PIL.Image.open(path) for path in sorted(Path(folder).glob("[!.]*.png"))], int)


def played(path):
    reader = imageio_ffmpeg.read_frames(str(path))
    about = next(reader)
    return about, np.array([np.frombuffer(f, np.uint8).reshape(*about["size"][::-1], 3) for f in reader], int)


def test_ten_upright_frames_in_each_format(hushlight):
    """R1."""
    common = ("record", "marked", "--size", "321x181", "--frames", 10, "--denoiser", "none", "--warmup", 1)
    common += ("--bounces", 1, "--exposure", 0, "--tonemap", "none")
    hushlight(*common, "-o", AWKWARD / "png")
    hushlight(*common, "-o", AWKWARD / "clip.mp4")
    hushlight(*common, "-o", AWKWARD / "exr" / "f_##.exr", "--passes")
    assert listed(AWKWARD / "exr") == [f"f_{k:02}.exr" for k in range(10)]

    about, video = played(AWKWARD / "clip.mp4")
    assert (about["codec"], about["fps"], about["size"]) == ("h264", 60, (322, 182))
    assert about["pix_fmt"].startswith("yuv420p(tv, bt709/bt709/iec61966-2-1")
    stills = pictures(AWKWARD / "png")
    assert stills.shape == (10, 181, 321, 3)
    for frames, tolerance in ((stills, 0), (video, 3)):
        assert len(frames) == 10
        assert np.abs(frames[:, 10, 20] - (255, 0, 0)).max() <= tolerance
        assert np.abs(frames[:, [10, -1, -1], [-1, 20, -1]] - 124).max() <= tolerance  # 0.2 in sRGB

    last = exr.read(AWKWARD / "exr" / "f_09.exr")
    assert last.color[10, 20] == pytest.approx((4, 0, 0))
    assert last.color[-10, -20] == pytest.approx((0.2, 0.2, 0.2))
    assert last.passes["motion"][-10, -20] == pytest.approx((-1, 0), abs=1e-3)


def test_a_range_and_a_resumed_sequence_have_the_frames_of_the_whole(hushlight):
    hushlight("record", "cornell", *QUICK, "--frames", 6, "-o", "whole")
    hushlight("record", "cornell", *QUICK, "--frames", "2:4", "-o", "parts")
    kept = Path("parts/frame_0002.png").stat().st_mtime_ns
    other_size = ("record", "cornell", *QUICK, "--size", "8x8", "--frames", 6, "-o", "parts", "--resume")
    assert "frame_0002.png is 48x32" in hushlight(*other_size, status=2).err
    assert "4 frames" in hushlight("record", "cornell", *QUICK, "--frames", 6, "-o", "parts", "--resume").out
    assert Path("parts/frame_0002.png").stat().st_mtime_ns == kept
    assert np.array_equal(pictures("parts"), pictures("whole"))
    hushlight("record", "cornell", *QUICK, "--frames", 6, "-o", "parts", "--overwrite", "--seed", 1)
    assert not np.array_equal(pictures("parts"), pictures("whole"))


def test_warm_history_joins_ranges_without_a_jump(hushlight):
    common = ("record", "cornell", "--size", "48x48")
    hushlight(*common, "--frames", "20:22", "-o", "first")
    hushlight(*common, "--frames", "21:22", "-o", "second")
    hushlight(*common, "--frames", "21:22", "-o", "cold", "--warmup", 0)
    before, after = pictures("first")
    step, joint, cold = (
        np.abs(one - before).mean() for one in (after, *pictures("second"), *pictures("cold"))
    )
    assert joint < step + 0.5  # levels of 255
    assert cold > step + 1


def test_warmup_leads_into_each_gap():
    assert staging.with_warmup([0, 1, 3, 9], 2) == [-2, -1, 0, 1, 2, 3, 7, 8, 9]
    assert staging.with_warmup([1, 2], 5, earliest=0) == [0, 1, 2]


def test_denoisers_side_by_side_see_the_same_samples(hushlight):
    common = ("record", "cornell", *QUICK, "--size", "96x64", "--frames", 1, "--exposure", 1)
    hushlight(*common, "-o", "one")
    hushlight(*common, "-o", "two", "--denoisers", "none:spp=4", "none")
    (one,), (two,) = pictures("one"), pictures("two")
    assert two.shape == (64, 192, 3)
    assert np.array_equal(two[26:, 96:], one[26:])
    assert not np.array_equal(two[26:, :96], one[26:])
    assert not np.array_equal(two[:26, 96:], one[:26])  # the label


def test_panels_that_share_their_frames_look_as_they_do_alone(hushlight):
    common = ("record", "ghost-history", "--size", "64x48", "--frames", "3:4", "--warmup", 3)
    names = "none", "svgf", "asvgf"
    hushlight(*common, "-o", "all", "--denoisers", *names)
    for name, panel in zip(names, np.split(pictures("all")[0], 3, axis=1), strict=True):
        hushlight(*common, "-o", name, "--denoiser", name)
        assert np.array_equal(panel[26:], pictures(name)[0, 26:]), name


def test_a_name_that_another_viewer_is_recording_to_is_not_taken(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with files.writing(files.unused("a", ".mp4")) as partial:
        partial.touch()
        assert files.unused("a", ".mp4").name == "a-002.mp4"


def test_a_backdrop_leaves_the_light_alone(hushlight):
    common = ("record", "ball", "--size", "64x48", "--frames", 1, "--denoiser", "accumulate", "--warmup", 15)
    hushlight(*common, "-o", "plain")
    hushlight(*common, "-o", "clear", "--background", "transparent")
    hushlight(*common, "-o", "blue", "--background", "#0000ff")
    hushlight(*common, "-o", "clear.exr", "--background", "transparent")
    (plain,), (clear,), (blue,) = map(pictures, ("plain", "clear", "blue"))
    solid, empty = clear[..., 3] == 255, clear[..., 3] == 0
    assert min(solid.sum(), empty.sum()) > 500 and (~solid & ~empty).sum() > 50
    assert np.abs(clear[solid, :3] - plain[solid]).max() <= 1
    assert (blue[empty] == (0, 0, 255)).all()
    linear = exr.read("clear.exr").color
    assert np.abs(linear[..., 3] * 255 - clear[..., 3]).max() < 0.51
    assert not linear[empty].any()


def test_a_turntable_loops_and_keeps_the_scene_in_view():
    scene = ball()
    path = cameras.turntable(scene, 1.0, seconds=4)
    assert path(4).world_from_camera == pytest.approx(path(0).world_from_camera)
    assert path(2).world_from_camera[[0, 2], 2] == pytest.approx(-path(0).world_from_camera[[0, 2], 2])
    pose = scene.pose(0)
    points = np.vstack([pose.positions(node, node.meshes[0]) for node in scene.nodes])
    reach = []
    for camera in map(path, np.linspace(0, 4, 25)):
        seen = scenes.transforms.transform_points(np.linalg.inv(camera.world_from_camera), points)
        reach.append(np.abs(seen[:, :2] / seen[:, 2:]).max() / np.tan(camera.fov_y / 2))
    assert 0.7 < max(reach) < 1


@pytest.mark.parametrize("frames", [30, 60])
def test_a_quick_turntable_leaves_no_trail_on_its_ground(hushlight, frames):
    """The far ground crosses the picture at tens of pixels a frame, behind a model that hardly moves."""
    common = ("record", "ball", "--orbit", "--ground", "--size", "240x136", "--bounces", 1, "--warmup", 5)
    hushlight(
        *common, "--frames", f"{frames - 1}:{frames}", "--denoiser", "svgf", "--passes", "-o", "last.exr"
    )
    last = exr.read("last.exr")
    clear = ndimage.minimum_filter(last.passes["object_id"] != 0, 7)
    assert (last.color[clear, 0] / last.color[clear, 1]).max() < 1  # all light is cyan, and the ball is red


@pytest.mark.parametrize("flags", [(), ("--orbit",)])
def test_a_ground_lies_under_the_scene_and_is_not_framed(hushlight, flags):
    common = ("record", "ball", *QUICK, "--frames", 1, "--passes", *flags)
    hushlight(*common, "-o", "without.exr")
    hushlight(*common, "-o", "with.exr", "--ground")
    without, grounded = (exr.read(name).passes for name in ("without.exr", "with.exr"))
    assert np.array_equal(grounded["object_id"] == 0, without["object_id"] == 0)
    assert (without["object_id"][-1, 0], *grounded["normal"][-1, 0]) == pytest.approx((-1, 0, 1, 0), abs=1e-4)


def test_the_ground_is_round_so_that_a_turntable_s_horizon_stands_still():
    (floor,) = staging.open_shot("cornell", Options({"ground": True})).scene.nodes[-1].meshes
    a, b, c = np.moveaxis(floor.positions[floor.triangles], 1, 0)
    area, radius = np.cross(b - a, c - a)[:, 1].sum() / 2, np.linalg.norm(floor.positions, axis=1).max()
    assert area == pytest.approx(np.pi * radius**2, rel=0.02)


def test_a_camera_path_passes_through_its_keys_and_holds(tmp_path):
    wanted = [scenes.Camera.look_at((x, 1, 4), (0, x, 0), fov_y=0.5 + x / 10) for x in (0, 1, 3)]
    keys = [cameras.key_of(time, camera) for time, camera in enumerate(wanted)]
    text = "".join("[[keys]]\n" + "".join(f"{k} = {v}\n" for k, v in key.items()) for key in keys)
    (tmp_path / "path.toml").write_text(text)
    path = cameras.read_path(tmp_path / "path.toml")
    for moment, camera in zip((-5, 1, 9), wanted, strict=True):
        assert path(moment).world_from_camera == pytest.approx(camera.world_from_camera)
        assert path(moment).fov_y == pytest.approx(camera.fov_y)
    assert 1 < path(1.5).world_from_camera[0, 3] < 3


@pytest.mark.parametrize(
    ("keys", "named"),
    [
        ("3", "no camera path"),
        ("[{time = 0, eye = [0, 0, 1]}]", "key 1.*target"),
        ("[{time = 0, eye = [0, 0, 1], target = [0, 0, 0], roll = 2}]", "roll"),
        ("[{time = 0, eye = [0, nan, 1], target = [0, 0, 0]}]", "eye"),
        ("[{time = 0, eye = [0, 0, 0], target = [0, 0, 0]}]", "key 1"),
        ("[" + "{time = 0, eye = [0, 0, 1], target = [0, 0, 0]}," * 2 + "]", "order"),
    ],
)
def test_a_bad_camera_path_is_refused(tmp_path, keys, named):
    (tmp_path / "path.toml").write_text(f"keys = {keys}")
    with pytest.raises((UsageError, scenes.SceneError), match=rf"path\.toml.*{named}"):
        cameras.read_path(tmp_path / "path.toml")


@pytest.mark.parametrize("shape", [(1, 1), (3, 50)])
@pytest.mark.parametrize("opaque", [False, True])
def test_a_png_holds_its_picture_exactly(tmp_path, shape, opaque):
    picture = np.random.default_rng(0).integers(0, 255, (*shape, 4), np.uint8)
    picture[..., 3] |= 255 * opaque
    encoding.write_png(tmp_path / "a.png", picture)
    PIL.Image.open(tmp_path / "a.png").verify()
    assert np.array_equal(PIL.Image.open(tmp_path / "a.png"), picture[..., : 4 - opaque])


def test_the_queue_is_bounded_and_keeps_the_order():
    done, backlog, gate = [], [], threading.Semaphore(0)
    with encoding.background(workers=1) as submit:
        threading.Timer(0.05, gate.release, [50]).start()
        for number in range(50):
            submit(lambda k: (gate.acquire(), done.append(k)), number)
            backlog.append(number + 1 - len(done))
    assert done == list(range(50))
    assert max(backlog) <= 3


def recording(folder, name, started):
    """A process that records, in a group of its own as in a terminal, once `started()` holds."""
    command = f"record cornell --backend cpu --size 64x64 --denoiser none --warmup 0 --frames 99999 -o {name}"
    process = subprocess.Popen(
        [sys.executable, ROOT / "main.py", *command.split()],
        cwd=folder,
        process_group=0,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    while not started():
        assert process.poll() is None
        time.sleep(0.02)
    return process


def test_after_ctrl_c_the_video_plays(tmp_path):
    """R2."""
    process = recording(tmp_path, "clip.mp4", lambda: any(path.stat().st_size for path in tmp_path.iterdir()))
    os.killpg(process.pid, signal.SIGINT)
    assert process.wait() == 130
    assert listed(tmp_path) == ["clip.mp4"]
    _, frames = played(tmp_path / "clip.mp4")
    assert frames[-1].mean() > 30


def test_after_a_kill_frames_are_whole_and_resume_completes_them(tmp_path, hushlight):
    """R2."""
    process = recording(tmp_path, "out", (tmp_path / "out" / "frame_0005.png").exists)
    process.kill()
    process.wait()
    count = len(pictures("out")) + 8
    hushlight("record", "cornell", *QUICK, "--size", "64x64", "--frames", count, "-o", "out", "--resume")
    assert listed("out") == [f"frame_{k:04}.png" for k in range(count)]


FULL_DISK = """
import resource, sys, numpy as np
from pathlib import Path
from denoise import exr
from tracer.app import files, output
resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))
pattern = files.Pattern(Path(sys.argv[1]))
with output.frames_to(pattern, (256, 256), 60) as write:
    for k in range(40):
        pixels = np.random.default_rng(k).integers(0, 256 if k else 1, (256, 256, 4), np.uint8)
        write(k, exr.Picture(pixels.astype(np.float32)) if pattern.format == "exr" else pixels)
"""


@pytest.mark.parametrize(("name", "left"), [("#.png", ["0.png"]), ("#.exr", ["0.exr"]), ("clip.mp4", [])])
def test_a_full_disk_leaves_only_whole_files(tmp_path, name, left):
    """R2. Only the first frame, which is blank, fits."""
    command = [sys.executable, "-B", "-c", FULL_DISK, tmp_path / name]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert f"UsageError: Cannot write {tmp_path}" in result.stderr.splitlines()[-1]
    assert listed(tmp_path) == left
