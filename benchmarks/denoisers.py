"""Our denoisers beside OIDN and OptiX, on the same samples: python -m benchmarks.denoisers

Needs HUSHLIGHT_ASSETS, PyTorch and the `peers` extra. OptiX runs only on CUDA.
"""

import multiprocessing
import os
import statistics
import sys
import time as clock
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import typer

import scenes
from benchmarks import peer_denoisers as peers
from denoise import catalog, device, metrics
from denoise.compiler import ti
from denoise.frame import Frame
from tracer import Renderer, integrator
from tracer.app.compare.references import References

FPS = 60
PAIRS = (31, 45, 75)
"""The second frame of each scored pair. The pans turn around at frame 60."""
CUT = 28  # the frame at which the clip "cut", of Sponza, starts
OURS = {
    "none": ("none", {}),
    "spatial": ("spatial", {}),
    "nlm": ("nlm", {}),
    "svgf fast": ("svgf", {"quality": "fast"}),
    "svgf": ("svgf", {}),
    "asvgf fast": ("asvgf", {"quality": "fast"}),
    "asvgf": ("asvgf", {}),
    "asvgf high": ("asvgf", {"quality": "high"}),
    "kpcn fast": ("kpcn", {"quality": "fast"}),
    "kpcn": ("kpcn", {}),
}
BEST = ("asvgf", "kpcn")  # these also run at other sample rates, and on the `TRIALS`
OPTIX, OIDN_HIGH, OIDN_SMOOTH = "OptiX temporal", "OIDN high", "OIDN high, anti-aliased guides"
CLIPS = {  # file, whether it is lit by the sunset
    "sponza": ("sponza/sponza.gltf", True),
    "classroom": ("classroom/classroom.glb", True),
    "living-room": ("living-room/living-room.glb", True),
    "staircase2": ("staircase2/staircase2.glb", False),
    "gallery": (None, False),
}
TRIALS = ("light-switch", "night-race")
"""Built-in scenes that are not in the mean. Each has at least two pairs: the light switches at frame 42."""

Pictures = dict[int, Any]  # by frame


@dataclass(frozen=True)
class Score:
    psnr: float
    temporal: float
    energy: float


Scores = dict[str, dict[str, Score]]  # by clip and denoiser


@cache
def renderer_for(clip: str) -> Renderer:
    """One for each scene, since building its tree takes longer than a clip."""
    file, sunset = CLIPS.get(clip, (None, False))
    assets = Path(os.environ["HUSHLIGHT_ASSETS"])
    scene = scenes.load(assets / "scenes" / file if file else clip)
    if sunset:
        scene.environment = scenes.load_environment(assets / "env/venice_sunset_1k.hdr")
    if clip == "classroom":  # its pan passes a few centimetres behind the whiteboard
        (lens,) = scene.cameras
        assert lens.camera
        scene.cameras[:] = [scene.add(camera=replace(lens.camera, near=0.25), parent=lens)]
    return Renderer(scene, (1, 1), "asvgf")


def prepared(clip: str, size: tuple[int, int], spp: float, denoiser: str = "asvgf") -> Renderer:
    renderer = renderer_for(clip)
    renderer.size, renderer.settings, renderer.denoiser = size, replace(renderer.settings, spp=spp), denoiser
    return renderer


def play(renderer: Renderer, first: int, guides: Pictures, everyone: bool) -> dict[str, Pictures]:
    """The results of `everyone`, or of the `BEST`, for the frames that have anti-aliased `guides`."""
    ours = {name: catalog.create(OURS[name][0], **OURS[name][1]) for name in (OURS if everyone else BEST)}
    optix = peers.optix(renderer.size) if renderer.backend == "cuda" and everyone else None
    found: dict[str, Pictures] = defaultdict(dict)
    for index in range(first, max(guides) + 1):
        frame = renderer.trace(index / FPS, cut=index == first, index=index)
        results = {name: denoiser(frame) for name, denoiser in ours.items()}
        if optix:
            optix.prepare(frame, peers.inputs(frame))
            steady = optix.run()
        if index not in guides:
            continue
        for name, image in results.items():
            found[name][index] = image.to_numpy()
        if optix:
            found[OPTIX][index] = np.array(steady)
        if everyone:
            given = peers.inputs(frame)
            for quality in catalog.QUALITIES:
                found[f"OIDN {quality}"][index] = peers.oidn(given, quality).cpu().numpy()
            found[OIDN_SMOOTH][index] = (
                peers.oidn(replace(guides[index], color=given.color), "high").cpu().numpy()
            )
    return found


def score(pictures: Pictures, truth: Pictures) -> Score:
    def pair(source: Pictures, frame: int, *which: int) -> list[Any]:
        return [source[frame - 1][which], source[frame][which]]

    psnr = [metrics.psnr(pictures[frame], *truth[frame][:2]) for frame in truth]
    energy = [metrics.energy_ratio(pictures[k], *truth[k][:2], emission=truth[k][2]) for k in truth]
    temporal = [
        metrics.temporal_psnr(pair(pictures, frame), pair(truth, frame, 0), pair(truth, frame, 1))
        for frame in truth
        if frame - 1 in truth
    ]
    return Score(*map(statistics.fmean, (psnr, temporal, energy)))


