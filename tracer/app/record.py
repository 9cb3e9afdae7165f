"""`hushlight record`: frames at a fixed time step, to a video or an image sequence."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import PIL.Image
import PIL.ImageDraw

from denoise import exr, foreign
from denoise.denoiser import Denoiser
from denoise.errors import UsageError
from denoise.image import Image
from tracer.app import console, files, output, staging, traits
from tracer.app.encoding import Rgba
from tracer.app.matte import Matte
from tracer.app.options import Options
from tracer.app.settings import BackdropSettings, ClipSettings, SizeSettings
from tracer.renderer import Renderer
from tracer.settings import TraceSettings


@dataclass(frozen=True)
class _Panel:
    """One denoiser's part of the picture. Panels that can share their frames have the same renderer."""

    renderer: Renderer
    denoiser: Denoiser

    def image(self, stepped: dict[Renderer, Image]) -> Image:
        """`stepped` is what each renderer's own denoiser made of its present frame."""
        leads = self.denoiser is self.renderer.denoiser
        return stepped[self.renderer] if leads else self.denoiser(self.renderer.frame)

    @property
    def coverage(self) -> Image | None:
        return self.denoiser.coverage if isinstance(self.denoiser, Matte) else None

    def exr(self, image: Image, passes: bool) -> exr.Picture:
        picture = exr.download(image, self.renderer.frame if passes else None)
        if self.coverage:
            picture.color = np.dstack([picture.color, self.coverage.to_numpy()[..., 0].clip(0, 1)])
        return picture


def run(
    options: Options,
    scene: str,
    output_name: str,
    overwrite: bool,
    resume: bool,
    passes: bool,
    denoisers: list[str] | None,
) -> None:
    clip, backdrop = options[ClipSettings], options[BackdropSettings].rgba
    variants = [options.variant(spec) for spec in denoisers] if denoisers else [options]
    pattern = files.output_pattern(output_name, output.FORMATS, several=len(clip.numbers) > 1)
    _check_format(pattern, passes, resume, bool(denoisers), backdrop)
    (columns, rows), (width, height) = _grid(len(variants)), options[SizeSettings].pixels
    size = columns * width, rows * height
    wanted = _wanted(pattern, clip.numbers, size, overwrite, resume)
    if not wanted:
        print(console.plain(f"Every frame of {pattern.path} is already there."))
        return

    staging.start_device(options)
    made = [staging.create_denoiser(variant) for variant in variants]
    shot = staging.open_shot(scene, options)
    panels = _panels(shot, variants, made, matted=backdrop is not None, passes=passes)
    staging.announce()

    numbers = _played(wanted, clip.warmup, made, passes)
    renderers = list(dict.fromkeys(panel.renderer for panel in panels))
    runs = zip(*(staging.play(renderer, shot, clip, numbers) for renderer in renderers), strict=True)
    extra = len(numbers) - len(wanted)

    def compose(parts: Any) -> Any:
        return parts if pattern.format == "exr" else _composed(parts, denoisers, backdrop)

    with (
        output.frames_to(pattern, size, clip.fps, passes, compose) as write,
        console.progress_bar(
            f"Recording, with {extra} to warm up" if extra else "Recording", len(numbers)
        ) as advance,
    ):
        display = staging.metered_display(panels[0].renderer, shot, options)
        written = 0
        for done, (number, stepped) in enumerate(zip(numbers, runs, strict=True), 1):
            images = [panel.image(dict(zip(renderers, stepped, strict=True))) for panel in panels]
            if number == wanted[written]:
                if pattern.format == "exr":
                    write(number, panels[0].exr(images[0], passes))
                else:
                    shown = zip(panels, images, strict=True)
                    write(number, [display(image, panel.coverage).to_numpy() for panel, image in shown])
                if not written and (hint := staging.black_hint(display(images[0]).to_numpy(), options)):
                    console.say(hint)
                written += 1
            advance(done)
    print(console.plain(output.summary(pattern, len(wanted), made, display)))


def _panels(
    shot: staging.Shot, variants: list[Options], denoisers: list[Denoiser], matted: bool, passes: bool
) -> list[_Panel]:
    renderers: dict[object, Renderer] = {}
    panels = []
    for variant, own in zip(variants, denoisers, strict=True):
        denoiser = Matte(own, staging.create_denoiser(variant)) if matted else own
        traced = variant[TraceSettings], traits.reads_first_hit(denoiser)
        if traced not in renderers:
            renderers[traced] = staging.create_renderer(shot, variant, denoiser)
        renderers[traced].gradient |= passes or "gradient" in denoiser.requires
        panels.append(_Panel(renderers[traced], denoiser))
    return panels


