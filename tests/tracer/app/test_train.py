import json
import sys
from pathlib import Path

import PIL.Image
import pytest

from denoise.kpcn import weights
from denoise.kpcn.clips import Dataset
from denoise.kpcn.denoiser import KPCN
from denoise.kpcn.network import ARCHITECTURES
from denoise.kpcn.training.settings import TrainingSettings
from tracer.app import staging

pytestmark = pytest.mark.whole_frames

TINY = ("--steps", 3, "--batch", 1, "--window", 2, "--quality", "fast")


@pytest.fixture
def clips(hushlight):
    hushlight(
        "dataset",
        "cornell",
        "-o",
        "set",
        "--clips",
        2,
        "--frames",
        2,
        "--size",
        "32x32",
        "--reference-spp",
        2,
    )


def test_an_interrupted_run_is_resumed_and_its_weights_are_timed(hushlight, clips, monkeypatch):
    pytest.importorskip("torch")
    command = ("train", "set", "-o", "mine.safetensors", *TINY)

    def interrupt(message):
        if message.startswith("Step 2"):
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(staging.console, "say", interrupt)
        hushlight(*command, status=130)
    assert PIL.Image.open("mine.png").width > 100 and not Path("mine.safetensors").exists()
    assert "--resume" in hushlight(*command, status=2).err
    said = hushlight(*command, "--resume").err
    assert "Step 3" in said and "Step 2" not in said

    trained = weights.load("mine.safetensors")
    monkeypatch.setattr(staging, "create_denoiser", lambda _: KPCN(given=trained))
    bench = ("bench", "cornell", "--size", "32x32", "--frames", 2, "--warmup", 0)
    report = json.loads(hushlight(*bench, "--json").out)
    network, seconds = report["network"], report["stages_ms"]["denoise"] / 1e3
    assert network["parameters"] == sum(values.size for values in trained.values.values())
    assert network["flop_per_second"] * seconds == pytest.approx(2048 * network["multiply_adds_per_pixel"])
    assert network["share_at_120_fps"] == pytest.approx(120 * seconds)
    assert "GFLOP/s" in hushlight(*bench).out


def test_training_lowers_the_loss_on_an_unseen_clip_and_a_resumed_run_goes_on_lowering_it(hushlight):
    pytest.importorskip("torch")
    from denoise.kpcn.training.run import Run

    hushlight("dataset", "cornell", "-o", "set", "--clips", 4, "--frames", 2, "--size", "32x32")
    arguments = Dataset("set"), ARCHITECTURES["fast"], TrainingSettings(steps=40, batch=3, window=2)
    first = Run(*arguments)
    next(validated for validated in first if validated)
    Path("saved").write_bytes(first.checkpoint())
    resumed = Run(*arguments, resume=Path("saved"))
    assert resumed.record.step == 4 and resumed.weights() == first.weights()
    assert len(list(resumed)) == 36
    (_, before, poor), (_, halfway, _), *_, (_, after, good) = resumed.record.validations
    assert after < halfway < before and good > poor + 0.5


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ("absent -o a.safetensors", "manifest.json"),
        ("set -o a.png", ".safetensors"),
        ("set -o a.safetensors --resume", "a.checkpoint"),
        ("set -o a.safetensors --weights set/manifest.json", "safetensors file"),
        ("set -o a.safetensors --steps 0", "steps"),
        ("set -o a.safetensors", "pip install torch matplotlib"),
    ],
)
def test_mistakes_are_named(hushlight, clips, monkeypatch, arguments, named):
    monkeypatch.setitem(sys.modules, "denoise.kpcn.training.run", None)  # as without PyTorch
    assert named in hushlight("train", *arguments.split(), status=2).err
    assert [path.name for path in Path().iterdir()] == ["set"]
