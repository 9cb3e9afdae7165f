"""The results as a page, as JSON, as CSV and on the terminal."""

import csv
import io
import json
from typing import Any

import jinja2

from tracer.app import console
from tracer.app.compare.scoring import MEASURES

Results = dict[str, Any]

_PRINTED = ("psnr", "temporal_psnr", "flip", "energy_ratio", "denoise_ms", "frame_ms")


def as_json(results: Results) -> str:
    scenes = [{key: value for key, value in scene.items() if key != "clips"} for scene in results["scenes"]]
    return json.dumps({**results, "scenes": scenes}, indent=2)


def as_csv(results: Results) -> str:
    columns = ("scene", "denoiser", *MEASURES, "fits_budget", "dominant")
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(columns)
    for scene in results["scenes"]:
        writer.writerows([_inert({**scene, **row}[name]) for name in columns] for row in scene["results"])
    return text.getvalue()


def as_page(results: Results) -> str:
    pages = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "page"), autoescape=True)
    return pages.get_template("index.html").render(**results, measures=MEASURES, best=_best, verdict=verdict)


WRITERS = {"metrics.json": as_json, "metrics.csv": as_csv, "index.html": as_page}


def print_tables(results: Results) -> None:
    budget = results["settings"]["budget_ms"]
    headings = [MEASURES[name].heading for name in _PRINTED] + ["Fits"] * (budget is not None)
    for scene in results["scenes"]:
        rows = [
            [row["denoiser"], *(f"{row[name]:.{MEASURES[name].digits}f}" for name in _PRINTED)]
            + ["yes" if row["fits_budget"] else "no"] * (budget is not None)
            for row in scene["results"]
        ]
        console.table((console.plain(scene["scene"]), *headings), rows)
        for row in (row for row in scene["results"] if row["dominant"]):
            kind = row["dominant"]
            print(
                console.plain(
                    f"{row['denoiser']}: {kind.replace('_', ' ')} of {row[kind]:.1f} levels. {row['cure']}"
                )
            )
        print(*map(console.plain, verdict(scene["results"], budget)), sep="\n", end="\n\n")


def verdict(rows: list[dict[str, Any]], budget: float | None) -> list[str]:
    """Sentences that name the best of a scene's entries, at any stability that was tried."""
    fitting = [row for row in rows if row["fits_budget"] is not False]
    if not fitting:
        fastest = min(rows, key=lambda row: row["frame_ms"])
        return [
            f"Nothing fits {budget:g} ms; {fastest['denoiser']} takes {fastest['frame_ms']:.1f}. "
            "Try a smaller --size, or variants with spp=0.5 or quality=fast.",
            *verdict([{**row, "fits_budget": None} for row in rows], None),
        ]
    tried = [(row, point) for row in fitting for point in row["curve"]]
    closest = max(tried, key=lambda one: one[1]["psnr"])
    steadiest = max(tried, key=lambda one: one[1]["temporal_psnr"])
    best = {"Closest": closest, "Steadiest": steadiest}
    if closest is steadiest:
        best = {"Closest and steadiest": closest}
    within, sentences = "" if budget is None else f" within {budget:g} ms", []
    for title, (row, point) in best.items():
        setting = f" at stability {point['stability']:g}" * (len(row["curve"]) > 1)
        sentences.append(
            f"{title}{within}: {row['denoiser']}{setting}, with a PSNR of {point['psnr']:.1f} dB, "
            f"a temporal PSNR of {point['temporal_psnr']:.1f} dB and a lag of {point['lag']:.1f} frames."
        )
    return sentences


def _best(rows: list[dict[str, Any]], name: str) -> float:
    values: list[float] = [row[name] for row in rows]
    return min(values, key=lambda value: abs(value - MEASURES[name].best))


def _inert(value: Any) -> Any:
    """A spreadsheet would run a name that starts like a formula."""
    return f"'{value}" if isinstance(value, str) and value.startswith(tuple("=+-@\t\r")) else value
