"""Runs every denoiser over one scene's clip, on the same samples."""

import itertools
import time
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from statistics import median
from typing import Any

from denoise import device, ghosting, hardware
from denoise.catalog import DenoiserSettings
from denoise.frame import Frame
from denoise.image import Image
from denoise.metrics import Colors
from tracer.app import console, staging, traits
from tracer.app.compare.references import References
from tracer.app.compare.scoring import Score, embedded
from tracer.app.encoding import Rgba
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
        self.reads_gradient = "gradient" in self.denoisers[0].requires


class _Batch:
    """The entries that can share their frames, for one of the two seeds."""

    def __init__(self, shot: staging.Shot, entries: list[Entry], twin: int) -> None:
        self.shot, self.entries, self.twin = shot, entries, twin
        options = entries[0].options
        options = options.replaced(seed=options[TraceSettings].seed ^ OTHER_SEED * twin)
        denoisers = [entry.denoisers[twin] for entry in entries]
        self.renderer = staging.create_renderer(shot, options, max(denoisers, key=traits.reads_first_hit))
        self.renderer.denoiser, self.renderer.gradient = (
            "none",
            any(entry.reads_gradient for entry in entries),
        )

    def trace(self, clip: ClipSettings, number: int, cut: bool) -> Frame:
        (earlier, _), (now, camera) = (staging.instant(self.shot, clip, one) for one in (number - 1, number))
        return self.renderer.trace(now, camera, cut=cut or self.shot.cuts_between(earlier, now), index=number)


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
            groups[entry.options[TraceSettings]].append(entry)
        self._batches = [_Batch(shot, entries, twin) for twin in range(2) for entries in groups.values()]
        # The reference depends on neither the denoisers' sample count nor their seed.
        self._renderer = staging.create_renderer(shot, options.replaced(spp=1.0, seed=0), "none")
        self._truth, self._pictures = ghosting.Truth(), list[str]()
        self._scoring: list[Future[None]] = []

    def run(self) -> dict[str, Any]:
        """The scene's part of metrics.json, and under `clips` the report's pictures."""
        numbers = self.clip.numbers
        played = staging.with_warmup(numbers, self.clip.warmup)
        self._display = staging.metered_display(self._renderer, self.shot, self.options)
        with (
            ThreadPoolExecutor(1) as self._truth_thread,
            ThreadPoolExecutor(hardware.cores()) as self._scorers,
            console.progress_bar(self.shot.scene.name, len(numbers)) as advance,
        ):
            for number in played:
                images: dict[Entry, list[Image]] = defaultdict(list)
                for batch in self._batches:
                    frame = batch.trace(self.clip, number, cut=number == played[0])
                    for entry in batch.entries:
                        images[entry].append(entry.denoisers[batch.twin](frame))
                if number in numbers:
                    self._score(number, images, advance)
            self._finish_scoring()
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

    def _score(self, number: int, images: dict[Entry, list[Image]], advance: Callable[[float], None]) -> None:
        """Three frames are under way at once: one's reference, one's truth, and one's scores."""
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
        instant = self._truth_thread.submit(self._truth, halves, **guides)
        shown = len(self._pictures) * frame.size[0] * frame.size[1] < CLIP_PIXELS
        if shown:
            self._pictures.append(
                embedded(self._display(Image.from_numpy((halves[0] + halves[1]) / 2)).to_numpy())
            )

        def score(entry: Entry, outputs: list[Colors], picture: Rgba | None) -> None:
            entry.score.add(outputs, instant.result(), emission, picture)

        self._finish_scoring()
        for entry, pair in images.items():
            picture = self._display(pair[0]).to_numpy() if shown and not entry.score.brief else None
            self._scoring.append(
                self._scorers.submit(score, entry, [one.to_numpy() for one in pair], picture)
            )
        advance(done + 1)

    def _finish_scoring(self) -> None:
        while self._scoring:
            self._scoring.pop().result()

    def _timed(self, numbers: list[int]) -> dict[Entry, dict[str, float]]:
        """Medians from a pass of their own, in which no scoring competes for the machine."""
        times: dict[Entry, list[tuple[float, float]]] = defaultdict(list)
        for batch, gradient in itertools.product(self._batches, (False, True)):
            entries = [one for one in batch.entries if one in self.entries and one.reads_gradient == gradient]
            batch.renderer.gradient = gradient  # so that only those who read it pay for it
            for number in numbers if entries and not batch.twin else ():
                tracing = _milliseconds(batch.trace, self.clip, number, number == numbers[0])
                for entry in entries:
                    times[entry].append((tracing, _milliseconds(entry.denoisers[0], batch.renderer.frame)))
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
                **{name: found[name] for name in ("lag", "psnr", "temporal_psnr")},
            }
            for one in (entry, *entry.curve)
            for found in [one.score.summary()]
        ]
        return {
            "denoiser": entry.label,
            **entry.score.summary(),
            **({} if traits.has_history(entry.denoisers[0]) else {"dominant": None, "cure": None}),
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
