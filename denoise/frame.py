"""The contract between a renderer and a denoiser: one frame of noisy signals and noise-free guides."""

from collections.abc import Mapping
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from denoise import device
from denoise.channels import (
    ALBEDO,
    CHANNELS,
    DIFFUSE,
    EMISSION,
    FIRST_MOTION,
    FIRST_SURFACE,
    MOTION,
    SIGNALS,
    SPECULAR,
    STRATUM,
    SURFACE,
    Channel,
)
from denoise.compiler import DeviceArray, Static, func, kernel, ti
from denoise.errors import UsageError
from denoise.image import Pixels
from denoise.packing import (
    as_float,
    as_word,
    pack_color,
    pack_direction,
    sanitized,
    unpack_color,
    unpack_direction,
    vec3,
    vec4,
)
from denoise.transfer import Readable

__all__ = [
    "ALBEDO",
    "CHANNELS",
    "DIFFUSE",
    "EMISSION",
    "FIRST_MOTION",
    "FIRST_SURFACE",
    "MOTION",
    "SPECULAR",
    "SURFACE",
]
__all__ += ["Frame", "Planes", "View", "emitted", "radiance", "strata"]

Planes: Any = ti.types.ndarray(ti.math.uvec4, 3)
"""`Frame.planes`, indexed [plane, row, column]. `denoise.channels` gives the layout."""

_FARTHEST = 1e9  # renderers that give the sky a depth use 1e10 or more


@dataclass(frozen=True, eq=False)
class View:
    """A camera as a frame sees it: down -Z, with u = cx + fx·x/-z and v = cy - fy·y/-z in pixels.

    An orthographic view leaves out the division. Pixel (0, 0) covers [0, 1)².
    """

    world_from_camera: NDArray[np.float64]  # (4, 4), rigid
    intrinsics: tuple[float, float, float, float]  # fx, fy, cx, cy
    orthographic: bool = False


