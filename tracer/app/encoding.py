"""PNG and MP4, and the queue that lets encoding overlap rendering."""

import struct
import subprocess
import tempfile
import zlib
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import imageio_ffmpeg
import numpy as np
from numpy.typing import NDArray

from tracer.app import files

type Rgba = NDArray[np.uint8]  # (H, W, 4), sRGB
type Submit = Callable[..., None]

_PIPE_BYTES = 1 << 20  # the most that Linux grants by default; other systems ignore it

# H.264 in 4:2:0, which every browser plays, needs even sides: an odd one repeats its last row or column.
_VIDEO_FILTERS = (
    "pad=ceil(iw/2)*2:ceil(ih/2)*2,fillborders=right={right}:bottom={bottom}:mode=smear,"
    "scale=out_color_matrix=bt709:out_range=tv:flags=accurate_rnd+full_chroma_int,format=yuv420p,"
    "setparams=color_primaries=bt709:color_trc=iec61966-2-1:colorspace=bt709"
)


@contextmanager
def background(workers: int) -> Iterator[Submit]:
    """Yields `submit(function, *arguments)`, which waits while the workers are more than two jobs behind.

    One worker keeps the order. A job's error is raised in the caller. Jobs that were submitted are finished
    even after an interrupt.
    """
    pending: deque[Future[Any]] = deque()

    def submit(function: Callable[..., Any], *arguments: Any) -> None:
        while pending and (pending[0].done() or len(pending) >= workers + 2):
            pending.popleft().result()
        pending.append(pool.submit(function, *arguments))

    with ThreadPoolExecutor(workers) as pool:
        yield submit
    for job in pending:
        job.result()


def write_png(path: Path, picture: Rgba) -> None:
    """Alpha is stored only if some pixel is not opaque.

    Rows are stored as differences from the row above, in run lengths. On rendered pictures that takes half
    the time of Pillow's fastest setting for the same size, in a few calls that release the interpreter.
    OpenImageIO can do the same, but overlooks a full disk.
    """
    height, width = picture.shape[:2]
    channels, color_type = (3, 2) if picture[..., 3].min() == 255 else (4, 6)
    rows = np.full((height, 1 + width * channels), 2, np.uint8)  # each begins with the number of its filter
    for channel in range(channels):
        rows[:, 1 + channel :: channels] = np.diff(picture[..., channel], axis=0, prepend=np.uint8(0))
    deflate = zlib.compressobj(1, strategy=zlib.Z_RLE)
    chunks = {
        b"IHDR": struct.pack(">2I5B", width, height, 8, color_type, 0, 0, 0),
        b"sRGB": b"\0",
        b"IDAT": deflate.compress(rows.data) + deflate.flush(),
        b"IEND": b"",
    }
    with files.writing(path) as partial, partial.open("wb") as file:
        file.write(b"\x89PNG\r\n\x1a\n")
        for kind, data in chunks.items():
            check = zlib.crc32(data, zlib.crc32(kind))
            file.writelines((len(data).to_bytes(4), kind, data, check.to_bytes(4)))


@contextmanager
def video(
    path: Path, size: tuple[int, int], fps: float, compose: Callable[[Any], Rgba] = np.asarray
) -> Iterator[Callable[[Any], None]]:
    """Yields a function that appends a picture to an MP4. An interrupt keeps the frames so far.

    `compose` makes the picture from what the function is given, on the thread that feeds the encoder.
    """
    width, height = size
    interrupted = None
    with files.writing(path) as partial, tempfile.TemporaryFile() as log:
        command = [
            *(imageio_ffmpeg.get_ffmpeg_exe(), "-v", "error", "-f", "rawvideo", "-pix_fmt", "rgba"),
            *("-s", f"{width}x{height}", "-r", str(fps), "-i", "-"),
            *("-vf", _VIDEO_FILTERS.format(right=width % 2, bottom=height % 2)),
            *("-c:v", "libx264", "-preset", "veryfast", "-crf", "16", "-movflags", "+faststart"),
            *("-f", "mp4", f"file:{partial.absolute()}"),
        ]
        # In a process group of its own, the encoder outlives Ctrl-C and can finish the file.
        on_windows = getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0)
        encoder = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stderr=log,
            pipesize=_PIPE_BYTES,
            start_new_session=True,
            creationflags=on_windows,
        )
        pipe, frames = encoder.stdin, 0
        assert pipe is not None

        def send(parts: Any) -> None:
            nonlocal frames
            pipe.write(np.ascontiguousarray(compose(parts)).data)
            frames += 1

        with ExitStack() as stack:
            stack.callback(encoder.wait)
            stack.enter_context(suppress(BrokenPipeError))  # the encoder's own message says more
            stack.callback(pipe.close)
            try:
                with background(workers=1) as submit:
                    yield lambda parts: submit(send, parts)
            except KeyboardInterrupt as interrupt:
                if not frames:
                    raise
                interrupted = interrupt
        if encoder.returncode:
            log.seek(0)
            raise OSError(log.readline().decode(errors="replace").strip() or "the video encoder was stopped")
    if interrupted:
        raise interrupted
