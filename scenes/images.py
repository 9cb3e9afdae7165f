"""Decoding textures and environment maps. The image libraries are imported on first use."""

import io
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from scenes import files, limits
from scenes.checks import Floats
from scenes.errors import SceneError, warn, within
from scenes.material import Image

if TYPE_CHECKING:
    import PIL.Image

# TGA has no signature, so it is tried last.
FORMATS = ("PNG", "JPEG", "WEBP", "BMP", "TIFF", "DDS", "GIF", "PPM", "TGA")
DECODING_THREADS = 8


class Encoded(NamedTuple):
    """An image file on disk, or the bytes of one inside a scene."""

    name: str
    source: Path | bytes | memoryview


def decode_textures(scene_path: Path, encoded: Sequence[Encoded]) -> list[Image | None]:
    """Decode in parallel, once every header has passed the limits.

    An image that is missing or in an unknown format gives a warning and None; a damaged one is refused.
    """
    with _own_size_limits():
        opened = [_open(scene_path, image) for image in encoded]
        limits.TEXELS.check(sum(image.width * image.height for image in opened if image))
        with ThreadPoolExecutor(DECODING_THREADS) as pool:
            return list(pool.map(_decode, (image.name for image in encoded), opened))


@contextmanager
def _own_size_limits() -> Iterator[None]:
    """Pillow refuses images well below `limits.IMAGE_SIDE` squared, and only a global can change that."""
    import PIL.Image

    previous = PIL.Image.MAX_IMAGE_PIXELS
    PIL.Image.MAX_IMAGE_PIXELS = None
    try:
        yield
    finally:
        PIL.Image.MAX_IMAGE_PIXELS = previous


@contextmanager
def _damage_reported() -> Iterator[None]:
    try:
        yield
    except SceneError:
        raise
    except (OSError, SyntaxError, ValueError, EOFError, NotImplementedError) as error:
        raise SceneError(f"the image is damaged ({error}); save it again") from None


def _open(scene_path: Path, encoded: Encoded) -> "PIL.Image.Image | None":
    """Read the header only."""
    import PIL.Image

    name, source = encoded
    with within(f"texture {name}"), _damage_reported():
        try:
            data = files.read(source) if isinstance(source, Path) else source
            image = PIL.Image.open(io.BytesIO(data), formats=FORMATS)
        except files.MissingFileError:
            warn(f"{scene_path}: texture {name} is missing and is left out; put it at {source!s}")
            return None
        except PIL.UnidentifiedImageError:
            warn(
                f"{scene_path}: texture {name} is in no known format and is left out; save it as PNG or JPEG"
            )
            return None
        limits.IMAGE_SIDE.check(max(image.size))
    return image


def _decode(name: str, image: "PIL.Image.Image | None") -> Image | None:
    if image is None:
        return None
    with within(f"texture {name}"), _damage_reported():
        _scale_color_key(image)
        if image.mode.startswith("I"):  # 16-bit grey, which `convert` would clip instead of scale.
            grey = np.asarray(image)
            alpha = np.where(grey == image.info.get("transparency", -1), 0, 255)
            pixels = np.dstack([(grey >> 8).astype(np.uint8)] * 3 + [alpha.astype(np.uint8)])
        else:
            pixels = np.asarray(image.convert("RGBA"))
        image.close()
    return Image(pixels, name)


def _scale_color_key(image: "PIL.Image.Image") -> None:
    """Pillow brings a PNG's 16-bit colours to eight bits, but not the one that stands for transparent."""
    from PIL.PngImagePlugin import PngImageFile

    if isinstance(image, PngImageFile) and image.tile and (key := image.info.get("transparency")) is not None:
        if image.tile[0][3] == "RGB;16B":
            image.info["transparency"] = tuple(channel >> 8 for channel in key)


def read_radiance(path: Path) -> Floats:
    """(H, W, 3) from an HDR or EXR file. Negative and NaN values become 0, infinite ones the brightest."""
    import OpenImageIO

    files.check_regular(path)
    with _damage_reported():
        file = OpenImageIO.ImageInput.open(str(path.absolute()))
        if file is None:
            raise OSError(OpenImageIO.geterror().strip())
        with closing(file):
            header = file.spec()
            limits.IMAGE_SIDE.check(max(header.width, header.height))
            pixels = file.read_image(0, 0, 0, 3 if header.nchannels >= 3 else 1, "float")
            if pixels is None or pixels.ndim != 3:
                raise OSError(file.geterror().strip())
    brightest = pixels.max(initial=0, where=np.isfinite(pixels))
    np.nan_to_num(pixels, copy=False, posinf=brightest).clip(0, None, out=pixels)
    return np.broadcast_to(pixels, (*pixels.shape[:2], 3))
