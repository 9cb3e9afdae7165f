"""Writes a run of frames in any of the formats, while the next ones are being made."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from denoise import exr, hardware
from denoise.denoiser import Denoiser
from tracer.app import console, encoding, files
from tracer.display import Display

FORMATS = ("png", "exr", "mp4")
MOST_QUEUED_BYTES = 2 << 30  # with passes, a 4K frame alone is 1.3 GB


def write_exr(path: Path, picture: exr.Picture) -> None:
    with files.writing(path) as partial:
        exr.write(partial, picture)


@contextmanager
def frames_to(
    pattern: files.Pattern,
    size: tuple[int, int],
    fps: float,
    passes: bool = False,
    compose: Callable[[Any], Any] = lambda picture: picture,
) -> Iterator[Callable[[int, Any], None]]:
    """Yields `write(number, parts)`. Off the caller's thread, `compose` turns the parts into what is stored.

    That is an `exr.Picture` for EXR, and 8-bit RGBA for the others.
    """
    if pattern.format == "mp4":
        with encoding.video(pattern.path, size, fps, compose) as append:
            yield lambda _, parts: append(parts)
        return
    pattern = files.Pattern(pattern.path.absolute())  # the working folder may change under a thread
    write: Any = write_exr if pattern.format == "exr" else encoding.write_png
    working_bytes = size[0] * size[1] * (400 if passes else 32)  # a picture and the encoder's copies of it
    with encoding.background(max(1, min(hardware.cores(), MOST_QUEUED_BYTES // working_bytes))) as submit:
        yield lambda number, parts: submit(lambda: write(pattern[number], compose(parts)))


def summary(pattern: files.Pattern, count: int, denoisers: list[Denoiser], display: Display) -> str:
    """Names what was chosen automatically, so that another range of frames can be made to match."""
    exposure = "" if pattern.format == "exr" else f" at an exposure of {display.exposure:+.2f} stops"
    names = ", ".join(one.name for one in denoisers)
    return f"Wrote {console.counted(count, 'frame')} to {pattern.path} with {names}{exposure}."
