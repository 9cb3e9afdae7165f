"""Checks the request, runs a trial on each scene, and writes the results."""

from dataclasses import asdict
from statistics import fmean
from typing import Any

from denoise import device, perceptual
from denoise.catalog import DenoiserSettings
from denoise.errors import UsageError
from tracer import __version__
from tracer.app import console, files, staging
from tracer.app.compare import report
from tracer.app.compare.references import References
from tracer.app.compare.scoring import MEASURES
from tracer.app.compare.trial import Trial
from tracer.app.options import Options
from tracer.app.settings import ClipSettings, CompareSettings, SizeSettings
from tracer.settings import TraceSettings

MOST_DENOISERS = 24


def run(options: Options, scene: list[str], output_name: str, overwrite: bool, denoisers: list[str]) -> None:
    folder, specs, chosen = (
        files.path_of(output_name),
        list(dict.fromkeys(denoisers)),
        options[CompareSettings],
    )
    if len(options[ClipSettings].numbers) < 2:
        raise UsageError("Steadiness and ghosting need two frames at least. Raise --frames.")
    if min(options[SizeSettings].pixels) < perceptual.LEAST_SIDE:
        raise UsageError(f"SSIM needs {perceptual.LEAST_SIDE} pixels a side at least. Raise --size.")
    if len(specs) > MOST_DENOISERS:
        raise UsageError(f"One report holds up to {MOST_DENOISERS} denoisers. Split the list over two runs.")
    files.claim([folder / name for name in report.WRITERS], overwrite)
    references = References(chosen.cache, chosen.reference_spp)
    staging.start_device(options)
    for spec in specs:  # every mistake is found before the first long wait
        staging.create_denoiser(options.variant(spec))
    shots = [staging.open_shot(name, options) for name in scene]
    staging.announce()
    if device.running().backend == "cpu" and "reference_spp" not in options.values:
        console.say("References are slow on the CPU. To wait less, try --size 160x90 --reference-spp 64.")

    trials = [Trial(shot, options, specs, references).run() for shot in shots]
    groups = (SizeSettings, ClipSettings, TraceSettings, DenoiserSettings)
    results: dict[str, Any] = {
        "version": __version__,
        "backend": device.running().backend,
        "device": device.running().name,
        "settings": {name: value for group in groups for name, value in asdict(options[group]).items()}
        | {"reference_spp": chosen.reference_spp, "budget_ms": chosen.budget_ms},
        "scenes": trials,
        "mean": [_mean(rows) for rows in zip(*(trial["results"] for trial in trials), strict=True)],
    }
    for name, write in report.WRITERS.items():
        files.write_text(folder / name, write(results))
    report.print_tables(results)
    print(console.plain(f"Wrote {folder / 'index.html'}."))


def _mean(rows: tuple[dict[str, Any], ...]) -> dict[str, Any]:
    """One denoiser over all scenes. It fits a budget only if it does so in each."""
    fits = None if rows[0]["fits_budget"] is None else all(row["fits_budget"] for row in rows)
    return {
        "denoiser": rows[0]["denoiser"],
        **{name: fmean(row[name] for row in rows) for name in MEASURES},
        "fits_budget": fits,
    }
