import os
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import PIL.Image

ROOT = Path(__file__).parents[1]


def test_a_wheel_installed_elsewhere_records_cornell_with_the_shipped_weights(tmp_path):
    def run(*command, **options):
        return subprocess.run(command, check=True, capture_output=True, text=True, **options).stdout

    run(sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", tmp_path, cwd=ROOT)
    (wheel,) = tmp_path.glob("hushlight-*.whl")
    names = zipfile.ZipFile(wheel).namelist()
    assert {name.split("/")[0] for name in names if ".dist-info" not in name} == {
        "scenes",
        "denoise",
        "tracer",
    }
    assert any(name.endswith("licenses/LICENSE") for name in names)

    site = tmp_path / "site"
    run(sys.executable, "-m", "pip", "install", "--no-deps", "--no-index", "--target", site, wheel)
    elsewhere = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(site)}}
    assert run(sys.executable, "-c", "import tracer; print(tracer.__file__)", **elsewhere).startswith(
        str(site)
    )
    command = "record cornell --backend cpu --size 64x64 --frames 2 --warmup 4 --denoiser kpcn -o out"
    run(site / "bin" / "hushlight", *command.split(), **elsewhere)
    picture = np.asarray(PIL.Image.open(tmp_path / "out" / "frame_0001.png"), float)
    left, right = picture[24:40, 3:8].mean(axis=(0, 1)), picture[24:40, -8:-3].mean(axis=(0, 1))
    assert (left.argmax(), right.argmax()) == (0, 1)  # the red wall and the green one
