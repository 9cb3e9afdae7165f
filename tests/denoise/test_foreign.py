"""`hushlight denoise` and `denoise.foreign`, on our own files, on Blender's, and on layers made here."""

import subprocess
from pathlib import Path

import numpy as np
import OpenImageIO as oiio
import PIL.Image
import pytest
from scipy import ndimage

from denoise import exr, foreign, metrics
from denoise.errors import UsageError

pytestmark = pytest.mark.whole_frames

CYCLES_FRAMES = 10
ALBEDO = np.repeat(0.2 + 0.6 * (np.indices((24, 32)).sum(axis=0) % 2)[..., None], 3, axis=2)


def save(path, **layers):
    """Layers are given as `name_COMPONENTS=array`; one with no name has bare channels."""
    names = [f"{key.rpartition('_')[0]}.{c}".lstrip(".") for key in layers for c in key.rpartition("_")[2]]
    pixels = np.dstack(list(layers.values())).astype(np.float32)
    spec = oiio.ImageSpec(pixels.shape[1], pixels.shape[0], len(names), oiio.FLOAT)
    spec.channelnames = names
    output = oiio.ImageOutput.create(str(path))
    assert output.open(str(path), spec) and output.write_image(pixels) and output.close()


def samples(seed):
    return ALBEDO * np.random.default_rng(seed).exponential(1, (24, 32, 1))


def error(image):
    return np.sqrt(np.mean((image[..., :3] / ALBEDO - 1) ** 2))


@pytest.mark.parametrize("spp", [0.5, 1])
def test_our_own_passes_give_the_live_result(hushlight, spp):
    hushlight(
        "record", "cornell", "--size", "33x17", "--spp", spp, "--frames", 5, "--passes", "-o", "in/f_##.exr"
    )
    printed = hushlight("denoise", "in/f_##.exr", "-o", "out")
    assert "gradient" not in printed.err
    assert exr.read("out/frame_0004.exr").color == pytest.approx(
        exr.read("in/f_04.exr").color, rel=1e-3, abs=1e-5
    )


def test_a_channel_map_numbers_and_alpha(hushlight):
    alpha = np.linspace(0, 1, 24 * 32).reshape(24, 32)
    for number in range(1001, 1009):
        save(
            f"s.{number}.exr",
            rad_RGB=samples(number),
            rad_A=alpha,
            kd_RGB=ALBEDO,
            mv_XY=np.zeros((24, 32, 2)),
        )
    printed = hushlight(
        "denoise", "s.####.exr", "-o", "d.####.exr", "--channels", "noisy=rad", "albedo=kd", "motion=mv"
    )
    assert "no normal or depth" in printed.err and "no gradient" in printed.err
    first, last = (exr.read(f"d.{number}.exr").color for number in (1001, 1008))
    assert max(error(last), error(first)) < 0.25 * error(samples(0))
    assert last[..., 3] == pytest.approx(alpha)
    hushlight("denoise", "s.####.exr", "--frames", "1003:1004", "-o", "one.png", "--channels", "noisy=rad")
    assert np.abs(np.asarray(PIL.Image.open("one.png"))[..., 3] - 255 * alpha).max() < 0.51


