"""How `denoise` names its frames. What it makes of their channels is tested with `denoise.foreign`."""

from pathlib import Path

import numpy as np
import pytest

from denoise import exr

pytestmark = pytest.mark.whole_frames


@pytest.fixture
def shots(hushlight):
    for number in (3, 4):
        exr.write(f"v2.{number:03}.exr", exr.Picture(np.full((4, 4, 3), number, np.float32)))


@pytest.mark.parametrize("source", ["v2.003.exr v2.004.exr", "v2.*.exr", "v2.%03d.exr", "v2.$F3.exr", "."])
def test_a_sequence_named_in_another_way_is_given_its_name(hushlight, shots, source):
    assert '"v2.###.exr"' in hushlight("denoise", *source.split(), "-o", "out", status=2).err


def test_frames_that_are_given_one_by_one_keep_their_numbers(hushlight, shots):
    for name in ("v2.003.exr", "v2.004.exr"):
        hushlight("denoise", name, "--denoiser", "none", "-o", "out", "--overwrite")
    found = {path.name: exr.read(path).color.mean() for path in Path("out").iterdir()}
    assert found == {"frame_0003.exr": 3, "frame_0004.exr": 4}
