"""The kernels of the viewer and the recorder, on frames made from arrays."""

import numpy as np
import pytest

from denoise import catalog
from denoise.frame import Frame, View
from denoise.image import Image
from tracer.app.matte import Matte
from tracer.app.viewer import guide_check, views
from tracer.display import Display, DisplaySettings

pytestmark = pytest.mark.usefixtures("backend")

SIZE = (24, 12)
ROWS, COLUMNS = np.indices(SIZE[::-1])
NOISY = np.random.default_rng(0).random((12, 24, 3))


def shown(image):
    return Display(DisplaySettings(0, "none"))(image).to_numpy()[..., :3] / 255


def painted(name, **channels):
    frame, legend = Frame.from_arrays(noisy=NOISY, **channels), views.legend_for(name, catalog.create("none"))
    legend.widen(frame[name].to_numpy())
    return shown(views.Painter(SIZE)(frame[name], legend)), legend.top


def test_false_colours_match_their_legend():
    picture, top = painted("depth", depth=0.1 + COLUMNS / 6)
    stops = np.linspace(0, top, len(views.RAMP))
    assert top == 5
    expected = np.dstack([np.interp(0.1 + COLUMNS / 6, stops, part) for part in np.transpose(views.RAMP)])
    assert picture == pytest.approx(expected, abs=0.04)  # where sRGB differs most from a power of 2.2
    assert painted("normal", normal=(0, 1, 0))[0][0, 0] == pytest.approx((0.5, 1, 0.5), abs=0.01)
    picture, top = painted("motion", motion=(-1.5, 0))
    assert (*picture[0, 0], top) == pytest.approx((0.125, 0.5, 0.5, 2), abs=0.04)
    picture, _ = painted("object_id", object_id=COLUMNS - 1)
    assert len(np.unique(picture[0], axis=0)) == 24 and not picture[0, 0].any()


def test_the_probe_reads_one_pixel():
    frame, probe = Frame.from_arrays(noisy=NOISY, depth=1 + ROWS * 100 + COLUMNS), views.Probe()
    assert probe.color(Image.from_numpy(NOISY), 9, 3) == pytest.approx(NOISY[3, 9])
    assert probe.frame(frame, 9, 3).depth.to_numpy() == 310


def wall(shift, **faults):
    """A striped wall that faces the camera, and has moved `shift` pixels to the right."""
    stripes = 0.1 + 0.8 * ((COLUMNS - shift) // 4 % 2)
    channels = {"albedo": stripes, "depth": 2, "previous_depth": 2, "motion": (-shift, 0)}
    frame = Frame.from_arrays(channels | faults, noisy=NOISY)
    frame.view = View(np.eye(4), (20, 20, 12, 6))
    return frame


@pytest.mark.parametrize(
    ("fault", "mark"),
    [
        ({}, None),
        ({"previous_depth": 1}, "rejected history"),
        ({"motion": (0, 0)}, "motion error"),
        ({"normal": (1, 0, 0)}, "depth against normal"),
        ({"samples": (ROWS + COLUMNS) % 2}, None),
        ({"samples": 0}, "no signal"),
    ],
)
def test_the_guide_check_marks_each_fault(fault, mark):
    check = guide_check.GuideCheck(SIZE)
    check(wall(0))
    picture = shown(check(wall(4, **fault)))[1:-1, 4:-1]
    for name, color in guide_check.MARKS.items():
        share = (np.abs(picture - color).max(axis=2) < 0.04).mean()
        assert share > 0.4 if name == mark else share == 0, name


def test_a_matte_takes_out_the_sky_and_gives_alpha():
    covered = COLUMNS < 10
    frame = Frame.from_arrays({"first_hit.coverage": covered}, noisy=NOISY, depth=covered)
    matte = Matte(catalog.create("none"), catalog.create("none"))
    assert matte(frame).to_numpy() == pytest.approx(NOISY * covered[..., None], abs=1e-3)
    assert np.array_equal(matte.coverage.to_numpy()[..., 0], covered)
    assert frame.noisy.to_numpy() == pytest.approx(NOISY, abs=1e-3)