class Clip:
    """The scored frames of a scene, with their references and the peers' anti-aliased guides."""

    def __init__(self, name: str, size: tuple[int, int], pairs: int, references: References) -> None:
        self.name, self._size = name, size
        self._scene, self._first = ("sponza", CUT) if name == "cut" else (name, 0)
        pairs = max(pairs, 2) if name in TRIALS else pairs
        frames = range(CUT, CUT + 4) if name == "cut" else [k + d for k in PAIRS[:pairs] for d in (-1, 0)]
        renderer = prepared(self._scene, size, 1)
        self._truth = {frame: references.get(renderer, frame / FPS, None, lambda _: None) for frame in frames}
        self._guides = {frame: peers.antialiased(renderer, frame / FPS) for frame in frames}

    def score(self, spp: float) -> dict[str, Score]:
        everyone = spp == 1 and self.name not in TRIALS
        found = play(prepared(self._scene, self._size, spp), self._first, self._guides, everyone)
        with ThreadPoolExecutor() as pool:
            return dict(zip(found, pool.map(partial(score, truth=self._truth), found.values()), strict=True))


def compile_denoisers(backend: str) -> None:
    """Fills the kernel cache from another process, while this one compiles the tracer."""
    device.start(backend)
    frame = Frame((8, 8), gradient=True)
    frame.cut = False
    for spec, settings in OURS.values():
        denoiser = catalog.create(spec, **settings)
        for _ in range(2):
            denoiser(frame)
    ti.reset()  # writes the cache


def milliseconds(work: Callable[[], Any]) -> float:
    device.synchronize()
    start = clock.perf_counter()
    work()
    device.synchronize()
    return (clock.perf_counter() - start) * 1e3


def time_denoisers(clip: str, size: tuple[int, int], frames: int) -> dict[str, float]:
    """Ours: the median over a moving clip after as many frames of warm-up, each frame launched and awaited.

    The peers, whose work does not depend on the picture, get their best time on its last frame.
    """
    renderer = prepared(clip, size, 1)
    ours = {name: catalog.create(spec, **settings) for name, (spec, settings) in OURS.items()}
    runs = defaultdict(list)
    for index in range(2 * frames):
        frame = renderer.trace(index / FPS, cut=index == 0)
        for name, denoiser in ours.items():
            runs[name].append(milliseconds(partial(denoiser, frame)))
    times = {name: statistics.median(values[frames:]) for name, values in runs.items()}
    given = peers.inputs(frame)
    if renderer.backend == "cuda":
        optix = peers.optix(size)
        optix.prepare(frame, given)
        times[OPTIX] = min(milliseconds(partial(optix.run, frames)) for _ in range(3)) / frames
    for quality in catalog.QUALITIES:
        network = peers.oidn_filter(given, quality)
        times[f"OIDN {quality}"] = min(milliseconds(network.execute) for _ in range(frames))
    return times


def gradient_cost(size: tuple[int, int], spp: float, frames: int) -> float:
    """What the gradient adds to tracing the gallery, where things move, as a share."""
    times = []
    for denoiser in ("svgf", "asvgf"):
        renderer = prepared("gallery", size, spp, denoiser)
        runs = [milliseconds(partial(renderer.trace, index / FPS)) for index in range(2 * frames)]
        times.append(statistics.median(runs[frames:]))
    return times[1] / times[0] - 1


def verdict(claim: str, value: float, least: float = -np.inf, most: float = np.inf) -> None:
    limit = f"at least {least:g}" if np.isfinite(least) else f"at most {most:g}"
    print(f"{'met   ' if least <= value <= most else 'MISSED'} {claim}: {value:.3g} ({limit})")


def mean(scores: Scores, name: str, field: str = "psnr") -> float:
    return statistics.fmean(getattr(row[name], field) for row in scores.values())


def table(scores: Scores, title: str) -> None:
    print(f"\n{title:31}", *(f"{clip:>17}" for clip in scores), f"{'mean':>12}" * (len(scores) > 1))
    for name in next(iter(scores.values())):
        cells = [
            f"{row[name].psnr:6.2f}{row[name].temporal:6.2f}{row[name].energy:5.2f}"
            for row in scores.values()
        ]
        means = f"{mean(scores, name):6.2f}{mean(scores, name, 'temporal'):6.2f}"
        print(f"{name:31}", *cells, means * (len(scores) > 1))


def report_quality(scores: Scores) -> None:
    table(scores, "1 spp: PSNR, temporal, energy")
    rivals = [name for name in next(iter(scores.values())) if name not in OURS]
    sharpest = max(mean(scores, OIDN_HIGH), mean(scores, OIDN_SMOOTH))
    steadiest = max(mean(scores, name, "temporal") for name in rivals)
    verdict("asvgf, dB over OIDN high", mean(scores, "asvgf") - sharpest, 0)
    verdict("asvgf, temporal dB over the steadiest peer", mean(scores, "asvgf", "temporal") - steadiest, 3)
    verdict(
        "asvgf, % of energy off, at worst",
        max(abs(row["asvgf"].energy - 1) for row in scores.values()) * 100,
        most=3,
    )


