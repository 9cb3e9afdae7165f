"""Our tracer beside Mitsuba 3, in one run: python -m benchmarks.tracing

Needs HUSHLIGHT_ASSETS and the `peers` extra. Both trace one sample a pixel with 3 bounces. Mitsuba's
`max_depth` is 4 and it plays no roulette. It counts mirrors, glass and cut-outs as bounces and we do
not, so where a scene has them Mitsuba does less work, as the image means show.

The exit status is 1 if the two images of the grey scene differ in their mean.
"""

import argparse
import functools
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import geometric_mean

import numpy as np

import scenes
from benchmarks import generated, scaling
from benchmarks.racers import Mitsuba, Ours, milliseconds, noise
from benchmarks.tables import Row, print_table, size_of
from denoise import device

Rows = Iterator[tuple[str, Row]]

BOUNCES = 3
GREY = "sponza-grey"
SCENES = {  # file, whether it is lit by the sunset
    GREY: ("sponza/sponza-grey.glb", False),
    "sponza": ("sponza/sponza.gltf", True),
    "classroom": ("classroom/classroom.glb", True),
    "living-room": ("living-room/living-room.glb", True),
    "staircase2": ("staircase2/staircase2.glb", False),
}
TITLES = {
    "grey": "Grey Sponza: the same work",
    "materials": "Full materials. Efficiency is 1 / (relative squared error x time), ours over Mitsuba's",
    "rates": "Our time at 0.5 and 4 samples a pixel, over that at 1",
    "motion": "What motion adds to grey Sponza with the same things standing still in it",
    "cpu": "Two CPU cores, beside scalar_rgb",
    "scaling": "Our tracer on generated scenes",
}
SAME_MEAN = 0.01
CPU_SIZE, CPU_FRAMES, CPU_CORES = (480, 270), 5, 2
SCORED_ROWS = 360


def load(name: str) -> scenes.Scene:
    assets, (file, outdoors) = Path(os.environ["HUSHLIGHT_ASSETS"]), SCENES[name]
    scene = scenes.load(assets / "scenes" / file)
    if outdoors:
        scene.environment = scenes.load_environment(assets / "env/venice_sunset_1k.hdr")
    return scene


@functools.cache
def ours_on(name: str, size: tuple[int, int]) -> Ours:
    return Ours(load(name), size)


def grey(options: argparse.Namespace) -> Rows:
    ours = ours_on(GREY, options.size)
    peer = Mitsuba(ours.renderer.scene, options.size, BOUNCES)
    theirs = milliseconds(peer, options.frames)
    their_mean = _mean(peer, options.size)
    for label, roulette in (("with roulette", True), ("without roulette", False)):
        time = milliseconds(ours.using(roulette=roulette), options.frames)
        yield label, _race(time, theirs) | {"mean": _mean(ours, options.size), "Mitsuba mean": their_mean}