class Frame:
    """Channels on the device, and what is known of the frame as a whole.

    Each name in `CHANNELS` is an attribute with `to_numpy()` and `to_torch()`, as in `frame.depth` and
    `frame.first_hit.normal`, and also a key: `frame["depth"]`. So is `gradient`.
    """

    def __init__(self, size: tuple[int, int], first_hit: bool = False, gradient: bool = False) -> None:
        self.size = size  # width, height
        self.has_first_hit = first_hit
        count = (FIRST_MOTION if first_hit else EMISSION) + 1
        self.planes: DeviceArray = device.array(ti.math.uvec4, (count, size[1], size[0]))
        # One of last frame's paths from each stratum of last frame's screen, shaded again in this
        # frame's scene. Luminances: old diffuse, new diffuse, old specular, new specular; or zeros.
        self.gradient_samples: DeviceArray | None = device.array(vec4, strata(size)) if gradient else None
        self.scene_changed = True  # if not, no light has changed anywhere and `gradient_samples` is stale
        self.emission_changed = True  # if not, whatever has changed, emitters and sky shine as they did
        self.index = 0
        self.view: View | None = None
        self.previous_view: View | None = None
        self.jitter = (0.0, 0.0)  # where rays cross their pixel, from its centre; right and down
        self.pre_exposure = 1.0  # brings the scene to about mid grey; the channels are not scaled by it
        self.cut = True  # nothing carries over from the frame before
        self.missing: frozenset[str] = frozenset()  # channels that hold defaults, since nobody gave them

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any] | None = None, /, **channels: Any) -> "Frame":
        """A frame of NumPy arrays, by channel name; see `write`. It is not a cut and has no cameras."""
        channels = {**(arrays or {}), **channels}
        shapes = [np.shape(channels[name]) for name in ("noisy", *SIGNALS, "emission") if name in channels]
        shape = next((shape for shape in shapes if len(shape) == 3 and 0 not in shape), None)
        if shape is None:
            raise UsageError("A frame needs colour. Give `noisy`, or a signal, as (height, width, 3).")
        first_hit = any(name.startswith("first_hit.") for name in channels)
        frame = cls((shape[1], shape[0]), first_hit, "gradient" in channels)
        frame.write(channels)
        frame.cut = False
        return frame

    def write(self, channels: Mapping[str, Any]) -> None:
        """Overwrites every channel, and sets `missing`.

        Values are (height, width) or (height, width, components), or broadcast to that. A channel that
        is left out gets a neutral default. Without any of the four signals, `noisy` less `emission`
        becomes `indirect_diffuse`, or `emission` where nothing was hit.
        """
        if unknown := sorted(set(channels) - set(self.channels)):
            raise UsageError(f"This frame has no channel '{unknown[0]}'. It has {', '.join(self.channels)}.")
        values = {name: self._conformed(name, channels.get(name)) for name in self.channels}
        hit = (values["depth"] > 0) & (values["depth"] < _FARTHEST)
        if "noisy" in channels and not any(name in channels for name in SIGNALS):
            with np.errstate(invalid="ignore"):  # infinity less infinity; packing makes it 0
                values["indirect_diffuse"] = np.where(hit, values["noisy"] - values["emission"], 0)
            values["emission"] = np.where(hit, values["emission"], values["noisy"])
        if not hit.all():
            for name, sentinel in (("depth", 0), ("normal", 0), ("object_id", -1)):
                values[name] = np.where(hit, values[name], sentinel)
        for name, value in values.items():
            words = np.require(value, requirements=["C", "W"]).view(np.int32).ravel()
            if name == "gradient":
                _pack_gradient(words, self.gradient_samples)
            elif name != "noisy":
                _pack(words, *_place(CHANNELS[name]), self.planes)
        self.missing = frozenset(self.channels) - set(channels) - {"noisy"}

    @property
    def still(self) -> bool:
        """Whether neither the scene nor, as far as the frame knows it, the camera has changed."""
        now, before = self.view, self.previous_view
        if self.scene_changed or now is None or before is None:
            return not self.scene_changed
        same_place = np.array_equal(now.world_from_camera, before.world_from_camera)
        return same_place and now.intrinsics == before.intrinsics

    @property
    def channels(self) -> list[str]:
        """The names of the channels that this frame has."""
        names = [name for name, channel in CHANNELS.items() if channel.plane < self.planes.shape[0]]
        return names if self.gradient_samples is None else [*names, "gradient"]

    def __getitem__(self, name: str) -> Readable:
        if name not in self.channels:
            raise UsageError(f"This frame has no channel '{name}'. It has {', '.join(self.channels)}.")
        return _Gradient(self) if name == "gradient" else _Plane(self, CHANNELS[name])

    def __getattr__(self, name: str) -> Any:
        if name == "first_hit":
            if not self.has_first_hit:
                raise UsageError("This frame has no first_hit channels. Ask for them with first_hit=True.")
            parts = [key.partition(".")[2] for key in CHANNELS if key.startswith("first_hit.")]
            return SimpleNamespace(**{part: self[f"first_hit.{part}"] for part in parts})
        if name in CHANNELS or name == "gradient":
            return self[name]
        raise AttributeError(f"A frame has no attribute '{name}'")

    def _conformed(self, name: str, given: Any) -> NDArray[Any]:
        target = self[name]
        default = 0.0 if name == "gradient" else CHANNELS[name].default
        value = np.asarray(default if given is None else given, np.int32 if target.integer else np.float32)
        shape = (*target.shape, 1)[:3]
        try:
            return np.broadcast_to(value[..., None] if value.ndim == 2 else value, shape)
        except ValueError:
            raise UsageError(f"{name} has the shape {value.shape}. Give it {target.shape}.") from None


