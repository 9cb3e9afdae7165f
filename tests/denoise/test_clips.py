import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from denoise.errors import UsageError
from denoise.kpcn import clips

SIZE, FRAMES = (7, 4), 2


@pytest.fixture
def folder(tmp_path):
    """Clips 0 and 2, and the beginnings of clip 1."""
    (tmp_path / clips.MANIFEST).write_text(clips.manifest_text(SIZE, FRAMES, {}))
    view = clips.ClipView(np.eye(4), (5.0, 5.0, 3.5, 2.0), False)
    frames = [clips.ClipFrame(k, view, view, (0.25, -0.5), 2.0, not k, True, False) for k in range(FRAMES)]
    for number in range(3):
        record, *arrays = clips.clip_paths(tmp_path, number)
        for path, (shape, dtype) in zip(arrays, clips.layout(SIZE, FRAMES), strict=True):
            np.save(path, np.full(shape, number, dtype))
        if number != 1:
            record.write_text(clips.record_text("cornell", 0.5, 3, 4.0, frames))
    return tmp_path


def test_an_unfinished_data_set_has_its_whole_clips(folder):
    dataset = clips.Dataset(folder)
    assert (dataset.size, dataset.frames, [clip.number for clip in dataset]) == (SIZE, FRAMES, [0, 2])
    clip = dataset[-1]
    assert (clip.spp, clip.exposure, clip.frames[1].jitter, clip.frames[1].cut) == (
        0.5,
        4,
        (0.25, -0.5),
        False,
    )
    assert clip.gradient.shape == (2, 2, 3, 4) and (clip.channel("samples", 1) == 2).all()
    with pytest.raises(UsageError, match="albedo"):
        clip.channel("first_hit.depth", 0)


@pytest.mark.parametrize(
    ("name", "damage", "reason"),
    [
        ("manifest.json", lambda data: data.replace(b'"version": 1', b'"version": 2'), "Upgrade"),
        ("manifest.json", lambda data: data.replace(b"hushlight", b"other"), "format"),
        ("manifest.json", lambda data: data.replace(b'"frames": 2', b'"frames": 3'), "holds uint32"),
        ("manifest.json", lambda data: b"[" * 100_000, "damaged"),
        ("clip_000000.planes.npy", lambda data: data[:-1], "bytes"),
        ("clip_000000.planes.npy", lambda data: b"", "damaged"),
        ("clip_000000.gradient.npy", lambda data: data.replace(b"<f4", b"|O "), "damaged"),
        ("clip_000000.json", lambda data: data[:50], "damaged"),
        ("clip_000000.json", lambda data: data.replace(b"0.25", b"NaN"), "finite"),
        ("clip_000000.json", lambda data: data.replace(b'"spp"', b'"sp"'), "no 'spp'"),
    ],
)
def test_damage_is_refused_with_its_reason(folder, name, damage, reason):
    (folder / name).write_bytes(damage((folder / name).read_bytes()))
    with pytest.raises(UsageError, match=reason):
        clips.Dataset(folder)[0]


def test_any_value_in_the_json_is_read_or_refused(folder):
    refused = 0
    for path in (folder / clips.MANIFEST, clips.clip_paths(folder, 0)[0]):
        text = path.read_text()
        document = json.loads(text)
        frame = document["frames"][0] if "scene" in document else {}
        for owner in (document, frame, frame.get("view", {})):
            for key, original in owner.items():
                for owner[key] in (None, -1, 1e400, 10**400, "x", [], {}, [[1]], [None, None], True):
                    path.write_text(json.dumps(document))
                    try:
                        assert clips.Dataset(folder)[0].references(1)[0].shape == (4, 7, 3)
                    except UsageError:
                        refused += 1
                owner[key] = original
        path.write_text(text)
    assert refused > 100


def test_the_reader_needs_no_taichi(folder):
    code = (
        "import sys, denoise.kpcn.clips as c; c.Dataset(sys.argv[1])[0]; assert 'taichi' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code, folder], cwd=Path(__file__).parents[2], check=True)
