"""Training data on disk: clips of noisy frames, each with two references. Needs only NumPy.

A data set is a folder with `manifest.json` and, for each clip, two `.npy` files and a JSON file. The JSON
file is written last, so a clip that has one is whole. docs/datasets.md describes the format.
"""

import json
import math
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from denoise.channels import CHANNELS, EMISSION, SIGNALS, STRATUM
from denoise.errors import UsageError

FORMAT, VERSION = "hushlight-dataset", 1
MANIFEST = "manifest.json"
REFERENCES = EMISSION + 1
"""The plane after a frame's own. It holds the two references, as two packed colours."""
PLANES = REFERENCES + 1
MOST_FRAMES = 10_000
"""In one clip."""

Words = NDArray[np.uint32]
Floats = NDArray[np.float32]

_RECORD_NAME = re.compile(r"clip_([0-9]{6})\.json")
_LARGEST_JSON = 64 << 20  # bytes: several times the record of the longest clip


@dataclass(frozen=True, eq=False)
class ClipView:
    """A camera, with the fields of `denoise.frame.View`."""

    world_from_camera: NDArray[np.float64]  # (4, 4), rigid
    intrinsics: tuple[float, float, float, float]  # fx, fy, cx, cy in pixels
    orthographic: bool


@dataclass(frozen=True, eq=False)
class ClipFrame:
    """What a `denoise.frame.Frame` knows beside its channels, under the same names."""

    index: int
    view: ClipView
    previous_view: ClipView
    jitter: tuple[float, float]
    pre_exposure: float
    cut: bool
    scene_changed: bool
    emission_changed: bool


@dataclass(frozen=True, eq=False)
class Clip:
    """Consecutive frames of one scene. The arrays are read-only, and mapped from their files."""

    number: int
    scene: str  # the name or path that `scenes.load` takes
    spp: float
    bounces: int
    exposure: float  # puts the median luminance of the references at mid grey
    frames: list[ClipFrame]
    planes: Words  # (frames, PLANES, height, width, 4), laid out as in `denoise.channels`
    gradient: Floats  # (frames, rows, columns, 4); zero where the scene has not changed

    def channel(self, name: str, frame: int) -> NDArray[Any]:
        """One of a frame's channels, decoded as `Frame[name].to_numpy()` gives it."""
        if name == "gradient":
            return np.array(self.gradient[frame])
        names = [key for key, channel in CHANNELS.items() if channel.plane < REFERENCES]
        if name not in names:
            raise UsageError(f"A clip has no channel '{name}'. It has {', '.join(names)}, gradient.")
        channel = CHANNELS[name]
        if channel.encoding == "sum":
            return np.asarray(sum(self.channel(part, frame) for part in ("emission", *SIGNALS)))
        words = np.asarray(self.planes[frame, channel.plane, :, :, channel.word :])
        if channel.encoding == "color":
            return unpack_colors(words)
        if channel.encoding == "direction":
            return unpack_directions(words[..., 0])
        count = len(channel.components)
        values = words[..., :count] if count > 1 else words[..., 0]
        return values.copy().view(np.int32 if channel.encoding == "integer" else np.float32)

    def references(self, frame: int) -> tuple[Floats, Floats]:
        """Two independent (height, width, 3) estimates of a frame's converged, box-filtered image."""
        words = np.asarray(self.planes[frame, REFERENCES])
        return unpack_colors(words), unpack_colors(words[..., 2:])


class Dataset(Sequence[Clip]):
    """The whole clips in a folder, in order. Each is checked, and its files opened, when it is indexed."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = Path(folder)
        path = self.folder / MANIFEST
        if not path.is_file():
            raise UsageError(f"{self.folder} has no {MANIFEST}. Make a data set with `hushlight dataset`.")
        with _reading(path, "Make the data set again in an empty folder."):
            self.manifest: dict[str, Any] = _read_json(path)
            if self.manifest["format"] != FORMAT:
                raise ValueError(f"its format is not {FORMAT}")
            if _whole(self.manifest["version"], 1) > VERSION:
                raise UsageError(
                    f"{path} is of version {self.manifest['version']}, and this Hushlight reads up to "
                    f"{VERSION}. Upgrade Hushlight."
                )
            width, height = (_whole(side, 1) for side in self.manifest["size"])
            self.size = width, height
            self.frames = _whole(self.manifest["frames"], 1)
            """In each clip."""
        found = (_RECORD_NAME.fullmatch(entry.name) for entry in self.folder.iterdir())
        self.numbers = sorted(int(match[1]) for match in found if match)
        """Of the whole clips. An unfinished data set may have gaps."""

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, position: Any) -> Any:
        if isinstance(position, slice):
            return [self.clip(number) for number in self.numbers[position]]
        return self.clip(self.numbers[position])

    def clip(self, number: int) -> Clip:
        """The clip with this number in its file names."""
        record_path, *array_paths = clip_paths(self.folder, number)
        remedy = f"Delete {record_path.name} and run `hushlight dataset` again, which makes the clip anew."
        arrays = []
        for path, (shape, dtype) in zip(array_paths, layout(self.size, self.frames), strict=True):
            with _reading(path, remedy):
                arrays.append(_mapped(path, shape, dtype))
        with _reading(record_path, remedy):
            record = _read_json(record_path)
            frames = [_frame_from(fields) for fields in record["frames"]]
            if len(frames) != self.frames:
                raise ValueError(f"it lists {len(frames)} frames and not {self.frames}")
            spp, exposure = _positive(record["spp"]), _positive(record["exposure"])
            return Clip(
                number, str(record["scene"]), spp, _whole(record["bounces"], 1), exposure, frames, *arrays
            )


def clip_paths(folder: Path, number: int) -> tuple[Path, Path, Path]:
    """A clip's record, planes and gradient."""
    stem = f"clip_{number:06}"
    return folder / f"{stem}.json", folder / f"{stem}.planes.npy", folder / f"{stem}.gradient.npy"