def test_a_map_can_negate_scale_reorder_and_drop(tmp_path):
    values = np.random.default_rng(0).random((4, 4, 2))
    save(
        tmp_path / "a.exr",
        _RGB=np.ones((4, 4, 3)),
        flow_XY=values,
        _Z=values[..., 0],
        albedo_RGB=np.ones((4, 4, 3)),
    )
    layout = foreign.survey(tmp_path / "a.exr", {"motion": "-flow.Y, flow.X*1920", "albedo": "none"})
    arrays = foreign.read(tmp_path / "a.exr", layout)
    assert set(arrays) == {"noisy", "motion", "depth"}
    assert arrays["motion"] == pytest.approx(values[..., ::-1] * (-1, 1920))


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ("gap_#.exr -o out", ["gap_2.exr", "missing"]),
        ("size_#.exr -o out", ["size_2.exr", "8x8"]),
        ("lack_#.exr -o out", ["lack_2.exr", "albedo.R"]),
        ("cut_#.exr -o out", ["cut_2.exr"]),
        ("absent_#.exr -o out", ["absent_#.exr"]),
        ("absent.exr -o out", ["absent.exr"]),
        ("gap_1.exr -o out --channels albedo=kd", ["gap_1.exr", "kd"]),
        ("gap_1.exr -o out --channels colour=R", ["colour", "noisy"]),
        ("gap_1.exr -o out --channels motion=R,G,B", ["motion", "2"]),
        ("gap_1.exr -o out --normal size_2.exr", ["size_2.exr", "normal"]),
        ("grey.exr -o out", ["grey.exr", "noisy"]),
        ("layers.exr -o out", ["layers.exr", "back.Combined"]),
        ("gap_1.exr -o gap_1.exr --overwrite", ["gap_1.exr", "inputs"]),
    ],
)
def test_bad_frames_are_named_before_anything_is_written(hushlight, arguments, named):
    for name in ("gap_1", "gap_3", "size_1", "lack_1", "cut_1"):
        save(f"{name}.exr", _RGB=samples(0), albedo_RGB=ALBEDO)
    save("size_2.exr", _RGB=ALBEDO[:8, :8], albedo_RGB=ALBEDO[:8, :8])
    save("lack_2.exr", _RGB=ALBEDO)
    save("grey.exr", _Y=ALBEDO[..., 0])
    save("layers.exr", **{"back.Combined_RGB": ALBEDO, "front.Combined_RGB": ALBEDO})
    Path("cut_2.exr").write_bytes(Path("cut_1.exr").read_bytes()[:100])
    before = {path: path.read_bytes() for path in Path().iterdir()}
    (message,) = hushlight("denoise", *arguments.split(), status=2).err.splitlines()
    assert all(word in message for word in named)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_arrays_use_history_only_with_motion(backend):
    alone, still = foreign.ArrayDenoiser("svgf"), foreign.ArrayDenoiser("svgf")
    without = [alone(samples(seed), albedo=ALBEDO) for seed in range(8)]
    steady = [still(samples(seed), albedo=ALBEDO, motion=0) for seed in range(8)]
    assert without[-1] == pytest.approx(foreign.ArrayDenoiser("svgf")(samples(7), albedo=ALBEDO))
    assert np.abs(steady[-1] - steady[-2]).mean() < np.abs(without[-1] - without[-2]).mean() / 2
    assert still(np.full((5, 7, 4), (np.nan, 1, 1, 0.5)))[2, 2] == pytest.approx((0, 1, 1, 0.5), abs=0.01)
    with pytest.raises(UsageError, match="shape"):
        still(np.ones((5, 7)))


def test_a_still_with_its_guides_in_files_of_their_own(hushlight, assets):
    folder = assets / "frames" / "cornell_1spp"
    guides = ("--albedo", folder / "albedo.hdr", "--normal", folder / "normal.hdr")
    hushlight("denoise", folder / "color.hdr", *guides, "-o", "out.exr")
    noisy, clean, result = (
        exr.read(path).color for path in (folder / "color.hdr", folder / "color-64spp.hdr", "out.exr")
    )
    assert metrics.psnr(result, clean) > metrics.psnr(noisy, clean) + 10
    assert metrics.energy_ratio(result, clean) == pytest.approx(1, abs=0.03)  # the lamp has no halo
    normals = foreign.read_guide(folder / "normal.hdr", "normal", noisy.shape[1::-1])
    assert np.median(np.linalg.norm(normals, axis=2)) == pytest.approx(1, abs=0.02)


@pytest.fixture(scope="module")
def cycles(tmp_path_factory, program):
    folder, script = tmp_path_factory.mktemp("cycles"), Path(__file__).with_name("cycles_scene.py")
    command = [program("blender"), "-b", "--factory-startup", "--python-exit-code", "1", "-P", script]
    subprocess.run([*command, "--", folder, str(CYCLES_FRAMES)], check=True, capture_output=True)
    return folder


def passes(path):
    return foreign.read(path, foreign.survey(path))


def test_cycles_motion_leads_to_the_frame_before(cycles):
    before, now = (passes(cycles / f"guides_{number:04}.exr") for number in (4, 5))
    hit = now["depth"][..., 0] < 1e9

    def mismatch(signs):
        source = np.indices(hit.shape) + np.moveaxis((now["motion"] * signs)[..., ::-1], 2, 0)
        moved = ndimage.map_coordinates(before["albedo"][..., 0], source, order=1, mode="nearest")
        return np.abs(moved - now["albedo"][..., 0])[hit].mean()

    assert 2 * mismatch((1, 1)) < min(mismatch(signs) for signs in [(1, -1), (-1, 1), (0, 0)])


def test_cycles_light_passes_add_up_to_its_image(cycles):
    arrays = passes(cycles / "lights_0005.exr")
    assert arrays["direct_diffuse"].any()
    assert sum(arrays[name] for name in ("emission", *foreign.SIGNALS)) == pytest.approx(
        arrays["noisy"], abs=1e-3
    )


@pytest.mark.parametrize("kind", ["guides", "lights"])
def test_a_cycles_sequence_needs_no_options(cycles, hushlight, kind):
    assert "could use" not in hushlight("denoise", cycles / f"{kind}_####.exr", "-o", "out").err
    noisy, clean = (passes(cycles / f"{name}_{CYCLES_FRAMES:04}.exr") for name in (kind, "clean"))
    result = exr.read(f"out/frame_{CYCLES_FRAMES:04}.exr").color
    assert np.array_equal(result[..., 3:], noisy["alpha"])
    # The outline is left out: at one sample, alpha is as ragged as the colour, and it is kept as it is.
    inside = ndimage.binary_erosion(clean["alpha"][..., 0] == 1, iterations=2)
    gain = np.subtract(
        *(metrics.psnr(one[inside, :3], clean["noisy"][inside]) for one in (result, noisy["noisy"]))
    )
    assert gain > 10
    assert metrics.energy_ratio(result[..., :3], clean["noisy"]) == pytest.approx(1, abs=0.04)


