import itertools
import os
import shutil
from pathlib import Path

import numpy as np
import pytest

import scenes
from denoise import exr, metrics
from denoise.frame import Frame
from denoise.image import Image
from denoise.kpcn.clips import Dataset, unpack_colors
from tracer import Renderer
from tracer.app import clip_making, dataset

SMALL = ("--size", "32x20", "--frames", "3", "--reference-spp", "4")


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


@pytest.mark.whole_frames
def test_a_clip_holds_the_frames_that_were_traced(hushlight, monkeypatch):
    seen, trace = [], Renderer.trace

    def watched(*arguments):
        frame = trace(*arguments)
        seen.append(({name: frame[name].to_numpy() for name in frame.channels}, dict(vars(frame))))
        return frame

    monkeypatch.setattr(Renderer, "trace", watched)
    monkeypatch.setattr(clip_making, "_BATCH_BYTES", 160_000)  # two frames, and then one
    assert "GB" in hushlight("dataset", "gallery", "-o", "set", "--clips", 1, "--spp", 2, *SMALL).err
    (clip,) = Dataset("set")
    assert (clip.scene, clip.spp, len(seen)) == ("gallery", 2, 3) and clip.gradient[1:].any()
    for k, (channels, state) in enumerate(seen):
        for name, values in channels.items():
            np.testing.assert_allclose(clip.channel(name, k), values, rtol=1e-6, atol=1e-6, err_msg=name)
        for name in ("index", "jitter", "pre_exposure", "cut", "scene_changed", "emission_changed"):
            assert getattr(clip.frames[k], name) == state[name]
        assert (
            clip.frames[k].previous_view.world_from_camera == state["previous_view"].world_from_camera
        ).all()
    both = np.concatenate([clip.references(k) for k in range(3)], axis=1)
    assert clip.exposure == pytest.approx(metrics.exposure(*both), rel=1e-5)


@pytest.mark.whole_frames
def test_references_are_unbiased_and_independent(hushlight):
    Path("still.toml").write_text("[[keys]]\ntime = 0\neye = [0, 1, 1.2]\ntarget = [0, 0, 0]")
    still = ("--animation", "none", "--camera", "still.toml", "--spp", 1, "--bounces", 3)
    hushlight("dataset", "cornell", "-o", "set", "--clips", 1, *still, *SMALL, "--reference-spp", 16)
    (clip,) = Dataset("set")
    assert not any(frame.scene_changed for frame in clip.frames[1:]) and not clip.gradient.any()
    assert np.abs(clip.channel("motion", 1)).max() > 0  # a fixed camera drifts
    scene = scenes.load("cornell")
    scene.select_animation(None)
    renderer, errors = Renderer(scene, (32, 20), "none"), []
    for k, frame in enumerate(clip.frames):
        truth = renderer.reference(0, 128, scenes.Camera(frame.view.world_from_camera), seed=k)
        for reference in clip.references(k):
            assert reference.mean() == pytest.approx(truth.to_numpy().mean(), rel=0.05)
            errors.append(np.sign(reference - truth.to_numpy()).ravel())
    assert all(np.corrcoef(a, b)[0, 1] < 0.3 for a, b in itertools.combinations(errors, 2))


@pytest.mark.whole_frames
def test_cuts_are_marked(hushlight):
    seed = next(seed for seed in itertools.count() if scenes.generate(seed).animation.cuts)
    hushlight(
        "dataset", f"random:{seed}", "-o", "set", "--clips", 1, *SMALL, "--frames", 32, "--reference-spp", 2
    )
    frames = Dataset("set")[0].frames
    eyes = np.array([frame.view.world_from_camera[:3, 3] for frame in frames])
    jump = 1 + np.linalg.norm(np.diff(eyes, axis=0), axis=1).argmax()
    assert [k for k, frame in enumerate(frames) if frame.cut] == [0, jump]
    hushlight("record", f"random:{seed}", "--size", "8x8", "--frames", jump + 1, "--passes", "-o", "#.exr")
    assert [exr.read(f"{k}.exr").header["cut"] for k in (jump - 1, jump)] == [False, True]