def layout(size: tuple[int, int], frames: int) -> list[tuple[tuple[int, ...], str]]:
    """The shape and type of a clip's planes, and those of its gradient."""
    width, height = size
    strata = -(-height // STRATUM), -(-width // STRATUM)
    return [((frames, PLANES, height, width, 4), "<u4"), ((frames, *strata, 4), "<f4")]


def manifest_text(size: tuple[int, int], frames: int, recipe: Mapping[str, Any]) -> str:
    """`recipe` is whatever else decides the clips' content."""
    return json.dumps(
        {"format": FORMAT, "version": VERSION, "size": size, "frames": frames, **recipe}, indent=1
    )


def record_text(scene: str, spp: float, bounces: int, exposure: float, frames: Sequence[ClipFrame]) -> str:
    record = {"scene": scene, "spp": spp, "bounces": bounces, "exposure": exposure}
    return json.dumps({**record, "frames": [asdict(frame) for frame in frames]}, default=np.ndarray.tolist)


def unpack_colors(words: Words) -> Floats:
    """(..., 3) from the first two words on the last axis, as `denoise.packing.unpack_color`."""
    first, second = words[..., 0], words[..., 1]
    blue = (first & 0x7FF) << 20 | (second & 0x3FF) << 10
    return np.stack([first >> 11 << 10, second >> 11 << 10, blue], axis=-1).view(np.float32)


def unpack_directions(words: Words) -> Floats:
    """(..., 3) unit vectors, as `denoise.packing.unpack_direction`; zero where the word is."""
    x, y = ((half.astype(np.float32) - 32768) / 32767 for half in (words & 0xFFFF, words >> 16))
    z = 1 - np.abs(x) - np.abs(y)
    fold = np.maximum(-z, 0)
    vectors = np.stack([x + np.where(x < 0, fold, -fold), y + np.where(y < 0, fold, -fold), z], axis=-1)
    vectors /= np.linalg.norm(vectors, axis=-1, keepdims=True)
    return np.asarray(vectors * (words != 0)[..., None], np.float32)


@contextmanager
def _reading(path: Path, remedy: str) -> Iterator[None]:
    """Turns whatever is wrong with a file into one kind of error."""
    try:
        yield
    except UsageError:
        raise
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror or error}. {remedy}") from None
    except KeyError as error:
        raise UsageError(f"{path} is damaged: it has no {error}. {remedy}") from None
    except (ValueError, TypeError, OverflowError, RecursionError) as error:
        raise UsageError(f"{path} is damaged: {str(error)[:200]}. {remedy}") from None


def _read_json(path: Path) -> Any:
    if path.stat().st_size > _LARGEST_JSON:
        raise ValueError(f"it is larger than {_LARGEST_JSON >> 20} MB")
    return json.loads(path.read_bytes())


def _mapped(path: Path, shape: tuple[int, ...], dtype: str) -> NDArray[Any]:
    with path.open("rb") as file:
        np.lib.format.read_magic(file)
        try:
            found = np.lib.format.read_array_header_1_0(file)
        except Exception:  # the header is Python source, and its parser raises all that Python's does
            raise ValueError("its header cannot be read") from None
        start = file.tell()
    if found != (shape, False, np.dtype(dtype)):
        raise ValueError(f"it holds {found[2]} {found[0]} and not {np.dtype(dtype)} {shape}")
    if (size := path.stat().st_size) != (whole := start + 4 * math.prod(shape)):
        raise ValueError(f"it has {size:,} bytes and not {whole:,}")
    return np.memmap(path, dtype, "r", start, shape)


def _frame_from(fields: Mapping[str, Any]) -> ClipFrame:
    right, down = _finite(fields["jitter"], (2,)).tolist()
    return ClipFrame(
        _whole(fields["index"], 0),
        _view_from(fields["view"]),
        _view_from(fields["previous_view"]),
        (right, down),
        _positive(fields["pre_exposure"]),
        *(bool(fields[name]) for name in ("cut", "scene_changed", "emission_changed")),
    )


def _view_from(fields: Mapping[str, Any]) -> ClipView:
    fx, fy, cx, cy = _finite(fields["intrinsics"], (4,)).tolist()
    return ClipView(
        _finite(fields["world_from_camera"], (4, 4)), (fx, fy, cx, cy), bool(fields["orthographic"])
    )


def _finite(value: Any, shape: tuple[int, ...]) -> NDArray[np.float64]:
    array = np.array(value, np.float64)
    if array.shape != shape or not np.isfinite(array).all():
        raise ValueError(f"{value!r:.60} is not finite numbers of shape {shape}")
    return array


def _positive(value: Any) -> float:
    if type(value) not in (int, float) or not 0 < value < math.inf:
        raise ValueError(f"{value!r:.60} is not a positive number")
    return float(value)


def _whole(value: Any, least: int) -> int:
    if type(value) is not int or value < least:
        raise ValueError(f"{value!r:.60} is not a whole number from {least}")
    return value