def part(names, size=(4, 3), corner=(0, 0), name="", **attributes):
    """The header of a part of an EXR whose display window is 4x3."""
    spec = oiio.ImageSpec(*size, len(names), oiio.FLOAT)
    spec.channelnames, (spec.x, spec.y), spec.full_width, spec.full_height = list(names), corner, 4, 3
    spec.attribute("oiio:subimagename", name)
    for key, value in attributes.items():
        spec.attribute(key, f"float[{len(value)}]", value)
    return spec


def save_parts(path, *specs):
    """Part k holds k + 1 everywhere."""
    output = oiio.ImageOutput.create(str(path))
    assert output.open(str(path), specs)
    for k, spec in enumerate(specs):
        assert not k or output.open(str(path), spec, "AppendSubimage")
        assert output.write_image(np.full((spec.height, spec.width, spec.nchannels), k + 1, np.float32))
    assert output.close()
    return Path(path)


def test_parts_with_the_same_channels_stay_apart(tmp_path):
    parts = part("RGB", name="main"), part("RGB", name="albedo"), part("XYZ", name="N"), part("Z", name="far")
    path = save_parts(tmp_path / "parts.exr", *parts)
    arrays = foreign.read(path, foreign.survey(path))
    assert {name: values.mean() for name, values in arrays.items()} == dict(
        noisy=1, albedo=2, normal=3, depth=4
    )


def test_data_windows_are_placed_and_overscan_and_primaries_are_kept(hushlight):
    for k, corner in enumerate([(0, 0), (2, 1)]):
        save_parts(f"cropped_{k}.exr", part("RGB", (2, 2), corner))
    hushlight("denoise", "cropped_#.exr", "--denoiser", "none", "-o", "placed_#.exr")
    assert exr.read("placed_1.exr").color[..., 0].tolist() == [[0, 0, 0, 0], [0, 0, 1, 1], [0, 0, 1, 1]]
    aces = (0.713, 0.293, 0.165, 0.83, 0.128, 0.044, 0.32168, 0.33767)
    save_parts("wide.exr", part("RGB", (6, 5), (-1, -1), chromaticities=aces))
    hushlight("denoise", "wide.exr", "--denoiser", "none", "-o", "clean.exr")
    spec = oiio.ImageInput.open("clean.exr").spec()
    assert (spec.x, spec.y, spec.width, spec.full_x, spec.full_width) == (-1, -1, 6, 0, 4)
    assert spec.getattribute("chromaticities") == pytest.approx(aces)


@pytest.mark.parametrize("text", [b"channels", b"chlist"])
def test_a_header_that_is_not_text_is_refused(tmp_path, text):
    save(path := tmp_path / "frame.exr", _RGB=ALBEDO, albedo_RGB=ALBEDO)
    path.write_bytes(path.read_bytes().replace(text, text[:-1] + b"\xae"))
    for read in (foreign.survey, exr.read):
        with pytest.raises(UsageError, match=r"frame\.exr"):
            read(path)


@pytest.mark.parametrize("suffix", ["png", "tif", "bmp", "tga"])
def test_eight_bit_colour_is_srgb(tmp_path, suffix):
    PIL.Image.new("RGB", (4, 3), (188, 188, 188)).save(path := tmp_path / f"grey.{suffix}")
    assert foreign.read(path, foreign.survey(path))["noisy"] == pytest.approx(0.503, abs=0.001)


def test_the_albedo_that_cycles_finds_beyond_a_mirror_is_left_out(tmp_path):
    normals = np.random.default_rng(0).normal(size=(2, 24, 32, 3))
    first, reflected = normals / np.linalg.norm(normals, axis=3, keepdims=True)
    mirror = (np.arange(32) < 12)[:, None]
    followed = np.where(mirror, reflected, first)[..., [1, 2, 0]]  # as a turned camera sees them
    passes = {"Combined_RGB": ALBEDO, "Denoising Albedo_RGB": ALBEDO, "Normal_XYZ": first}
    save(path := tmp_path / "a.exr", **passes, **{"Denoising Normal_XYZ": followed})
    arrays = foreign.read(path, foreign.survey(path))
    assert set(arrays) == {"noisy", "albedo", "normal"} and (arrays["albedo"][:, :12] == 0.5).mean() > 0.98
    assert arrays["albedo"][:, 12:] == pytest.approx(ALBEDO[:, 12:])


def test_a_folder_of_frames_gets_its_pattern_as_advice(hushlight):
    Path("shot").mkdir()
    Path("shot/v2.0001.exr").touch()
    assert '"shot/v2.####.exr"' in hushlight("denoise", "shot", "-o", "out", status=2).err
