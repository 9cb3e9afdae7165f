"""Runs every denoiser over one scene's clip, on the same samples."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from statistics import median
from typing import Any

from denoise import device, ghosting, hardware
from denoise.catalog import DenoiserSettings
from denoise.denoiser import Denoiser
from denoise.frame import Frame
from denoise.image import Image
from tracer.app import console, staging, traits
from tracer.app.compare.references import References
from tracer.app.compare.scoring import Score, embedded
from tracer.app.options import Options
from tracer.app.settings import ClipSettings, CompareSettings
from tracer.settings import TraceSettings

SWEPT_STABILITIES = (0.0, 0.5, 1.0)
CLIP_PIXELS = 40_000_000  # of each clip in the report; frames past that are scored but not shown
OTHER_SEED = 0x2545F491  # turns a seed into its independent twin
TIMED_FRAMES = 30


@dataclass(eq=False)
class Entry:
    """One denoiser with its settings. It runs twice, with two seeds, to tell bias from noise."""

    label: str
    options: Options
    score: Score
    curve: list["Entry"] = field(default_factory=list)  # the same at other stabilities

    def __post_init__(self) -> None:
        self.denoisers = [staging.create_denoiser(self.options) for _ in range(2)]


class _Batch:
    """The entries that can share their frames, for one of the two seeds."""

    def __init__(self, shot: staging.Shot, entries: list[Entry], twin: int) -> None:
        self.shot, self.entries, self.twin = shot, entries, twin
        options = entries[0].options
        options = options.replaced(seed=options[TraceSettings].seed ^ OTHER_SEED * twin)
        self.renderer = staging.create_renderer(shot, options, entries[0].denoisers[twin])

    def trace(self, clip: ClipSettings, number: int, cut: bool) -> Frame:
        return self.renderer.trace(*staging.instant(self.shot, clip, number), cut=cut, index=number)

    def denoisers(self) -> Iterator[tuple[Entry, Denoiser]]:
        return ((entry, entry.denoisers[self.twin]) for entry in self.entries)


class Trial:
    def __init__(
        self, shot: staging.Shot, options: Options, specs: list[str], references: References
    ) -> None:
        self.shot, self.options, self.references = shot, options, references
        self.clip = options[ClipSettings]
        self.entries = [Entry(spec, options.variant(spec), Score(brief=False)) for spec in specs]
        for entry in self.entries:
            if options[CompareSettings].sweep and traits.heeds(entry.denoisers[0], "stability"):
                others = [
                    one for one in SWEPT_STABILITIES if one != entry.options[DenoiserSettings].stability
                ]
                entry.curve = [
                    Entry("", entry.options.replaced(stability=one), Score(brief=True)) for one in others
                ]
        groups = defaultdict(list)
        for entry in (one for main in self.entries for one in (main, *main.curve)):
            groups[entry.options[TraceSettings], "gradient" in entry.denoisers[0].requires].append(entry)
        self._batches = [_Batch(shot, entries, twin) for twin in range(2) for entries in groups.values()]
        # The reference depends on neither the denoisers' sample count nor their seed.
        self._renderer = staging.create_renderer(shot, options.replaced(spp=1.0, seed=0), "none")
        self._truth, self._pictures = ghosting.Truth(), list[str]()

    def run(self) -> dict[str, Any]:
        """The scene's part of metrics.json, and under `clips` the report's pictures."""
        numbers = self.clip.numbers
        played = staging.with_warmup(numbers, self.clip.warmup)
        self._display = staging.metered_display(self._renderer, self.shot, self.options)
        with (
            ThreadPoolExecutor(hardware.cores()) as pool,
            console.progress_bar(self.shot.scene.name, len(numbers)) as advance,
        ):
            for number in played:
                images: dict[Entry, list[Image]] = defaultdict(list)
                for batch in self._batches:
                    frame = batch.trace(self.clip, number, cut=number == played[0])
                    for entry, denoiser in batch.denoisers():
                        images[entry].append(denoiser(frame))
                if number in numbers:
                    self._score(number, images, pool, advance)
        times = self._timed(played[-TIMED_FRAMES:])
        return {
            "scene": self.shot.scene.name,
            "frames": [numbers.start, numbers.stop],
            "results": [self._result(entry, times[entry]) for entry in self.entries],
            "clips": {
                "reference": self._pictures,
                "pictures": [entry.score.pictures for entry in self.entries],
                "errors": [entry.score.error_maps for entry in self.entries],
            },
        }

    def _score(
        self,
        number: int,
        images: dict[Entry, list[Image]],
        pool: ThreadPoolExecutor,
        advance: Callable[[float], None],
    ) -> None:
        done, spp = number - self.clip.numbers.start, self.references.spp
        moment, camera = staging.instant(self.shot, self.clip, number)
        *halves, emission = self.references.get(
            self._renderer,
            moment,
            camera,
            lambda samples: advance(done + samples / (spp + 1)),
        )
        frame = self._batches[0].renderer.frame
        guides = {name: frame[name].to_numpy() for name in ("motion", "depth", "previous_depth", "object_id")}
        instant = self._truth(halves, **guides)
        shown = len(self._pictures) * frame.size[0] * frame.size[1] < CLIP_PIXELS
        if shown:
            self._pictures.append(
                embedded(self._display(Image.from_numpy((halves[0] + halves[1]) / 2)).to_numpy())
            )
        jobs = []
        for entry, pair in images.items():
            picture = self._display(pair[0]).to_numpy() if shown and not entry.score.brief else None
            jobs.append(
                pool.submit(entry.score.add, [one.to_numpy() for one in pair], instant, emission, picture)
            )
        for job in jobs:
            job.result()
        advance(done + 1)

    def _timed(self, numbers: list[int]) -> dict[Entry, dict[str, float]]:
        """Medians from a pass of their own, in which no scoring competes for the machine."""
        times: dict[Entry, list[tuple[float, float]]] = defaultdict(list)
        for batch in (batch for batch in self._batches if not batch.twin):
            for number in numbers:
                tracing = _milliseconds(batch.trace, self.clip, number, number == numbers[0])
                for entry, denoiser in batch.denoisers():
                    if not entry.score.brief:
                        times[entry].append((tracing, _milliseconds(denoiser, batch.renderer.frame)))
        medians = {
            entry: [median(column) for column in zip(*rows[1:], strict=True)] for entry, rows in times.items()
        }
        return {
            entry: {"denoise_ms": own, "frame_ms": tracing + own} for entry, (tracing, own) in medians.items()
        }

    def _result(self, entry: Entry, times: dict[str, float]) -> dict[str, Any]:
        budget = self.options[CompareSettings].budget_ms
        points = [
            {
                "stability": one.options[DenoiserSettings].stability,
                "lag": found["lag"],
                "temporal_psnr": found["temporal_psnr"],
            }
            for one in (entry, *entry.curve)
            for found in [one.score.summary()]
        ]
        return {
            "denoiser": entry.label,
            **entry.score.summary(),
            **times,
            "fits_budget": None if budget is None else times["frame_ms"] <= budget,
            "per_frame": dict(entry.score.per_frame),
            "curve": sorted(points, key=lambda point: point["stability"]),
        }


def _milliseconds(work: Callable[..., object], *arguments: object) -> float:
    device.synchronize()
    start = time.perf_counter()
    work(*arguments)
    device.synchronize()
    return 1e3 * (time.perf_counter() - start)
