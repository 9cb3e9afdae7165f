import dataclasses
import subprocess
import sys

import numpy as np
import pytest

from denoise import catalog
from denoise.errors import UsageError
from denoise.frame import Frame

OWN = """
class Half:
    requires = {"noisy", "gradient"}
    resets = 0

    def __call__(self, frame):
        return frame.noisy.to_numpy() / 2

    def reset(self):
        self.resets += 1


class Flat:
    def __call__(self, frame):
        return frame.depth.to_numpy()


class Needy:
    def __init__(self, argument): ...


class Broken:
    def __init__(self):
        open("absent.pt")
"""


@pytest.fixture
def own(tmp_path):
    path = tmp_path / "my: filter.py"
    path.write_text(OWN)
    return path


def grey(width=6, height=4):
    return Frame.from_arrays(noisy=np.full((height, width, 3), 2.0))


def test_the_catalog_does_not_import_taichi():
    code = "import sys, denoise.catalog, denoise.channels; sys.exit('taichi' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.parametrize(
    ("spec", "settings", "message"),
    [
        ("svfg", {}, "no denoiser named 'svfg'. Choose none, "),
        ("svgf", {"quality": "best"}, "quality cannot be 'best'"),
        ("svgf", {"stability": 2}, "stability cannot be 2"),
        ("svgf", {"radius": 2}, "no setting 'radius'"),
        ("absent.py:Class", {}, "no file absent.py"),
        (7, {}, "7 is not a denoiser"),
    ],
)
def test_mistakes_are_named(spec, settings, message):
    with pytest.raises(UsageError, match=message):
        catalog.create(spec, **settings)


def test_a_missing_extra_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "mitsuba_oidn", None)
    with pytest.raises(UsageError, match=r"pip install .*\[oidn\]"):
        catalog.create("oidn")


def test_a_class_from_a_file(backend, own):
    denoiser, frame = catalog.create(f"{own}:Half"), grey()
    assert (
        denoiser.name == "Half" and "gradient" in denoiser.requires and catalog.create(denoiser) is denoiser
    )
    for frame.cut in (False, False, True):
        assert (denoiser(frame).to_numpy() == 1).all()
    assert denoiser.inner.resets == 2


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("Flat", r"Flat returned .* not \(4, 6\)"),
        ("Needy", "argument"),
        ("No", "no 'No'"),
        ("Broken", r"absent.pt' .my: filter.py, line 24"),
    ],
)
def test_a_wrong_class_is_named(backend, own, name, message):
    with pytest.raises(UsageError, match=message):
        catalog.create(f"{own}:{name}")(grey())


def test_a_class_may_import_the_modules_beside_it(backend, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    (tmp_path / "neighbouring_model.py").write_text(OWN)
    (tmp_path / "entry.py").write_text("from neighbouring_model import Half")
    assert (catalog.create(f"{tmp_path / 'entry.py'}:Half")(grey()).to_numpy() == 1).all()


def test_a_view_or_a_kernel_may_be_grey(backend):
    def own(frame): ...

    values = np.arange(9.0).reshape(3, 3)
    own.views, own.kernel_at = lambda: {"weight": values}, lambda x, y: values[:x, :y]
    denoiser = catalog.create(own)
    np.testing.assert_array_equal(denoiser.views()["weight"].to_numpy(), np.dstack([values] * 3))
    np.testing.assert_array_equal(denoiser.kernel_at(3, 3), np.dstack([values] * 3))
    with pytest.raises(UsageError, match=r"kernel of own is \(2, 2\)"):
        denoiser.kernel_at(2, 2)
    values = values[0]
    with pytest.raises(UsageError, match=r"view 'weight' of own has the shape \(3,\)"):
        denoiser.views()


def test_a_function_may_return_a_tensor(backend):
    pytest.importorskip("torch")
    assert (catalog.create(lambda frame: frame.noisy.to_torch() * 3)(grey()).to_numpy() == 6).all()


def test_size_and_quality_can_change_between_frames(backend):
    denoiser = catalog.create("asvgf")
    assert denoiser.views() == {}
    denoiser(grey())
    assert {"accumulated specular", "history length", "lambda"} <= set(denoiser.views())
    denoiser.settings = dataclasses.replace(denoiser.settings, quality="fast")
    np.testing.assert_allclose(denoiser(grey()).to_numpy(), 2, rtol=3e-3)
    np.testing.assert_allclose(denoiser(grey(9, 2)).to_numpy(), np.full((2, 9, 3), 2), rtol=3e-3)
    np.testing.assert_allclose(denoiser.views()["accumulated light"].to_numpy(), 2, rtol=1e-3)


@pytest.mark.parametrize(("quality", "megabytes"), [("fast", 170), ("high", 340)])
def test_memory_at_1080p(monkeypatch, quality, megabytes):
    from denoise import device

    sizes = []
    monkeypatch.setattr(
        device, "array", lambda dtype, shape: sizes.append(4 * getattr(dtype, "n", 1) * np.prod(shape))
    )
    catalog.create("asvgf", quality=quality).allocate((1920, 1080))
    assert megabytes / 2 < sum(sizes) / 1e6 <= megabytes
