import json
import signal
from dataclasses import fields
from pathlib import Path

import numpy as np
import PIL.Image
import pytest
import tomli_w

import scenes
from denoise import catalog, exr
from denoise.errors import UsageError
from tracer import Renderer, TraceSettings
from tracer.app import cli, options, staging

pytestmark = pytest.mark.whole_frames

SMALL = ("cornell", "--size", "32x24")


@pytest.mark.parametrize(
    ("command", "named"),
    [
        ("record absent.glb -o out", "absent.glb"),
        ("record damaged.glb -o out", "damaged.glb"),
        ("record cornel -o out", "cornell"),
        ("recrod cornell", "record"),
        ("record cornell", "-o"),
        ("record cornell -o out --bounce 2", "--bounces"),
        ("record cornell -o out --denoiser svg", "svgf"),
        ("record cornell -o out --denoisers svgf:sp=2", "spp"),
        ("record cornell -o out --camera side", "side"),
        ("record cornell -o out --camera absent.toml", "absent.toml"),
        ("record cornell -o out --camera 0 --orbit", "--orbit"),
        ("record cornell -o out --orbit-frames 60", "--orbit"),
        ("record cornell -o out --animation 7", "animation"),
        ("record cornell -o out --env absent.hdr", "absent.hdr"),
        ("record cornell -o out --size 0x10", "0x10"),
        ("record cornell -o out --size 99999x99999", "8192"),
        ("record cornell -o out --size big", "1280x720"),
        ("record cornell -o out --spp 1.5", "0.5"),
        ("record cornell -o out --spp nan", "spp"),
        ("record cornell -o out --bounces 2.5", "whole number"),
        ("record cornell -o out --fps 0", "fps"),
        ("record cornell -o out --frames 5:5", "5:5"),
        ("record cornell -o out --frames 99999999999", "1,000,000"),
        ("record cornell -o out --tonemap aces", "agx"),
        ("record cornell -o out --backend opengl", "vulkan"),
        ("record cornell -o out --background blue", "RRGGBB"),
        ("record cornell -o out --config damaged.glb", "TOML"),
        ("record cornell -o out --passes", "EXR"),
        ("record cornell -o clip.mp4 --resume", "resumed"),
        ("record cornell -o clip.mp4 --background transparent", "transparency"),
        ("record cornell -o clip.avi", ".mp4"),
        ("record cornell -o frame.png", "frame_####.png"),
        ("record cornell -o kept.mp4", "--overwrite"),
        ("record cornell -o kept_####.png", "kept_0007.png"),
        ("record cornell -o kept.mp4/inside/", "not a folder"),
        ("record absent.glb -o kept.mp4 --overwrite", "absent.glb"),
        ("render cornell -o kept_0007.png", "--overwrite"),
        ("render cornell -o still.jpg", ".exr"),
        ("render absent.glb -o ~nobody-by-this-name/still.png", "absent.glb"),
        ("render cornell -o still.png --spp 0.5", "whole number"),
    ],
)
def test_a_mistake_is_one_message_and_harms_nothing(hushlight, command, named):
    before = {"damaged.glb": b"glTF\x02\0\0\0\xff", "kept.mp4": b"mine", "kept_0007.png": b"mine"}
    for name, content in before.items():
        Path(name).write_bytes(content)
    printed = hushlight(*command.split(), status=2)
    (message,) = printed.err.splitlines()
    assert named in message
    assert printed.out == ""
    assert {path.name: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize("name", cli.COMMANDS)
def test_every_setting_of_a_command_is_a_flag_in_its_help_and_in_the_manual(name):
    text = cli._parser(name).format_help()
    manual = (Path(__file__).parents[3] / "docs" / "command-line.md").read_text(encoding="utf-8")
    for declared in (declared for group in cli.COMMANDS[name].groups for declared in fields(group)):
        flag = f"--{declared.name.replace('_', '-')}"
        assert flag in text
        assert flag in manual


def test_no_other_argument_is_mistaken_for_a_setting():
    for command in cli.COMMANDS.values():
        names = {form.get("dest", flags.split()[-1].lstrip("-")) for flags, form in command.arguments.items()}
        assert not names & set(options.FIELDS)


def test_flags_override_the_settings_file_which_overrides_the_command(tmp_path):
    (tmp_path / "room.obj").touch()
    config = tmp_path / "settings.toml"
    config.write_text('\ufeffscene = "room.obj"\r\nspp = 4\r\nseed = 3\r\nspecular-bounces = 2\r\n', "utf-8")
    _, chosen, rest = cli._parse(
        ["render", "-o", "a.png", "--config", str(config), "--seed", "5", "--no-roulette"]
    )
    assert chosen[TraceSettings] == TraceSettings(
        spp=4, bounces=8, specular_bounces=2, seed=5, roulette=False
    )
    assert rest["scene"] == str(tmp_path / "room.obj")


def test_paths_count_from_the_settings_file_and_names_stay_names(tmp_path):
    config = tmp_path / "settings.toml"
    paths = {"scene": "a.GLB", "env": "b.hdr", "camera": "c.toml", "weights": "d", "cache": "e"}
    names = {"scene": "random:3", "env": "1,1,0.5", "camera": "Camera.001", "animation": "walk.left"}
    for given, expected in (
        (paths, {name: str(tmp_path / path) for name, path in paths.items()}),
        (names, names),
        ({"env": "~/b.hdr"}, {"env": str(Path.home() / "b.hdr")}),
    ):
        config.write_text(tomli_w.dumps(given))
        assert options.from_file(config) == expected


@pytest.mark.parametrize(
    ("line", "named"),
    [
        (r'scene = "C:\Users\me\a.glb"', "backslash"),
        (r'scene = "models\chair.glb"', "backslash"),
        (r'scene = "models\table.glb"', "backslash"),
        ("bounce = 2", "bounces"),
        ("overwrite = true", "no setting"),
        ("bounces = true", "whole number"),
        ("size = [4, 4]", "text"),
        ("stability = 2", "stability"),
        ("roulette = 1", "true or false"),
        pytest.param("spp = " + "9" * 400, "spp", id="beyond a float"),
        pytest.param("seed = " + "9" * 400, "seed", id="beyond any number"),
        ('denoiser = "mine.py:Mine"', "run code"),
    ],
)
def test_a_bad_settings_file_is_refused_by_name(tmp_path, line, named):
    (tmp_path / "bad.toml").write_text(line)
    with pytest.raises(UsageError, match=rf"bad\.toml.*{named}"):
        options.from_file(tmp_path / "bad.toml")


@pytest.mark.parametrize("name", ["svgf", "C:/mine.py:Mine"])
def test_a_variant_changes_only_what_it_names(name):
    base = options.Options({"seed": 4})
    assert base.variant(name).values == {"seed": 4, "denoiser": name}
    changed = base.variant(f"{name}:spp=0.5,quality=fast,roulette=false").values
    assert changed == {"seed": 4, "denoiser": name, "spp": 0.5, "quality": "fast", "roulette": False}


def test_render_is_the_reference(backend, hushlight):
    printed = hushlight("render", *SMALL, "--spp", 8, "--time", 2, "-o", "still.exr")
    assert f"Running on {backend}" in printed.err
    expected = Renderer(scenes.load("cornell"), (32, 24), bounces=8, specular_bounces=16).reference(2, 8)
    assert np.array_equal(exr.read("still.exr").color, expected.to_numpy())


@pytest.mark.filterwarnings("error")
def test_a_model_that_only_its_labels_light_is_offered_the_sky(assets):
    model = str(assets / "gltf" / "TransmissionTest" / "TransmissionTest.glb")
    with pytest.warns(scenes.SceneWarning, match="--env sky"):
        staging.open_shot(model, options.Options())
    staging.open_shot(model, options.Options({"env": "none"}))
    staging.open_shot("cornell", options.Options())


def test_a_black_picture_gets_a_hint(hushlight):
    assert "nearly black" in hushlight("render", *SMALL, "--spp", 1, "--light-scale", 0, "-o", "a.png").err
    assert "nearly black" not in hushlight("render", *SMALL, "--spp", 4, "-o", "b.png").err
    assert PIL.Image.open("b.png").size == (32, 24)


def test_bench_accounts_for_the_frame(backend, hushlight):
    arguments = ("bench", *SMALL, "--frames", 3, "--warmup", 1, "--denoiser", "none")
    report = json.loads(hushlight(*arguments, "--json").out)
    assert (report["backend"], report["size"], report["frames"]) == (backend, [32, 24], 3)
    assert {"trace", "denoise", "display"} <= set(report["stages_ms"])
    assert {"device", "frame_ms", "frame_p99_ms", "download_ms"} <= set(report)
    assert report["memory_mb"] > 32 * 24 * 96 / 1e6  # the frame alone
    assert "whole frame" in hushlight(*arguments).out


def test_info_lists_what_there_is(backend, hushlight):
    text = hushlight("info").out
    assert all(name in text for name in (*scenes.BUILTIN, *catalog.NAMES, "cuda", "vulkan", "chosen by auto"))
    assert json.loads(hushlight("info", "--json").out)["backend"] == backend


def test_names_cannot_steer_the_terminal(hushlight):
    assert "\x1b" not in hushlight("record", "\x1b[2Jroom.glb", "-o", "out", status=2).err


def test_termination_is_an_interrupt(hushlight, monkeypatch):
    before = signal.getsignal(signal.SIGTERM)
    monkeypatch.setattr(scenes, "load", lambda _: signal.raise_signal(signal.SIGTERM))
    assert "Interrupted" in hushlight("render", "-o", "x.png", status=130).err
    assert signal.getsignal(signal.SIGTERM) is before


def test_ranges_of_one_turntable_join(hushlight):
    common = ("record", *SMALL, "--orbit", "--env", "sky", "--denoiser", "none", "--warmup", 0)
    hushlight(*common, "--frames", 4, "-o", "whole_#.png")
    hushlight(*common, "--frames", "0:2", "--orbit-frames", 4, "-o", "part_#.png")
    hushlight(*common, "--frames", "0:2", "-o", "quick_#.png")
    whole, part, quick = (Path(f"{name}_1.png").read_bytes() for name in ("whole", "part", "quick"))
    assert whole == part != quick
