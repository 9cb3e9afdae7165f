"""Converged frames, kept on disk between runs."""

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress

import numpy as np
import platformdirs
from numpy.typing import NDArray

from denoise.image import Image
from scenes import Camera
from tracer import __version__
from tracer.app import files
from tracer.renderer import Renderer

MOST_BYTES = 4 << 30  # kept from earlier runs; the least recently used go first
PROBE_SPP = 2
_SUFFIX = ".reference.npy"


class References:
    def __init__(self, folder: str | None, spp: int) -> None:
        self.folder = files.path_of(folder) if folder else platformdirs.user_cache_path("hushlight")
        self.spp = spp
        files.claim([self.folder / _SUFFIX], overwrite=True)

    def get(
        self,
        renderer: Renderer,
        time: float,
        camera: Camera | None,
        progress: Callable[[int], None],
    ) -> NDArray[np.float32]:
        """(3, height, width, 3): two independent halves of the reference, and its emission alone.

        Every frame has the same two seeds, so most of their noise cancels between frames, and a scene that
        stands still is rendered once. The key is a picture of a few samples: whatever changes the picture
        (a texture, a setting, the tracer itself) makes a new reference, and renaming a file does not.
        """
        probe = renderer.reference(time, PROBE_SPP, camera, seed=0).to_numpy()
        described = f"{__version__} {renderer.size} {renderer.settings} {self.spp}"
        path = self.folder / (hashlib.sha256(described.encode() + probe.tobytes()).hexdigest()[:32] + _SUFFIX)
        with suppress(OSError, ValueError, EOFError):  # absent, or damaged
            kept: NDArray[np.float32] = np.load(path)
            if kept.shape == (3, *probe.shape):
                os.utime(path)
                return kept
        half, emission = self.spp // 2, Image(renderer.size)
        first = renderer.reference(time, half, camera, 1, progress, emission).to_numpy()
        emitted = emission.to_numpy()
        second = renderer.reference(time, half, camera, 2, lambda done: progress(half + done), emission)
        made = np.array([first, second.to_numpy(), (emitted + emission.to_numpy()) / 2])
        with files.writing(path) as partial:
            np.save(partial, made)
        self._trim()
        return made

    def _trim(self) -> None:
        with suppress(FileNotFoundError):  # another run is trimming too
            total = 0
            for path in sorted(self.folder.glob(f"*{_SUFFIX}"), key=lambda one: -one.stat().st_mtime):
                total += path.stat().st_size
                if total > MOST_BYTES:
                    path.unlink()
