import numpy as np
import OpenImageIO as oiio
import pytest

from denoise import exr
from denoise.channels import CHANNELS
from denoise.errors import UsageError
from denoise.frame import Frame, View
from denoise.image import Image

pytestmark = pytest.mark.usefixtures("backend")


@pytest.fixture
def picture():
    random = np.random.default_rng(2)
    values = {name: random.uniform(0.1, 9e4, (5, 7, len(c.components))) for name, c in CHANNELS.items()}
    values["motion"] *= -1
    frame = Frame.from_arrays(values, gradient=random.random((2, 3, 4)))
    frame.view = View(np.diag([1.0, -1, -1, 1]), (5.0, 6.0, 3.5, 2.5))
    frame.index, frame.jitter, frame.pre_exposure = 7, (0.25, np.float32(-0.125)), 3.0
    return exr.download(Image.from_numpy(values["noisy"]), frame)


def test_a_frame_comes_back_from_its_file(picture, tmp_path):
    path = tmp_path / "l'été 1.partial"
    exr.write(path, picture)
    path = path.rename(path.with_suffix(".exr"))
    names = set(oiio.ImageInput.open(str(path)).spec().channelnames)
    assert {"R", "noisy.G", "albedo.B", "normal.X", "depth.Z", "motion.U"} <= names
    assert exr.has_frame(path)
    found = exr.read(path)
    frame = exr.upload(found)
    np.testing.assert_array_equal(found.color, picture.color)
    for name, values in picture.passes.items():
        np.testing.assert_array_equal(frame[name].to_numpy(), values, err_msg=name)
    assert (frame.index, frame.jitter, frame.pre_exposure, frame.cut) == (7, (0.25, -0.125), 3.0, False)
    assert frame.view.intrinsics == (5, 6, 3.5, 2.5) and frame.previous_view is None
    assert exr.upload(found, frame) is frame


def test_a_plain_image_keeps_its_alpha_and_holds_no_frame(tmp_path):
    color = np.random.default_rng(0).random((3, 2, 4), np.float32)
    exr.write(tmp_path / "a.exr", exr.Picture(color))
    assert not exr.has_frame(tmp_path / "a.exr")
    np.testing.assert_array_equal(exr.read(tmp_path / "a.exr").color, color)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda picture: picture.passes.pop("motion"), "lacks the channel motion.U"),
        (lambda picture: picture.header.update(version=99), "format version 99"),
        (lambda picture: picture.header.update(jitter="x"), "header of .* is damaged"),
        (lambda picture: picture.header.update(jitter=(np.nan, 0)), "NaN is out of range"),
    ],
)
def test_a_wrong_file_is_named(picture, tmp_path, damage, message):
    damage(picture)
    exr.write(tmp_path / "a.exr", picture)
    with pytest.raises(UsageError, match=message):
        exr.read(tmp_path / "a.exr")


def test_truncated_and_unwritable_files(picture, tmp_path):
    path = tmp_path / "a.exr"
    exr.write(path, picture)
    path.write_bytes(path.read_bytes()[:-200])
    with pytest.raises(UsageError, match=r"a\.exr"):
        exr.read(path)
    with pytest.raises(OSError, match="cannot be written"):
        exr.write(tmp_path / "absent" / "a.exr", picture)