@pytest.mark.whole_frames
def test_a_data_set_is_resumed_mended_and_extended(hushlight):
    hushlight("dataset", "-o", "whole", "--clips", 3, *SMALL)
    hushlight("dataset", "-o", "pieces", "--clips", 2, *SMALL)
    Path("pieces/clip_000001.planes.npy").write_bytes(b"cut short")
    assert "Making 2 clips" in hushlight("dataset", "-o", "pieces", "--clips", 3, *SMALL).err
    assert contents("pieces") == contents("whole")
    assert len({clip.scene for clip in Dataset("whole")}) == 3
    refusal = hushlight("dataset", "-o", "pieces", "--seed", 1, *SMALL, status=2).err
    assert "seed 0, not 1" in refusal and contents("pieces") == contents("whole")


@pytest.mark.whole_frames
def test_workers_and_a_cluster_give_the_same_files(hushlight, backend):
    distributed = pytest.importorskip("distributed")
    common = ("--clips", 3, "--backend", backend, *SMALL)
    hushlight("dataset", "-o", "here", *common)
    hushlight("dataset", "-o", "jobs", "--jobs", 2, *common)
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=2, host="127.0.0.1", dashboard_address="127.0.0.1:0", memory_limit=0
    ) as cluster:
        hushlight("dataset", "-o", "cluster", "--cluster", cluster.scheduler_address, *common)
    assert contents("here") == contents("jobs") == contents("cluster")


@pytest.mark.whole_frames
@pytest.mark.parametrize("lost", ["worker", "scheduler"])
def test_a_cluster_that_fails_gives_a_message(hushlight, monkeypatch, lost):
    distributed = pytest.importorskip("distributed")

    def fail(order, number):
        if lost == "worker":
            os._exit(1)
        distributed.get_client().shutdown()

    monkeypatch.setattr(dataset, "_clip_contents", fail)
    with (
        pytest.importorskip("dask").config.set({"distributed.comm.timeouts.connect": "4s"}),
        distributed.LocalCluster(
            n_workers=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"allowed_failures": 0},
        ) as cluster,
    ):
        address = cluster.scheduler_address
        printed = hushlight("dataset", "-o", "set", "--cluster", address, *SMALL, status=2).err
    assert address in printed and "run again" in printed


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ("--clips 1000000 --frames 9999", "GB is free"),
        ("--clips 0", "clips"),
        ("--frames 5:9", "count"),
        ("--spp 1.5", "0.5"),
        ("--reference-spp 1", "reference_spp"),
        ("--jobs 2 --cluster 127.0.0.1:1", "only one"),
        ("absent.glb --clips 1", "absent.glb"),
    ],
)
@pytest.mark.whole_frames
def test_mistakes_are_refused_before_anything_is_written(hushlight, arguments, named):
    assert named in hushlight("dataset", *arguments.split(), "-o", "set", status=2).err
    assert not Path("set").exists()


@pytest.mark.whole_frames
def test_clips_of_unknown_origin_are_left_alone(hushlight):
    Path("set").mkdir()
    shutil.copy(__file__, "set/clip_000000.json")
    assert "manifest.json" in hushlight("dataset", "-o", "set", "--clips", 1, *SMALL, status=2).err


def test_planes_and_references_are_stored_bit_for_bit(backend, tmp_path):
    colors = np.random.default_rng(0).exponential(1, (3, 5, 7, 3)).astype(np.float32)
    frame = Frame.from_arrays(noisy=colors[0], gradient=np.arange(24).reshape(2, 3, 4))
    paths = [tmp_path / "planes.npy", tmp_path / "gradient.npy"]
    clip_making._stream(iter([(frame, *map(Image.from_numpy, colors[1:]))]), paths, (7, 5), 1)
    (planes,), (gradient,) = map(np.load, paths)
    assert (planes[:6] == frame.planes.to_numpy()).all() and gradient.ravel().tolist() == list(range(24))
    references = unpack_colors(planes[6].reshape(5, 7, 2, 2))
    assert np.moveaxis(references, 2, 0) == pytest.approx(colors[1:], rel=2**-14)
