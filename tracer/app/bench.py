"""`hushlight bench`: how long a frame takes, and where the time goes."""

import json as json_format
import time
from dataclasses import asdict
from typing import Any

import numpy as np

from denoise import compiler, device
from denoise.kpcn.denoiser import KPCN
from denoise.kpcn.network import Architecture
from tracer.app import console, staging
from tracer.app.options import Options
from tracer.app.settings import ClipSettings
from tracer.display import Display
from tracer.renderer import Renderer


def run(options: Options, scene: str, json: bool) -> None:
    staging.start_device(options)
    denoiser = staging.create_denoiser(options)
    shot = staging.open_shot(scene, options)
    renderer = staging.create_renderer(shot, options, denoiser)
    staging.announce()
    display = staging.metered_display(renderer, shot, options)
    clip = options[ClipSettings]
    # Whole frames are timed apart from the stages, since waiting between stages slows them.
    whole = _measure(renderer, display, shot, clip, profile=False)["frame"]
    stages = _measure(renderer, display, shot, clip, profile=True)
    del stages["frame"]
    report: dict[str, Any] = {
        "scene": shot.scene.name,
        "backend": device.running().backend,
        "device": device.running().name,
        "size": renderer.size,
        "denoiser": denoiser.name,
        "settings": asdict(renderer.settings) | asdict(denoiser.settings),
        "frames": len(clip.numbers),
        "frame_ms": float(np.median(whole)),
        "frame_p99_ms": float(np.quantile(whole, 0.99)),
        "download_ms": float(np.median(stages.pop("download"))),
        "stages_ms": {name: float(np.median(times)) for name, times in stages.items()},
        "memory_mb": compiler.allocated_bytes() / 1e6,
    }
    if isinstance(denoiser, KPCN):
        pixels = renderer.size[0] * renderer.size[1]
        report["network"] = _network(denoiser.weights.architecture, pixels, report["stages_ms"]["denoise"])
    if json:
        print(json_format.dumps(report, indent=2))
    else:
        _print(report)


def _network(architecture: Architecture, pixels: int, milliseconds: float) -> dict[str, Any]:
    """The rate counts the network's arithmetic against the whole denoiser's time, filters included."""
    return {
        "architecture": architecture.name,
        "parameters": architecture.parameters,
        "multiply_adds_per_pixel": architecture.multiply_adds,
        "flop_per_second": 2 * architecture.multiply_adds * pixels / (milliseconds / 1e3),
        "share_at_60_fps": milliseconds * 60 / 1e3,
        "share_at_120_fps": milliseconds * 120 / 1e3,
    }


def _measure(
    renderer: Renderer, display: Display, shot: staging.Shot, clip: ClipSettings, profile: bool
) -> dict[str, list[float]]:
    """Milliseconds in each frame: from scene update to display image, and with `profile` for each stage."""
    renderer.profile = profile
    numbers = staging.with_warmup(clip.numbers, clip.warmup)
    images = staging.play(renderer, shot, clip, numbers)
    rows = []
    with console.progress_bar("Timing stages" if profile else "Timing frames", len(numbers)) as advance:
        for done in range(len(numbers)):
            device.synchronize()
            start = time.perf_counter()
            image = next(images)
            denoised = time.perf_counter()
            picture = display(image)
            device.synchronize()
            shown = time.perf_counter()
            row = {"frame": 1e3 * (shown - start)}
            if profile:
                picture.to_numpy()
                download = 1e3 * (time.perf_counter() - shown)
                row |= {**renderer.stages_ms, "display": 1e3 * (shown - denoised), "download": download}
            rows.append(row)
            advance(done + 1)
    counted = rows[clip.warmup :]
    return {
        name: [row.get(name, 0.0) for row in counted]
        for name in dict.fromkeys(n for row in counted for n in row)
    }


def _print(report: dict[str, Any]) -> None:
    width, height = report["size"]
    spp = report["settings"]["spp"]
    print(
        console.plain(
            f"{report['scene']} at {width}x{height}, {spp:g} spp, {report['denoiser']}, on {report['device']}"
        )
    )
    rows = [
        *report["stages_ms"].items(),
        (f"whole frame ({1e3 / report['frame_ms']:.1f} a second)", report["frame_ms"]),
        ("whole frame, 99th percentile", report["frame_p99_ms"]),
        ("download to the host", report["download_ms"]),
    ]
    console.table((f"Median of {report['frames']} frames", "ms"), [(name, f"{ms:.2f}") for name, ms in rows])
    print(f"Device memory: {report['memory_mb']:.0f} MB")
    if network := report.get("network"):
        print(
            f"Network: {network['parameters']:,} parameters, "
            f"{network['multiply_adds_per_pixel']:,.0f} multiply-adds a pixel, "
            f"{network['flop_per_second'] / 1e9:,.1f} GFLOP/s.\n"
            f"Denoising takes {network['share_at_60_fps']:.0%} of a frame at 60 a second, "
            f"and {network['share_at_120_fps']:.0%} at 120."
        )
