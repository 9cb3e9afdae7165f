"""`hushlight dataset`: clips to train on, made here, by local workers or on a Dask cluster."""

import json
import math
import multiprocessing
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent import futures
from contextlib import suppress
from dataclasses import asdict
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import Any

from denoise.errors import UsageError
from denoise.kpcn import clips
from tracer.app import console, files, staging
from tracer.app.clip_making import Order, make_clip
from tracer.app.options import Options
from tracer.app.settings import DatasetSettings, SceneSettings, SizeSettings, frame_range

_RECORD_BYTES = 1200  # of JSON for each frame, at most


def run(options: Options, sources: list[str], output_name: str, cluster: str | None) -> None:
    chosen, folder = options[DatasetSettings], files.path_of(output_name).absolute()
    if cluster and chosen.jobs > 1:
        raise UsageError("--jobs and --cluster both say who does the work. Give only one.")
    if chosen.length > clips.MOST_FRAMES or frame_range(chosen.frames).start:
        raise UsageError(f"frames cannot be '{chosen.frames}'. Give a count of up to {clips.MOST_FRAMES:,}.")
    order = Order(
        tuple(str(Path(name).resolve()) if Path(name).suffix else name for name in sources), options
    )
    manifest = _manifest(order)
    files.claim([folder / clips.MANIFEST], overwrite=True)
    lacking = _lacking(folder, manifest, chosen.clips)
    _check_room(folder, options, len(lacking))
    for name in order.scenes or ("random:0",):  # a wrong name or setting is refused before it is written down
        staging.open_shot(name, options)
    files.write_text(folder / clips.MANIFEST, manifest)
    if cluster:
        made = _on_cluster(order, lacking, folder, cluster)
    elif min(chosen.jobs, len(lacking)) > 1:
        made = _in_processes(order, lacking, folder, min(chosen.jobs, len(lacking)))
    else:
        made = map(partial(make_clip, order, folder=folder), lacking)
    with console.progress_bar("Rendering clips", len(lacking)) as advance:
        for done, _ in enumerate(made, 1):
            advance(done)
    print(console.plain(f"{output_name} holds {console.counted(len(clips.Dataset(folder)), 'clip')}."))


def _manifest(order: Order) -> str:
    chosen = order.options[DatasetSettings]
    recipe = {name: getattr(chosen, name) for name in ("seed", "spp", "bounces", "reference_spp")}
    recipe |= {"scenes": order.scenes, **asdict(order.options[SceneSettings])}
    return clips.manifest_text(order.options[SizeSettings].pixels, chosen.length, recipe)


def _lacking(folder: Path, manifest: str, count: int) -> list[int]:
    """The clips that are missing or damaged. A folder that was begun with other options is refused."""
    if not (folder / clips.MANIFEST).exists():
        if any(folder.glob("clip_*")):
            raise UsageError(f"{folder} has clips but no {clips.MANIFEST}. Choose another folder.")
        return list(range(count))
    begun, whole = clips.Dataset(folder), set()
    for name, value in json.loads(manifest).items():
        if begun.manifest.get(name) != value:
            raise UsageError(
                f"{folder} was begun with {name} {json.dumps(begun.manifest.get(name))}, not "
                f"{json.dumps(value)}. Give the same options to go on with it, or choose another folder."
            )
    for number in begun.numbers:
        with suppress(UsageError):
            whole.add(begun.clip(number).number)
    return [number for number in range(count) if number not in whole]


def _check_room(folder: Path, options: Options, count: int) -> None:
    length = options[DatasetSettings].length
    arrays = sum(4 * math.prod(shape) for shape, _ in clips.layout(options[SizeSettings].pixels, length))
    needed = count * (arrays + length * _RECORD_BYTES)
    free = shutil.disk_usage(next(place for place in (folder, *folder.parents) if place.exists())).free
    summary = f"Making {console.counted(count, 'clip')} takes {needed / 1e9:,.2f} GB of disk"
    summary += f", and {free / 1e9:,.2f} GB is free."
    if needed > free:
        raise UsageError(f"{summary} Make room, or ask for fewer --clips or --frames, or a smaller --size.")
    console.say(summary)


def _completed(
    pool: futures.Executor, task: Callable[[int], Any], numbers: list[int], width: int
) -> Iterator[Any]:
    """The results as they come. No more than `width` tasks are out, so an interrupt leaves none queued."""
    waiting = iter(numbers)
    running = {pool.submit(task, number) for number in islice(waiting, width)}
    while running:
        done, running = futures.wait(running, return_when=futures.FIRST_COMPLETED)
        results = [future.result() for future in done]
        running |= {pool.submit(task, number) for number in islice(waiting, len(done))}
        yield from results


def _in_processes(order: Order, numbers: list[int], folder: Path, jobs: int) -> Iterator[None]:
    os.environ.setdefault("OMP_NUM_THREADS", "1")  # or each worker's NumPy would spin on every core
    with futures.ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn")) as pool:
        try:
            yield from _completed(pool, partial(make_clip, order, folder=folder), numbers, jobs)
        except futures.BrokenExecutor:
            raise UsageError(
                "A worker died, perhaps for lack of memory. Run again with fewer --jobs."
            ) from None


def _on_cluster(order: Order, numbers: list[int], folder: Path, address: str) -> Iterator[None]:
    """The files travel back over the cluster's connections, so the workers need no shared disk."""
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise UsageError('--cluster needs Dask. Run: pip install "dask[distributed]"') from None
    try:
        client = Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UsageError(f"Cannot reach a Dask scheduler at {address}: {error}. Check the address.") from None
    with client, client.get_executor(pure=False) as pool:
        if not (workers := len(client.nthreads())):
            raise UsageError(
                f"The cluster at {address} has no workers. Start one with: dask worker {address}"
            )
        try:
            for number, contents in _completed(pool, partial(_clip_contents, order), numbers, workers):
                _store(clips.clip_paths(folder, number), contents)
                yield
        except KilledWorker:
            raise UsageError(
                f"Workers of the cluster at {address} died on a clip, perhaps for lack of memory. "
                "See their logs, and run again to go on: the finished clips are kept."
            ) from None
        except futures.CancelledError:
            raise UsageError(
                f"The scheduler at {address} has gone, or has cancelled the work. "
                "Check it, and run again to go on: the finished clips are kept."
            ) from None


def _store(paths: Sequence[Path], contents: list[bytes]) -> None:
    """The first file, which is the record, is written last."""
    for path, content in reversed(list(zip(paths, contents, strict=True))):
        with files.writing(path) as unfinished:
            unfinished.write_bytes(content)


def _clip_contents(order: Order, number: int) -> tuple[int, list[bytes]]:
    with tempfile.TemporaryDirectory() as folder:
        _device_thread().submit(make_clip, order, number, Path(folder)).result()
        return number, [path.read_bytes() for path in clips.clip_paths(Path(folder), number)]


@cache
def _device_thread() -> futures.Executor:
    """Kernels must be launched from one thread, and a Dask worker has several."""
    return futures.ThreadPoolExecutor(1)
