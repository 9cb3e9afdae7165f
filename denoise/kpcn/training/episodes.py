"""Which crops of which clips make up each batch. A crop plays its clip to the end, a window at a time."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from denoise.catalog import DenoiserSettings
from denoise.kpcn.clips import Clip
from denoise.kpcn.training import pool

Choice = tuple[pool.Loaded, NDArray[np.int32], int]
"""A clip, a crop's `pool.track`, and the first frame of the window."""

FOREIGN_SHARE = 0.1
"""Of the clips, which are played as another renderer's frames."""
OTHER_STABILITY_SHARE = 0.15
"""Of the clips, which are played at a random stability."""

_EPISODES_PER_SWAP = 256  # a clip takes as long to load as a few steps
_OVERHANG = 0.25  # of a crop; those that would hang over are pushed in, so that borders get their share


class Episodes:
    """Holds at most `capacity` clips on the device, and swaps the others in by turns."""

    def __init__(
        self, clips: Sequence[Clip], signals: int, capacity: int, random: np.random.Generator, varied: bool
    ) -> None:
        self._clips, self._signals, self._random, self._varied = clips, signals, random, varied
        self._order = random.permutation(len(clips))
        self._held = [self._load(turn) for turn in range(min(capacity, len(clips)))]
        self._turn, self._started = len(self._held), 0

    def windows(self, crop: tuple[int, int], window: int, clip: int | None = None) -> Iterator[Choice]:
        """One crop's way through a clip, which is random unless its position is given."""
        self._started += 1
        if len(self._held) < len(self._clips) and self._started % _EPISODES_PER_SWAP == 0:
            self._held = [*self._held[1:], self._load(self._turn)]
            self._turn += 1
        loaded = self._held[
            self._random.integers(len(self._held)) if clip is None else clip % len(self._held)
        ]
        last, margin = np.subtract(loaded.size, crop), (_OVERHANG * np.array(crop)).astype(int)
        left, top = self._random.integers(-margin, last + margin + 1).clip(0, last)
        corners = pool.track(loaded, (left, top), crop)
        return ((loaded, corners, first) for first in range(0, len(corners) - window + 1, window))

    def endless(self, crop: tuple[int, int], window: int, skipped: int) -> Iterator[Choice]:
        """Episode after episode. The first is cut short by `skipped` windows, so that crops differ in age."""
        first = list(self.windows(crop, window))
        yield from first[: len(first) - skipped % len(first)]
        del first
        while True:
            yield from self.windows(crop, window)

    def _load(self, turn: int) -> pool.Loaded:
        foreign, other, stability = self._random.random(3) if self._varied else (1, 1, 1)
        stability = stability if other < OTHER_STABILITY_SHARE else DenoiserSettings().stability
        clip = self._clips[self._order[turn % len(self._order)]]
        return pool.load(clip, self._signals, foreign < FOREIGN_SHARE, stability)
