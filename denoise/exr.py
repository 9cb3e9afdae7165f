"""Images and whole frames as OpenEXR files.

`download` talks to the device and belongs on the main thread. `write` and `read` use only NumPy and
OpenImageIO, so they can run on any thread.
"""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import OpenImageIO as oiio
from numpy.typing import NDArray

from denoise import layers
from denoise.channels import CHANNELS, STRATUM
from denoise.errors import UsageError
from denoise.frame import Frame, View
from denoise.image import Image

FORMAT_VERSION = 1
HEADER = "hushlight:frame"
"""The attribute that holds the format version, the cameras and the rest of a frame's state, as JSON."""

_LARGEST = float(np.finfo(np.float32).max)
_STATE = ("index", "jitter", "pre_exposure", "cut", "scene_changed", "emission_changed")
_GRADIENT = ("old_diffuse", "new_diffuse", "old_specular", "new_specular")


@dataclass
class Picture:
    """What a file holds, on the host."""

    color: NDArray[np.float32]  # (height, width, 3), or 4 with alpha
    passes: dict[str, NDArray[Any]] = field(default_factory=dict)  # by channel, as `to_numpy` gives them
    header: dict[str, Any] | None = None  # present with passes
    canvas: layers.Canvas | None = None  # of the file that it was made from


def download(image: Image, frame: Frame | None = None) -> Picture:
    """Copies an image to the host, and with it every channel of `frame`."""
    if frame is None:
        return Picture(image.to_numpy())
    header = {"version": FORMAT_VERSION, **{name: getattr(frame, name) for name in _STATE}}
    header |= {"view": _from_view(frame.view), "previous_view": _from_view(frame.previous_view)}
    header["missing"] = sorted(frame.missing)
    return Picture(image.to_numpy(), {name: frame[name].to_numpy() for name in frame.channels}, header)


def upload(picture: Picture, frame: Frame | None = None) -> Frame:
    """The frame that a picture with passes was made from. Writes into `frame` if that has the same layout."""
    if picture.header is None:
        raise UsageError("This picture holds no frame. Record it with --passes.")
    size = picture.color.shape[1::-1]
    if frame is not None and frame.size == size and set(frame.channels) == set(picture.passes):
        frame.write(picture.passes)
    else:
        frame = Frame.from_arrays(picture.passes)
    for name in _STATE:
        setattr(frame, name, picture.header[name])
    frame.view, frame.previous_view = (_to_view(picture.header[key]) for key in ("view", "previous_view"))
    frame.missing = frozenset(picture.header["missing"])
    return frame


def write(path: Path | str, picture: Picture) -> None:
    """Writes 32-bit channels, losslessly, straight to `path`, whatever its suffix. Raises `OSError`."""
    height, width, count = picture.color.shape
    names, planes = list("RGBA"[:count]), [picture.color]
    for name, values in picture.passes.items():
        if name == "gradient":
            values = values.repeat(STRATUM, 0).repeat(STRATUM, 1)[:height, :width]
        names += _names(name)
        planes.append(values.reshape(height, width, -1))
    spec = oiio.ImageSpec(width, height, len(names), oiio.FLOAT)
    spec.channelnames = names
    spec.attribute("compression", "zip:1")
    if picture.canvas:
        picture.canvas.describe(spec)
    if picture.header is not None:
        spec.attribute(HEADER, json.dumps(picture.header, default=lambda number: number.item()))
    pixels = np.concatenate(planes, axis=2, dtype=np.float32, casting="unsafe")  # IDs are exact up to 2²⁴
    output: Any = oiio.ImageOutput.create("openexr")
    if not (output.open(str(Path(path).absolute()), spec) and output.write_image(pixels) and output.close()):
        raise OSError(f"{path} cannot be written: {output.geterror()}")


def has_frame(path: Path | str) -> bool:
    """Whether a file was written with its passes by `write`."""
    return bool(_frame_text(layers.opened(Path(path)), Path(path)))


def read(path: Path | str) -> Picture:
    """A file that `write` made."""
    path = Path(path)
    _, present = layers.header(path)
    source = layers.opened(path)
    pixels = layers.decoded(source, path)
    del present[pixels.shape[2] :]  # of other parts

    def layer(names: list[str]) -> NDArray[Any]:
        if absent := [name for name in names if name not in present]:
            raise UsageError(f"{path} lacks the channel {absent[0]}. Record it again with --passes.")
        values: NDArray[Any] = pixels[..., [present.index(name) for name in names]]
        return values[..., 0] if len(names) == 1 else values

    picture = Picture(layer(list("RGBA" if "A" in present else "RGB")))
    if text := _frame_text(source, path):
        picture.header = _parse(text, path)
        for name, channel in CHANNELS.items():
            if not name.startswith("first_hit.") or _names("first_hit.depth")[0] in present:
                values = layer(_names(name))
                picture.passes[name] = values.astype(np.int32) if channel.encoding == "integer" else values
        if _names("gradient")[0] in present:
            picture.passes["gradient"] = layer(_names("gradient"))[::STRATUM, ::STRATUM]
    return picture


def _frame_text(source: Any, path: Path) -> str:
    with layers.damage_reported(path):
        return str(source.spec().get_string_attribute(HEADER))


def _parse(text: str, path: Path | str) -> dict[str, Any]:
    try:
        header: dict[str, Any] = json.loads(text, parse_float=_finite, parse_constant=_finite)
        if header["version"] == FORMAT_VERSION:
            for key in ("view", "previous_view"):
                _to_view(header[key])
            for name, convert in zip(_STATE, (int, _pair, float, bool, bool, bool), strict=True):
                header[name] = convert(header[name])
            header["missing"] = [str(name) for name in header["missing"]]
            return header
    except (ValueError, TypeError, KeyError, OverflowError, RecursionError) as error:
        raise UsageError(f"The header of {path} is damaged ({error!r}). Record it again.") from error
    raise UsageError(f"{path} has format version {header['version']}; this release reads {FORMAT_VERSION}.")


def _finite(text: str) -> float:
    if not abs(float(text)) < _LARGEST:
        raise ValueError(f"{text} is out of range")
    return float(text)


def _pair(values: Any) -> tuple[float, float]:
    first, second = map(float, values)
    return first, second


def _names(channel: str) -> list[str]:
    return [f"{channel}.{c}" for c in (_GRADIENT if channel == "gradient" else CHANNELS[channel].components)]


def _from_view(view: View | None) -> dict[str, Any] | None:
    return None if view is None else vars(view) | {"world_from_camera": view.world_from_camera.tolist()}


def _to_view(values: dict[str, Any] | None) -> View | None:
    if values is None:
        return None
    fx, fy, cx, cy = map(float, values["intrinsics"])
    matrix = np.array(values["world_from_camera"], np.float64).reshape(4, 4)
    return View(matrix, (fx, fy, cx, cy), bool(values["orthographic"]))