def report_network(scores: Scores) -> None:
    oidn = max((OIDN_HIGH, OIDN_SMOOTH), key=partial(mean, scores))
    margins = [row["kpcn"].psnr - max(row[OIDN_HIGH].psnr, row[OIDN_SMOOTH].psnr) for row in scores.values()]
    verdict("kpcn, dB over OIDN high", mean(scores, "kpcn") - mean(scores, oidn), 2)
    verdict("kpcn, dB over OIDN high in its worst clip", min(margins), 0)
    verdict("kpcn, dB over asvgf", lead(scores), 1)
    verdict("kpcn, temporal dB over asvgf", lead(scores, "temporal"), 0)
    verdict("kpcn fast, dB over OIDN balanced", mean(scores, "kpcn fast") - mean(scores, "OIDN balanced"), 0)


def lead(scores: Scores, field: str = "psnr") -> float:
    return mean(scores, "kpcn", field) - mean(scores, "asvgf", field)


def report_trials(clips: list[Clip]) -> None:
    scores = {clip.name: clip.score(1) for clip in clips}
    table(scores, "1 spp")
    for name, row in scores.items():
        verdict(f"kpcn, dB over asvgf in {name}", lead({name: row}), 0)


def report_rates(clips: list[Clip], scores: Scores) -> None:
    psnr = {1.0: mean(scores, "asvgf")}
    for spp in (0.5, 2, 4):
        scores = {clip.name: clip.score(spp) for clip in clips}
        table(scores, f"{spp} spp")
        verdict(f"kpcn, dB over asvgf at {spp} spp", lead(scores), 0)
        psnr[spp] = mean(scores, "asvgf")
    verdict("asvgf, dB lost at 0.5 spp", psnr[1] - psnr[0.5], most=1.5)
    for fewer, more in ((1, 2), (2, 4)):
        verdict(f"asvgf, dB gained from {fewer} to {more} spp", psnr[more] - psnr[fewer], 0)


def report_speed(size: tuple[int, int], frames: int) -> None:
    times = {clip: time_denoisers(clip, size, frames) for clip in ("sponza", "gallery")}
    print(f"\n{f'ms at {size[0]}x{size[1]}':20}", *(f"{clip:>8}" for clip in times))
    for name in times["sponza"]:
        print(f"{name:20}", *(f"{row[name]:8.2f}" for row in times.values()))
    rivals = {"svgf fast": OPTIX, "asvgf": "OIDN balanced", "kpcn fast": "OIDN balanced", "kpcn": OIDN_HIGH}
    for ours, peer in rivals.items():
        if peer in times["sponza"]:
            verdict(f"{ours} over {peer}", max(row[ours] / row[peer] for row in times.values()), most=0.5)
    for spp, most in ((1, 12), (0.5, 25)):
        verdict(f"% that the gradient adds at {spp} spp", gradient_cost(size, spp, frames) * 100, most=most)


def main(
    clip: list[str] = typer.Option([*CLIPS, "cut", *TRIALS], help="The clips to score."),  # noqa: B008
    height: int = typer.Option(540, help="Of the scored frames. Times are taken at twice this."),
    pairs: int = typer.Option(1, min=1, max=len(PAIRS), help="Pairs of frames scored in each clip."),
    reference_spp: int = typer.Option(1024, help="Of each of the two references of a frame."),
    references_in: str | None = typer.Option(
        None, help="The folder of references; by default that of `compare`."
    ),
    quality: bool = True,
    rates: bool = typer.Option(True, help="Also score 0.5, 2 and 4 spp."),
    speed: bool = True,
    timed_frames: int = 15,
    backend: str = "auto",
) -> None:
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    start, size = clock.perf_counter(), (height * 16 // 9, height)

    def done(what: str) -> None:
        print(f"{clock.perf_counter() - start:.0f} s: {what}", file=sys.stderr)

    multiprocessing.get_context("spawn").Process(target=compile_denoisers, args=(backend,)).start()
    device.start(backend)
    print(device.running())
    integrator.SPECIALISE = False  # the same pictures, for one compilation instead of five
    references = References(references_in, 2 * reference_spp)
    made = [Clip(name, size, pairs, references) for name in clip if quality]
    clips = [one for one in made if one.name not in TRIALS]
    trials = [one for one in made if one.name in TRIALS]
    done("references")
    if scores := {one.name: one.score(1) for one in clips}:
        report_quality(scores)
        report_network(scores)
    if trials:
        report_trials(trials)
    done("scores")
    if speed:
        report_speed((2 * size[0], 2 * size[1]), timed_frames)
        done("times")
    if scores and rates:
        report_rates(clips, scores)
        done("other sample rates")


if __name__ == "__main__":
    typer.run(main)
