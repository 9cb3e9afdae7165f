"""The channels of another program's image file, from all of its parts, on one grid of pixels."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import OpenImageIO as oiio
from numpy.typing import NDArray

from denoise.errors import UsageError

MOST_PIXELS, MOST_VALUES = 8192**2, 2**31  # in a file; the second is pixels times channels

Window = tuple[int, int, int, int]  # left, top, width, height


@dataclass(frozen=True)
class Canvas:
    """Where an image's pixels lie and what their colours mean, as OpenEXR says it."""

    window: Window  # the display window, widened by any data beyond it
    display: Window
    pixel_aspect: float = 1.0
    chromaticities: tuple[float, ...] | None = None

    def describe(self, spec: Any) -> None:
        """Enters this in the header of a file that is about to be written."""
        spec.x, spec.y = self.window[:2]
        spec.full_x, spec.full_y, spec.full_width, spec.full_height = self.display
        spec.attribute("PixelAspectRatio", self.pixel_aspect)
        if self.chromaticities:
            spec.attribute("chromaticities", "float[8]", self.chromaticities)


@contextmanager
def damage_reported(path: Path) -> Iterator[None]:
    """OpenImageIO cannot hand over a name, or a message that quotes one, unless it is UTF-8."""
    try:
        yield
    except UnicodeDecodeError:
        raise UsageError(
            f"{path} is damaged: its header has text that is not UTF-8. Save it again."
        ) from None


def opened(path: Path) -> Any:
    """OpenImageIO's reader for a file."""
    if not path.is_file():
        raise UsageError(f"There is no file {path}. Check the name and the folder.")
    hints = oiio.ImageSpec()
    hints.attribute("oiio:UnassociatedAlpha", 1)  # sRGB must be decoded before alpha is multiplied in
    source = oiio.ImageInput.open(str(path.absolute()), hints)
    if source is None:
        with damage_reported(path):
            raise UsageError(f"{path} cannot be read as an image: {oiio.geterror()}")
    return source


def decoded(source: Any, path: Path) -> NDArray[np.float32]:
    """(height, width, channels) of the part that a reader is at."""
    values: NDArray[np.float32] | None = source.read_image(oiio.FLOAT)
    if values is None:
        with damage_reported(path):
            raise UsageError(f"{path} is damaged: {source.geterror()}")
    return values


def header(path: Path) -> tuple[Canvas, list[str]]:
    """With the names of the channels."""
    with damage_reported(path):
        specs = [source.spec() for source in _parts(path)]
        names = _names(specs)
    first = specs[0]
    display = _display(first)
    windows = np.array([display, *((spec.x, spec.y, spec.width, spec.height) for spec in specs)])
    left, top = windows[:, :2].min(axis=0).tolist()
    width, height = ((windows[:, :2] + windows[:, 2:]).max(axis=0) - (left, top)).tolist()
    if width * height > MOST_PIXELS or width * height * len(names) > MOST_VALUES:
        raise UsageError(
            f"{path} is too large: {width}x{height} with {len(names)} channels. Crop it or drop layers."
        )
    aspect = first.get_float_attribute("PixelAspectRatio", 1)
    return Canvas((left, top, width, height), display, aspect, first.getattribute("chromaticities")), names


def pixels(path: Path, window: Window, encoded: bool) -> NDArray[np.float32]:
    """(height, width, channels), linear and premultiplied; zero where a part has no data.

    The colours of a PNG or an 8-bit file are taken as sRGB, unless they are not `encoded`.
    """
    parts = []
    for source in _parts(path):
        spec, values = source.spec(), decoded(source, path)
        if encoded and (source.format_name() == "png" or spec.format == oiio.UINT8):
            color = values[..., :3]
            color[:] = np.where(color < 0.04045, color / 12.92, ((color + 0.055) / 1.055) ** 2.4)
            color *= values[..., 3:] if values.shape[2] == 4 else 1
        left, top = spec.x - window[0], spec.y - window[1]
        margins = (top, window[3] - top - spec.height), (left, window[2] - left - spec.width), (0, 0)
        parts.append(np.pad(values, margins) if np.any(margins) else values)
    return np.asarray(parts[0] if len(parts) == 1 else np.concatenate(parts, axis=2))


def _names(specs: list[Any]) -> list[str]:
    """A part whose layer is taken becomes a layer of its own name."""
    names: list[str] = []
    for number, spec in enumerate(specs):
        part = spec.get_string_attribute("oiio:subimagename") or f"part{number}"
        layers = {name.rpartition(".")[0] for name in names}
        taken = any(name.rpartition(".")[0] in layers for name in spec.channelnames)
        apart = taken and spec.channelnames not in (("A",), ("Z",))  # these complete the colour's layer
        names += [f"{part}.{name}" if apart or name in names else name for name in spec.channelnames]
    return names


def _display(spec: Any) -> Window:
    return spec.full_x, spec.full_y, spec.full_width, spec.full_height


def _parts(path: Path) -> Iterator[Any]:
    """The open file, at each of its parts that is flat and shows the same picture as the first."""
    source = opened(path)
    if source.spec().deep or source.spec().depth > 1:
        raise UsageError(f"{path} is a deep image or a volume. Flatten it first.")
    display, part = _display(source.spec()), 0
    yield source
    while source.seek_subimage(part := part + 1, 0):
        if _display(source.spec()) == display and not source.spec().deep:
            yield source
