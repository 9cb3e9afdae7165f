"""The whole frame, as a user meets it: python -m benchmarks.frame

Needs HUSHLIGHT_ASSETS. A frame is textured Sponza's camera pan, from the scene's update to the display image,
launched and awaited. Each case has a process of its own. Given the cores, all compile together and are then
timed one after another.
"""

import argparse
import dataclasses
import functools
import gc
import importlib.util
import json
import os
import subprocess
import sys
import tempfile
import time as clock
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

import scenes
from benchmarks import limits
from benchmarks.racers import FPS
from benchmarks.tables import Row, print_table, size_of
from benchmarks.tracing import CPU_CORES, load
from denoise import catalog, compiler, device, exr, hardware
from denoise.frame import Frame
from denoise.image import Image
from tracer import Renderer
from tracer.app import files, output
from tracer.display import Display, Picture

TITLES = {
    "frame": "Sponza, from scene update to display image. Python is the time until the last launch returns",
    "stages": "Each kernel awaited, beside the least time that its memory traffic or its arithmetic needs",
    "record": "Frames a second: rendered and fetched, encoded on all cores, and both as `record` joins them",
    "memory": "Device memory in MB",
    "tensor": "cornell at 256x256 with svgf, from Python to a tensor",
    "vulkan": "The same frame on Vulkan",
    "start": f"On {CPU_CORES} CPU cores: the first picture of gallery, at 256x144",
}
Rows = Iterator[tuple[str, str, Row]]  # the table, a label and its figures

SMALL = (256, 256)
SETTLED = 8  # frames before the timed ones; history is short until then, and costs more


class Player:
    def __init__(self, size: tuple[int, int], denoiser: str) -> None:
        self.renderer, self._display, self._number = Renderer(load("sponza"), size, denoiser), Display(), 0
        self.times(1)

    def step(self) -> Image:
        self._number += 1
        return self.renderer.step(self._number / FPS)

    def show(self) -> Picture:
        return self._display(self.step())

    def times(self, frames: int) -> Row:
        self._number, rows = 0, []
        for _ in range(SETTLED + frames):
            start = clock.perf_counter()
            self.show()
            launched = clock.perf_counter()
            device.synchronize()
            rows.append((clock.perf_counter() - start, launched - start))
        whole, python = 1e3 * np.array(rows[SETTLED:]).T
        median = float(np.median(whole))
        return {
            "ms": median,
            "99% over median": float(np.quantile(whole, 0.99)) / median,
            "Python ms": float(np.median(python)),
            "MB": compiler.allocated_bytes() / 1e6,
        }