def _composed(pictures: list[Rgba], labels: list[str] | None, backdrop: tuple[int, ...] | None) -> Rgba:
    if backdrop and backdrop[3]:
        behind = PIL.Image.new("RGBA", (pictures[0].shape[1], pictures[0].shape[0]), backdrop)
        pictures = [
            np.asarray(PIL.Image.alpha_composite(behind, PIL.Image.fromarray(one))) for one in pictures
        ]
    return _tiled(list(map(_labelled, pictures, labels))) if labels else pictures[0]


def _labelled(picture: Rgba, text: str) -> Rgba:
    """A copy with `text` on a dark plate in the top left corner."""
    canvas = PIL.Image.fromarray(picture).copy()
    size = max(10, canvas.height // 26)
    pen, corner, text = PIL.ImageDraw.Draw(canvas), (size, size * 3 // 4), console.plain(text)
    left, _, right, _ = pen.textbbox(corner, text, font_size=size)
    pen.rounded_rectangle(
        (left - size // 2, size // 2, right + size // 2, size * 9 // 4), size // 4, "#16181c"
    )
    pen.text(corner, text, "white", font_size=size)
    return np.asarray(canvas)


def _check_format(
    pattern: files.Pattern, passes: bool, resume: bool, several: bool, backdrop: tuple[int, ...] | None
) -> None:
    form, transparent = pattern.format, backdrop is not None and not backdrop[3]
    for clash, message in (
        (passes and form != "exr", "--passes needs EXR. Write to a name such as out/frame_####.exr."),
        (resume and form == "mp4", "A video cannot be resumed. Record to PNG or EXR, or add --overwrite."),
        (several and form == "exr", "--denoisers makes a labelled picture. Record it to MP4 or PNG."),
        (transparent and form == "mp4", "MP4 has no transparency. Give a colour, or record to PNG or EXR."),
        (backdrop and not transparent and form == "exr", "EXR takes only --background transparent."),
    ):
        if clash:
            raise UsageError(message)


def _wanted(
    pattern: files.Pattern, numbers: range, size: tuple[int, int], overwrite: bool, resume: bool
) -> Sequence[int]:
    """The frames to write, once it is clear that they may be."""
    if overwrite and resume:
        raise UsageError("--overwrite replaces frames and --resume keeps them. Give only one.")
    if pattern.format == "mp4":
        files.claim([pattern.path], overwrite)
        return numbers
    kept = {number for number in numbers if pattern[number].is_file()} if resume else set()
    if kept and (found := foreign.survey(pattern[min(kept)]).size) != size:
        raise UsageError(
            "{} is {}x{}, not {}x{}. Resume with the options it was recorded with.".format(
                pattern[min(kept)], *found, *size
            )
        )
    wanted = [number for number in numbers if number not in kept]
    files.claim(
        (pattern[number] for number in wanted), overwrite, "--overwrite to replace it or --resume to keep it"
    )
    return wanted


def _played(wanted: Sequence[int], warmup: int, denoisers: list[Denoiser], passes: bool) -> list[int]:
    """The wanted frames, and those that lead into them."""
    if not any(map(traits.has_history, denoisers)):
        warmup = min(warmup, int(passes))  # motion vectors need the frame before
    # Files with passes hold all that the denoiser saw, so that `denoise` can repeat it from frame 0.
    return staging.with_warmup(wanted, warmup, earliest=0 if passes else -math.inf)


def _grid(count: int) -> tuple[int, int]:
    """Columns and rows: up to three panels stand in a row, and more make a block."""
    columns = count if count <= 3 else math.ceil(math.sqrt(count))
    return columns, math.ceil(count / columns)


def _tiled(pictures: list[Rgba]) -> Rgba:
    columns, rows = _grid(len(pictures))
    blank = np.broadcast_to(np.array([0, 0, 0, 255], np.uint8), pictures[0].shape)
    cells = pictures + [blank] * (columns * rows - len(pictures))
    return np.vstack([np.hstack(cells[start : start + columns]) for start in range(0, len(cells), columns)])