def strata(size: tuple[int, int]) -> tuple[int, int]:
    """Rows and columns of the gradient of a frame of this width and height."""
    return -(-size[1] // STRATUM), -(-size[0] // STRATUM)


@func
def emitted(planes: Static, y: ti.i32, x: ti.i32) -> vec3:
    """A pixel's emission, finite and not negative."""
    words = planes[EMISSION, y, x]
    return vec3([sanitized(as_float(words[c])) for c in ti.static(range(3))])


@func
def radiance(planes: Static, y: ti.i32, x: ti.i32) -> vec3:
    """The sum of a pixel's four signals."""
    diffuse, specular = planes[DIFFUSE, y, x], planes[SPECULAR, y, x]
    total = unpack_color(diffuse[0], diffuse[1]) + unpack_color(diffuse[2], diffuse[3])
    return total + unpack_color(specular[0], specular[1]) + unpack_color(specular[2], specular[3])


class _Plane(Readable):
    def __init__(self, frame: Frame, channel: Channel) -> None:
        self._planes, self._channel = frame.planes, channel
        count = len(channel.components)
        self.shape = (frame.size[1], frame.size[0], count)[: 3 if count > 1 else 2]
        self.integer = channel.encoding == "integer"

    def unpack_into(self, words: Any) -> None:
        _unpack(self._planes, *_place(self._channel), words)


class _Gradient(Readable):
    def __init__(self, frame: Frame) -> None:
        self._samples, self._current = frame.gradient_samples, frame.scene_changed
        self.shape = (*strata(frame.size), 4)

    def unpack_into(self, words: Any) -> None:
        _unpack_gradient(self._samples, int(self._current), words)


def _place(channel: Channel) -> tuple[str, int, int, int]:
    encoding = "float" if channel.encoding == "integer" else channel.encoding  # both are copied bit by bit
    return encoding, channel.plane, channel.word, len(channel.components)


@kernel
def _unpack(
    planes: Planes, encoding: Static, plane: ti.i32, word: ti.i32, count: ti.i32, words: device.Integers
) -> None:
    for y, x in ti.ndrange(planes.shape[1], planes.shape[2]):
        record, at = planes[plane, y, x], count * (y * planes.shape[2] + x)
        if ti.static(encoding == "float"):
            for c in ti.static(range(4)):
                if word <= c < word + count:
                    words[at + c - word] = ti.bit_cast(record[c], ti.i32)
        else:
            value = vec3(0.0)
            if ti.static(encoding == "sum"):
                value = emitted(planes, y, x) + radiance(planes, y, x)
            elif ti.static(encoding == "color"):
                first = word == 0
                value = unpack_color(
                    ti.select(first, record[0], record[2]), ti.select(first, record[1], record[3])
                )
            elif record[1] != 0:
                value = unpack_direction(record[1])
            for c in ti.static(range(3)):
                words[at + c] = ti.bit_cast(value[c], ti.i32)


@kernel
def _pack(
    words: device.Integers, encoding: Static, plane: ti.i32, word: ti.i32, count: ti.i32, planes: Planes
) -> None:
    for y, x in ti.ndrange(planes.shape[1], planes.shape[2]):
        record, at = planes[plane, y, x], count * (y * planes.shape[2] + x)
        if ti.static(encoding == "float"):
            for c in ti.static(range(4)):
                if word <= c < word + count:
                    record[c] = ti.bit_cast(words[at + c - word], ti.u32)
        else:
            value = vec3([as_float(words[at + c]) for c in ti.static(range(3))])
            if ti.static(encoding == "color"):
                packed = pack_color(value)
                for c in ti.static(range(4)):
                    record[c] = ti.select(c // 2 * 2 == word, packed[c % 2], record[c])
            else:
                length = sanitized(abs(value[0]) + abs(value[1]) + abs(value[2]))
                record[1] = ti.select(length > 0.0, pack_direction(value), ti.u32(0))
        planes[plane, y, x] = record


@kernel
def _unpack_gradient(samples: Pixels, current: ti.i32, words: device.Integers) -> None:
    for y, x in samples:
        sample = samples[y, x]
        for c in ti.static(range(4)):
            words[4 * (y * samples.shape[1] + x) + c] = ti.bit_cast(as_word(sample[c]), ti.i32) * current


@kernel
def _pack_gradient(words: device.Integers, samples: Pixels) -> None:
    for y, x in samples:
        at = 4 * (y * samples.shape[1] + x)
        samples[y, x] = vec4([as_float(words[at + c]) for c in ti.static(range(4))])