def sponza(options: argparse.Namespace, wait: Callable[[], None], denoiser: str) -> Rows:
    player, (width, height) = Player(options.size, denoiser), options.size
    renderer, peaks = player.renderer, limits.Peaks() if "stages" in options.only else None
    wait()
    if peaks:
        for name, row in limits.stages(renderer, player.show, peaks):
            yield "stages", f"{denoiser}: {name}", row
    if "record" in options.only and denoiser == options.denoisers[0]:
        yield "record", f"{denoiser}, PNG", recording(player.show, Picture.to_numpy, "png", options)
        yield "record", f"{denoiser}, EXR", recording(player.step, exr.download, "exr", options)
    if "frame" in options.only:
        usual, settings = player.times(options.frames), renderer.settings
        yield "frame", f"{denoiser}, 1 spp", usual
        renderer.settings = dataclasses.replace(settings, spp=0.5)
        yield "frame", f"{denoiser}, 0.5 spp", player.times(options.frames)
        renderer.settings, renderer.size = settings, (2 * width, 2 * height)
        large = player.times(options.frames // 8 + 1)
        yield "frame", f"{denoiser}, {2 * width}x{2 * height}", large | {"times": large["ms"] / usual["ms"]}


def recording(
    render: Callable[[], Any], fetch: Callable[[Any], Any], suffix: str, options: argparse.Namespace
) -> Row:
    def rate(picture: Callable[[], Any]) -> float:
        with tempfile.TemporaryDirectory() as folder:
            pattern, start = files.Pattern(Path(folder, f"####.{suffix}")), clock.perf_counter()
            with output.frames_to(pattern, options.size, FPS) as write:
                for number in range(options.frames):
                    write(number, picture())
            return options.frames / (clock.perf_counter() - start)

    fetch(render())
    seconds = []
    for _ in range(options.frames):
        start, image = clock.perf_counter(), render()
        device.synchronize()
        rendered, last = clock.perf_counter(), fetch(image)
        seconds.append((clock.perf_counter() - start, clock.perf_counter() - rendered))
    whole, fetching = np.median(seconds, axis=0)
    row = {"rendered": 1 / whole, "encoded": rate(lambda: last), "both": rate(lambda: fetch(render()))}
    return row | {"of the slower": row["both"] / min(1 / whole, row["encoded"]), "fetch ms": 1e3 * fetching}


def vulkan(options: argparse.Namespace, wait: Callable[[], None], denoiser: str) -> Rows:
    player = Player(options.size, denoiser)
    wait()
    row = player.times(options.frames // 4 + 1)
    player.renderer.profile = True
    player.show()
    yield "vulkan", f"{denoiser}, 1 spp", row | player.renderer.stages_ms


def memory(options: argparse.Namespace, wait: Callable[[], None]) -> Rows:
    wait()
    yield "memory", "the frame", {"all": _megabytes(lambda: Frame(options.size, gradient=True))}
    for name in options.denoisers:
        made = {quality: catalog.create(name, quality=quality) for quality in catalog.QUALITIES}
        sizes = {key: _megabytes(functools.partial(one.allocate, options.size)) for key, one in made.items()}
        yield "memory", name, sizes


def _megabytes(allocate: Callable[[], object]) -> float:
    gc.collect()
    before, kept = compiler.allocated_bytes(), allocate()
    after = compiler.allocated_bytes()
    del kept
    return (after - before) / 1e6


def tensor(options: argparse.Namespace, wait: Callable[[], None]) -> Rows:
    renderer, frames = Renderer(scenes.load("cornell"), SMALL, "svgf"), 5 * options.frames
    for _ in range(SETTLED):
        renderer.step().to_torch()
    wait()
    start = clock.perf_counter()
    for _ in range(frames):
        image = renderer.step().to_torch()
        device.synchronize()
    yield "tensor", f"on {image.device}", {"frames a second": frames / (clock.perf_counter() - start)}


def starting(cores: list[int]) -> Rows:
    """Seconds from the command until its picture is written, or its help is printed."""
    with tempfile.TemporaryDirectory() as folder:
        picture = Path(folder, "frame_0000.png")
        environment = os.environ | {"TI_OFFLINE_CACHE_FILE_PATH": folder}
        record = ["record", "gallery", "--backend=cpu", "--size=256x144", "--frames=1", "--warmup=0"]
        record += ["-o", str(Path(folder, "frame_####.png"))]
        os.sched_setaffinity(0, cores)  # of this thread, and so of what it starts
        for label, arguments in (("cold cache", record), ("warm cache", record), ("--help", ["--help"])):
            picture.unlink(missing_ok=True)
            command, start = [sys.executable, "-m", "main", *arguments], clock.perf_counter()
            with subprocess.Popen(
                command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
            ) as child:
                while child.poll() is None and not picture.exists():
                    clock.sleep(0.005)
                seconds, errors = clock.perf_counter() - start, child.communicate()[1]
            if child.returncode:
                sys.exit(errors.decode())
            yield "start", label, {"seconds": seconds}


def _cases(options: argparse.Namespace) -> list[list[str]]:
    """Each is a back end, a function of this module, and its arguments."""
    wanted, cases = set(options.only), []
    if wanted & {"frame", "stages", "record"}:
        cases += [[options.backend, "sponza", name] for name in options.denoisers]
    if "memory" in wanted:
        cases.append([options.backend, "memory"])
    if "tensor" in wanted and importlib.util.find_spec("torch"):
        cases.append([options.backend, "tensor"])
    if "vulkan" in wanted and any(found.kind != "software" for found in hardware.devices("vulkan")):
        cases += [["vulkan", "vulkan", name] for name in options.denoisers]
    return cases


def _run_case(options: argparse.Namespace) -> None:
    """Says when it has compiled, waits for a line, and prints a line for each row."""

    parent = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # drivers print too

    def wait() -> None:
        device.synchronize()
        print(f"{device.running().name} ({device.start()})", file=parent)
        input()

    backend, name, *arguments = options.case
    device.start(backend)
    case: Callable[..., Rows] = {"sponza": sponza, "vulkan": vulkan, "memory": memory, "tensor": tensor}[name]
    for row in case(options, wait, *arguments):
        print(json.dumps(row), file=parent)
    print(file=parent)


def _run_cases(cases: list[list[str]], pause: bool) -> Iterator[tuple[str, str, Row]]:
    with ExitStack() as stack:
        command, pipe = [sys.executable, "-m", "benchmarks.frame", *sys.argv[1:], "--case"], subprocess.PIPE
        children = [
            stack.enter_context(
                subprocess.Popen(command + case, stdin=pipe, stdout=pipe, text=True, bufsize=1)
            )
            for case in cases
        ]
        names = [child.stdout.readline().strip() for child in children]
        if pause:
            input("Compiled. Press Enter when the device is free.\n")
        for case, child, name in zip(cases, children, names, strict=True):
            print(" ".join(case[1:]), f"runs on {name}" if name else "failed", flush=True)
            if name:
                print(file=child.stdin)
                yield from map(json.loads, iter(lambda lines=child.stdout: lines.readline().strip(), ""))
    if any(child.returncode for child in children):
        yield "failed", "", {}


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    add = parser.add_argument
    add("--only", nargs="+", choices=TITLES, default=list(TITLES))
    add("--denoisers", nargs="+", default=["asvgf", "kpcn"])
    add("--json", type=Path, help="also write the figures to this file")
    add("--backend", default="auto")
    add("--size", type=size_of, default=(1920, 1080), metavar="WxH")
    add("--frames", type=int, default=100, help="timed frames")
    add("--pause", action="store_true", help="wait for Enter between compiling and timing")
    add("--case", nargs="+", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if {"frame", "stages", "record", "vulkan"} & set(options.only) and "HUSHLIGHT_ASSETS" not in os.environ:
        parser.error("HUSHLIGHT_ASSETS is not set. Point it at the folder that holds scenes/ and env/.")
    return options


def main() -> None:
    options = _options()
    if options.case:
        return _run_case(options)
    cases, cores = _cases(options), sorted(os.sched_getaffinity(0))
    start = starting(cores[-CPU_CORES:]) if "start" in options.only else iter(())
    if len(cores) >= len(cases) + CPU_CORES:
        with ThreadPoolExecutor(1) as pool:
            started = pool.submit(list, start)
            os.sched_setaffinity(0, cores[:-CPU_CORES] or cores)
            rows = [*_run_cases(cases, options.pause), *started.result()]
    else:
        rows = [*(row for case in cases for row in _run_cases([case], options.pause)), *start]
    tables: dict[str, dict[str, Row]] = {}
    for table, label, row in rows:
        tables.setdefault(table, {})[label] = row
    for label, row in tables.get("vulkan", {}).items():
        if label in tables.get("frame", {}):
            row["times"] = row["ms"] / tables["frame"][label]["ms"]
    for table in filter(tables.__contains__, TITLES):
        print_table(TITLES[table], tables[table])
    if options.json:
        options.json.write_text(json.dumps(tables, indent=1))
    if "failed" in tables:
        sys.exit("A case failed.")


if __name__ == "__main__":
    main()