def materials(options: argparse.Namespace) -> Rows:
    rows, stride = [], max(options.size[1] // SCORED_ROWS, 1)
    for name in options.scenes:
        if name != GREY:
            ours = ours_on(name, options.size)
            peer = Mitsuba(ours.renderer.scene, options.size, BOUNCES)
            row = _race(milliseconds(ours, options.frames), milliseconds(peer, options.frames))
            row["no roulette ms"] = milliseconds(ours.using(roulette=False), options.frames)
            reference = ours.using(roulette=True).renderer.reference(spp=options.reference_spp).to_numpy()
            found, theirs = (noise(racer, reference, stride, options.noise_frames) for racer in (ours, peer))
            row |= {"mean": found["mean"], "Mitsuba mean": theirs["mean"]}
            row |= {"error": found["trimmed"], "Mitsuba error": theirs["trimmed"]}
            row["efficiency"] = row["speed-up"] * theirs["trimmed"] / found["trimmed"]
            row["with outliers"] = row["speed-up"] * theirs["error"] / found["error"]
            rows.append(row)
            yield name, row
    if rows:
        ratios = ("speed-up", "efficiency", "with outliers")
        yield "geometric mean", {key: geometric_mean(row[key] for row in rows) for key in ratios}


def rates(options: argparse.Namespace) -> Rows:
    for name in options.scenes:
        ours = ours_on(name, options.size).using(roulette=True)
        half, one, four = (milliseconds(ours.using(spp=spp), options.frames) for spp in (0.5, 1, 4))
        yield name, {"ms": one, "0.5 spp": half / one, "4 spp": four / one}


def motion(options: argparse.Namespace) -> Rows:
    for label, add, count in (
        ("skinned triangles", generated.add_skinned, 100_000),
        ("moving instances", generated.add_instances, 1000),
    ):
        add(scene := load(GREY), count)
        moving = milliseconds(Ours(scene, options.size, playing=True), options.frames)
        scene.select_animation(None)
        still = milliseconds(Ours(scene, options.size), options.frames)
        yield f"{count:,} {label}", {"ms": moving, "still ms": still, "added ms": moving - still}


def cpu(options: argparse.Namespace) -> Rows:
    import drjit

    drjit.set_thread_count(CPU_CORES)
    size = min(options.size, CPU_SIZE)
    for name in options.scenes:
        racers = Ours(scene := load(name), size), Mitsuba(scene, size, BOUNCES)
        yield f"{name} {size[0]}x{size[1]}", _race(*(milliseconds(racer, CPU_FRAMES) for racer in racers))


def _race(ours: float, theirs: float) -> Row:
    return {"ms": ours, "Mitsuba ms": theirs, "speed-up": theirs / ours}


def _mean(racer: Ours | Mitsuba, size: tuple[int, int]) -> float:
    """Of at least a million samples."""
    seeds = range(-(-(10**6) // (size[0] * size[1])))
    return float(np.mean([racer.image(seed).mean(dtype=np.float64) for seed in seeds]))


@contextmanager
def _cpu_race_aside(options: argparse.Namespace) -> Iterator[Rows]:
    """A process has one back end, so another runs this race, on cores of its own if there are enough."""

    def rows() -> Rows:
        if (child or subprocess.Popen(command, stdout=subprocess.DEVNULL)).wait():
            sys.exit("The race on the CPU failed.")
        yield from json.loads(results.read_text())["cpu"].items()

    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        results, cores, child = Path(folder) / "cpu.json", sorted(os.sched_getaffinity(0)), None
        command = _command(options, "--only", "cpu", "--json", str(results), "--scenes", *options.scenes)
        if len(cores) >= 4 * CPU_CORES:
            child = stack.enter_context(subprocess.Popen(command, stdout=subprocess.DEVNULL))
            stack.callback(child.terminate)
            os.sched_setaffinity(0, cores[:-CPU_CORES])
        yield rows()


def _command(options: argparse.Namespace, *arguments: str) -> list[str]:
    return [sys.executable, "-m", "benchmarks.tracing", "--size", "{}x{}".format(*options.size), *arguments]


def _compile_in_parallel(options: argparse.Namespace) -> None:
    """On a GPU both renderers compile kernels for each scene. Other processes leave them in the caches."""
    if options.backend == "cpu" or len(os.sched_getaffinity(0)) <= len(options.scenes):
        return
    names = {*options.scenes} if {"materials", "rates"} & {*options.only} else set()
    names |= {GREY} if {"grey", "motion"} & {*options.only} else set()
    commands = [
        _command(options, "--backend", options.backend, "--compile", racer, name)
        for name in names
        for racer in ("ours", "mitsuba")
    ]
    for child in [subprocess.Popen(command, stdout=subprocess.DEVNULL) for command in commands]:
        child.wait()


def _compile(options: argparse.Namespace) -> None:
    racer, name = options.compile
    device.start(options.backend)
    if racer == "ours":
        Ours(load(name), CPU_SIZE).renderer.reference(spp=1).to_numpy()
    else:
        Mitsuba(load(name), options.size, BOUNCES).run(0)


def _print(item: str, rows: Rows) -> dict[str, Row]:
    table = dict(rows)
    print_table(TITLES[item], table)
    return table


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    add = parser.add_argument
    add("--only", nargs="+", choices=TITLES, default=list(TITLES)[:-1], help="default: all but scaling")
    add("--scenes", nargs="+", choices=SCENES, default=list(SCENES))
    add("--json", type=Path, help="also write the figures to this file")
    add("--backend", default="auto")
    add("--size", type=size_of, default=(1920, 1080), metavar="WxH")
    add("--frames", type=int, default=20, help="timed frames")
    add("--noise-frames", type=int, default=16, help="frames whose variance is the error")
    add("--reference-spp", type=int, default=64, help="of the image that errors are relative to")
    add("--most-triangles", type=int, default=max(scaling.TRIANGLES), help="in the scaling sweep")
    add("--compile", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.only != ["scaling"] and "HUSHLIGHT_ASSETS" not in os.environ:
        parser.error("HUSHLIGHT_ASSETS is not set. Point it at the folder that holds scenes/ and env/.")
    return options


def main() -> None:
    options = _options()
    if options.compile:
        return _compile(options)
    items = {"grey": grey, "materials": materials, "rates": rates, "motion": motion, "cpu": cpu}
    items["scaling"] = lambda options: scaling.sweep(options.size, options.frames, options.most_triangles)
    with ExitStack() as stack:
        if options.only == ["cpu"]:
            options.backend = "cpu"
            os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-CPU_CORES:])
        elif "cpu" in options.only:
            aside = stack.enter_context(_cpu_race_aside(options))
            items["cpu"] = lambda _: aside
        _compile_in_parallel(options)
        device.start(options.backend)
        print(f"{device.running().name} ({device.start()}), {options.size[0]}x{options.size[1]}")
        results = {item: _print(item, items[item](options)) for item in TITLES if item in options.only}
    if options.json:
        options.json.write_text(json.dumps(results, indent=1))
    for label, row in results.get("grey", {}).items():
        if not abs(row["mean"] / row["Mitsuba mean"] - 1) <= SAME_MEAN:
            sys.exit(f"The image means differ by over {SAME_MEAN:.0%} {label}, so the work is not the same.")


if __name__ == "__main__":
    main()
