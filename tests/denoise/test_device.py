import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from denoise import device, hardware
from denoise.compiler import ti
from denoise.errors import BackendError
from denoise.hardware import Device

MAIN = Path(__file__).parents[2] / "main.py"


def test_the_running_device_is_one_that_is_listed(backend):
    assert device.running() in hardware.devices(backend)
    assert device.running().name
    assert device.start("auto") == device.start(backend, device.running().index) == backend


@pytest.mark.parametrize("asked", [("metal", None), ("auto", 17), ("opengl", None)])
def test_a_running_back_end_is_never_swapped(backend, asked):
    with pytest.raises(BackendError):
        device.start(*asked)
    assert device.start() == backend


def test_downloads_are_exact_and_independent(backend):
    values = np.random.default_rng(0).integers(0, 2**32, 1001, np.uint32)
    words = device.upload(values)
    first = device.download(words)[1:]
    device.write(words, 0, ~values)
    assert np.array_equal(device.download(words), ~values)
    assert np.array_equal(first, values[1:])


@pytest.mark.parametrize("dtype", [ti.math.uvec2, ti.math.vec4, ti.types.vector(8, ti.f32)])
def test_clearing_compiles_only_once(backend, dtype):
    compiled = []
    for length in (3, 5):
        array = device.array(dtype, (2, length))
        device.overwrite(array, np.ones_like(array.to_numpy()))
        device.clear(array)
        assert not array.to_numpy().any()
        compiled.append(ti.lang.impl.get_runtime().get_num_compiled_functions())
    assert compiled[0] == compiled[1]


@pytest.mark.parametrize(
    ("kinds", "asked", "expected"),
    [
        (["software"], ("auto", None), ("cpu", 0)),
        (["software"], ("vulkan", None), ("vulkan", 0)),
        (["software", "integrated", "discrete"], ("auto", None), ("vulkan", 2)),
        (["software", "integrated", "discrete"], ("vulkan", 1), ("vulkan", 1)),
    ],
)
def test_which_device_is_tried_first(monkeypatch, kinds, asked, expected):
    monkeypatch.setattr(hardware.cuda, "device_names", list)
    monkeypatch.setattr(hardware, "_vulkan_devices", lambda: [("card", kind) for kind in kinds])
    first: Device = next(found for found in device._candidates(*asked) if found.backend != "metal")
    assert (first.backend, first.index) == expected


@pytest.mark.parametrize(
    "flags", ["--backend cuda", "--backend vulkan", "--backend cpu --device 3", "--device 9"]
)
def test_an_unavailable_device_is_one_message(tmp_path, flags):
    hidden = os.environ | {"CUDA_VISIBLE_DEVICES": "-1", "VK_ICD_FILENAMES": str(tmp_path / "none.json")}
    command = [sys.executable, MAIN, "record", "cornell", "-o", "out", *flags.split()]
    result = subprocess.run(command, cwd=tmp_path, env=hidden, capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (2, "")
    (message,) = result.stderr.splitlines()
    assert flags.split()[-1] in message
    assert not list(tmp_path.iterdir())


def test_an_array_that_cannot_fit_is_refused_with_advice(backend):
    with pytest.raises(BackendError, match=r"GB more does not fit.*smaller size"):
        device.array(ti.math.vec4, (1 << 15, 1 << 15))
