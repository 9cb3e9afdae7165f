"""`hushlight denoise`: the same denoisers, on frames from disk."""

import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from denoise import exr, foreign
from denoise.denoiser import Denoiser
from denoise.errors import UsageError
from denoise.frame import Frame
from denoise.image import Image
from tracer.app import console, files, output, staging
from tracer.app.options import Options
from tracer.app.settings import frame_range
from tracer.display import Display, DisplaySettings

READ_AHEAD = 3  # frames
_FRAME_NUMBER = re.compile(r"[0-9]+$")
_WILDCARD = re.compile(r"(?:[*?@]|%[0-9]*d|\$F[0-9]?)+")  # of shells, Nuke, FFmpeg and Houdini


def run(
    options: Options,
    source: list[str],
    output_name: str,
    overwrite: bool,
    numbers: str | None,
    frame_rate: float,
    channels: list[str],
    albedo: str | None,
    normal: str | None,
    assume_still: bool,
) -> None:
    inputs = _inputs(_source(source), numbers)
    guides = {
        name: files.Pattern(files.path_of(text))
        for name, text in (("albedo", albedo), ("normal", normal))
        if text
    }
    pattern = files.output_pattern(output_name, ("exr", "png", "mp4"), several=len(inputs) > 1)
    fps = options.replaced(fps=frame_rate).values["fps"]
    targets = [pattern.path] if pattern.format == "mp4" else [pattern[number] for number in inputs]
    sources = {
        path.resolve() for path in (*inputs.values(), *(g[n] for g in guides.values() for n in inputs))
    }
    if lost := [path for path in targets if path.resolve() in sources]:
        raise UsageError(
            f"{lost[0]} is one of the inputs, and its samples would be lost. Choose another name."
        )
    files.claim(targets, overwrite)

    first = next(iter(inputs.values()))
    layout = foreign.survey(first, _channel_map(channels))
    for number, path in inputs.items():
        foreign.check(path, layout)
        for name, guide in guides.items():
            foreign.survey_guide(guide[number], name, layout.size)
    staging.start_device(options)
    denoiser = staging.create_denoiser(options)
    staging.announce()
    if exr.has_frame(first) and not (channels or guides):
        frames = _own_frames(inputs.values())
    else:
        frames = _foreign_frames(inputs, layout, guides, assume_still, denoiser)

    display = Display(options[DisplaySettings])
    with (
        output.frames_to(pattern, layout.size, fps) as write,
        console.progress_bar("Denoising", len(inputs)) as advance,
    ):
        for done, (number, (frame, alpha)) in enumerate(zip(inputs, frames, strict=True)):
            for remark in [] if done else _remarks(frame, denoiser, len(inputs) > 1):
                console.say(remark)
            image = denoiser(frame)
            if pattern.format == "exr":
                color = image.to_numpy() if alpha is None else np.dstack([image.to_numpy(), alpha])
                write(number, exr.Picture(color, canvas=layout.canvas))
            else:
                kept = alpha is not None and pattern.format == "png"
                write(
                    number,
                    display(image, Image.from_numpy(np.dstack([alpha] * 3)) if kept else None).to_numpy(),
                )
            advance(done + 1)
    print(console.plain(output.summary(pattern, len(inputs), [denoiser], display)))


def _source(names: list[str]) -> files.Pattern:
    """A sequence that is named in another program's way is refused, with its name in ours."""
    path = files.path_of(names[0])
    if path.is_dir():
        found = min(path.glob("*[0-9].*"), default=path / "frame_0000.exr")
        raise UsageError(f'{path} is a folder. Name its frames, as in "{_marked(found)}".')
    if len(names) > 1 or (not path.exists() and _WILDCARD.search(path.name)):
        found = min(path.parent.glob(_WILDCARD.sub("*", path.name)), default=path.with_name("frame_0000.exr"))
        raise UsageError(f'Name a sequence with one # for each digit, as in "{_marked(found)}".')
    return files.Pattern(path)


def _marked(frame: Path) -> Path:
    return frame.with_stem(_FRAME_NUMBER.sub(lambda digits: "#" * len(digits[0]), frame.stem))


def _inputs(pattern: files.Pattern, numbers: str | None) -> dict[int, Path]:
    """Each frame's file, by its number."""
    if not pattern.numbered or pattern.path.is_file():
        digits = _FRAME_NUMBER.search(pattern.path.stem)
        return {int(digits[0]) if digits else 0: pattern.path}
    present = pattern.existing()
    if not present:
        raise UsageError(f"No file matches {pattern.path}. Give one # for each digit of the frame number.")
    wanted = frame_range(numbers) if numbers else range(present[0], present[-1] + 1)
    known = set(present)
    if (gap := next((number for number in wanted if number not in known), None)) is not None:
        raise UsageError(f"{pattern[gap]} is missing from the sequence. Render it, or choose --frames A:B.")
    return {number: pattern[number] for number in wanted}


def _channel_map(pairs: list[str]) -> dict[str, str]:
    if stray := [pair for pair in pairs if "=" not in pair]:
        raise UsageError(f"--channels cannot take '{stray[0]}'. Give pairs such as albedo=diffuse_color.")
    return {ours.strip(): theirs.strip() for ours, _, theirs in (pair.partition("=") for pair in pairs)}


def _own_frames(paths: Iterable[Path]) -> Iterator[tuple[Frame, Any]]:
    frame = None
    for picture in _ahead(exr.read, paths):
        frame = exr.upload(picture, frame)
        yield frame, picture.color[..., 3] if picture.color.shape[2] == 4 else None


def _foreign_frames(
    inputs: dict[int, Path],
    layout: foreign.Layout,
    guides: dict[str, files.Pattern],
    still: bool,
    denoiser: Denoiser,
) -> Iterator[tuple[Frame, Any]]:
    def read(number: int) -> dict[str, Any]:
        apart = {name: foreign.read_guide(guide[number], name, layout.size) for name, guide in guides.items()}
        return {**({"motion": 0} if still else {}), **foreign.read(inputs[number], layout), **apart}

    sequence = foreign.ArrayDenoiser(denoiser)
    for arrays in _ahead(read, inputs):
        alpha = arrays.pop("alpha", None)
        yield sequence.frame(arrays), alpha


def _ahead(read: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
    """`map`, with the next few already being read."""
    pending: deque[Future[Any]] = deque()
    with ThreadPoolExecutor(READ_AHEAD) as pool:
        for item in items:
            pending.append(pool.submit(read, item))
            if len(pending) > READ_AHEAD:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def _remarks(frame: Frame, denoiser: Denoiser, sequence: bool) -> Iterator[str]:
    """What the frames lack, and what follows from it."""
    useful = [name for name in foreign.GUIDES if name in denoiser.requires and (sequence or name != "motion")]
    if lacking := [name for name in useful if name in frame.missing]:
        yield f"The input has no {' or '.join(lacking)}, which {denoiser.name} could use. See --channels."
    if sequence and "motion" in frame.missing:
        yield "Without motion, each frame is denoised alone. If nothing moves, add --assume-still."
    if sequence and "gradient" in denoiser.requires and frame.gradient_samples is None:
        yield f"The input has no gradient, so {denoiser.name} cannot tell where the light changes."
