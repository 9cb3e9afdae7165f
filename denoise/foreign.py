"""Frames from other renderers: their layers by name or through a channel map, and plain NumPy arrays."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import reduce
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from denoise import catalog, layers, metrics
from denoise.channels import CHANNELS, SIGNALS
from denoise.errors import UsageError
from denoise.frame import Frame

type Arrays = dict[str, NDArray[np.float32]]
type Source = tuple[tuple[str, float], ...]  # for each component, a file's channel and a factor

GUIDES = ("albedo", "normal", "depth", "motion")

LAMP = 8 * metrics.MID_GREY  # exposed radiance; three stops up, where a halo would show
STEADY = 1.02  # between the pixels of a 2×2 block; path-traced noise is far above this
BLACK = 0.02  # albedo; darker than any real paint

_WIDTHS = {name: len(channel.components) for name, channel in CHANNELS.items() if "." not in name} | {
    "alpha": 1
}
_COMPONENTS = {1: ("z", "y", "t", "x", "v", "r"), 2: ("uv", "xy", "rg"), 3: ("rgb", "xyz")}
_OTHER_NAMES = {"noisy": ("", "color", "beauty"), "normal": ("n", "normals"), "depth": ("z",)}

# Passes as Blender 3 and 4 name them, then as Blender 5 does. The first that a file has is taken.
_CYCLES = {
    "noisy": ("noisy image", "combined"),
    "albedo": ("denoising albedo", "diffcol", "diffuse color"),
    "normal": ("normal", "denoising normal"),
    "depth": ("depth", "denoising depth"),
    "motion": ("vector",),
    "object_id": ("indexob", "object index"),
    "emission": ("emit", "emission"),
}
_CYCLES_LIGHT = {
    "albedo": ("diffcol", "diffuse color"),
    "specular_albedo": ("glosscol", "glossy color"),
    "direct_diffuse": ("diffdir", "diffuse direct"),
    "indirect_diffuse": ("diffind", "diffuse indirect"),
    "direct_specular": ("glossdir", "glossy direct"),
}
_ALBEDO_NORMAL = "the albedo's normal"  # Cycles' denoising normal, which is in camera space
_ASTRAY = 0.15  # between normals that belong to different surfaces: 9 degrees
_UNKNOWN_ALBEDO = 0.5  # any constant would do; this one is near its neighbours


@dataclass(frozen=True)
class Layout:
    """Where a file keeps each of our channels, and `alpha`."""

    canvas: layers.Canvas
    sources: Mapping[str, Source]
    cycles_light: bool = False  # its signals are divided by their colours, and do not add up to the whole

    @property
    def size(self) -> tuple[int, int]:
        return self.canvas.window[2:]


class ArrayDenoiser:
    """Denoises a still or a sequence of NumPy arrays. `settings` are the fields of `DenoiserSettings`.

    A frame without `motion` is denoised alone, since history could only smear. Give `motion=0` if
    nothing moves.
    """

    def __init__(self, denoiser: Any = catalog.DEFAULT, **settings: Any) -> None:
        self.denoiser = catalog.create(denoiser, **settings)
        self._frame: Frame | None = None

    def __call__(self, noisy: Any, *, cut: bool = False, **guides: Any) -> NDArray[np.float32]:
        """The next frame: (height, width, 3) linear radiance, or 4 with alpha, which is kept.

        `guides` are any of the frame's channels, by name.
        """
        noisy = np.asarray(noisy, np.float32)
        if noisy.ndim != 3 or noisy.shape[2] not in (3, 4):
            raise UsageError(f"noisy has the shape {noisy.shape}. Give (height, width, 3), or 4 with alpha.")
        image = self.denoiser(self.frame({"noisy": noisy[..., :3], **guides}, cut))
        return np.concatenate([image.to_numpy(), noisy[..., 3:]], axis=2)

    def frame(self, channels: Mapping[str, Any], cut: bool = False) -> Frame:
        """The next frame on the device, in the buffers of the one before."""
        frame, color = self._frame, np.nan_to_num(channels["noisy"], posinf=0, neginf=0)
        exposure = metrics.exposure(color[::4, ::4])
        if not {"emission", *SIGNALS} & set(channels):
            channels = {**channels, "emission": color * _lamps(exposure * color, channels.get("albedo"))}
        if (
            frame
            and np.shape(channels["noisy"])[1::-1] == frame.size
            and set(channels) <= set(frame.channels)
        ):
            frame.write(channels)
            frame.index += 1
        else:
            frame, cut = Frame.from_arrays(channels), True
        frame.cut = cut or "motion" not in channels
        if frame.cut:
            frame.pre_exposure = exposure
        self._frame = frame
        return frame


def survey(path: Path, channel_map: Mapping[str, str] | None = None) -> Layout:
    """Finds our channels in a file, from its header alone.

    `channel_map` adds to and overrides what is recognised. For each of our names it gives a layer, or the
    file's channels with commas between, each as `name`, `-name` or `name*factor`; or `none`.
    """
    canvas, names = layers.header(path)
    known = {name.lower(): name for name in names}
    views = sorted(
        {name.rpartition("combined.r")[0] for name in known if name.split(".")[-2:] == ["combined", "r"]}
    )
    given = dict(channel_map or {})
    if len(views) > 1:
        views = [view for view in views if given.get("noisy", "").lower().startswith(view)][:1] or views
    if len(views) > 1 and "noisy" not in given:
        example = known[f"{views[0]}combined.r"].removesuffix(".R")
        raise UsageError(f"{path} has several view layers. Choose one, as in --channels noisy={example}.")
    sources, cycles_light = _cycles(known, views[0]) if len(views) == 1 else (_plain(known), False)
    for name, text in given.items():
        if name not in _WIDTHS:
            raise UsageError(f"There is no channel '{name}' to map to. Choose from {', '.join(_WIDTHS)}.")
        sources.pop(name, None)
        if name in ("albedo", "normal"):
            sources.pop(_ALBEDO_NORMAL, None)
        if text != "none":
            sources[name] = _mapped(path, known, name, text)
    if "noisy" not in sources:
        raise UsageError(
            f"{path} has no colour: noisy.R or R. {_offer(known)} Map one with --channels noisy=NAME."
        )
    if alpha := known.get(f"{sources['noisy'][0][0][:-1].lower()}a", known.get("a")):
        sources |= {} if "alpha" in given else {"alpha": ((alpha, 1.0),)}
    return Layout(canvas, sources, cycles_light and set(_CYCLES_LIGHT) <= set(sources))


def check(path: Path, layout: Layout) -> tuple[layers.Canvas, list[str]]:
    """A file's header. One that differs from `layout` is refused."""
    canvas, names = layers.header(path)
    if (size := canvas.window[2:]) != layout.size:
        raise UsageError(
            "{} is {}x{}, but the first frame is {}x{}. Give frames of one size.".format(
                path, *size, *layout.size
            )
        )
    for ours, source in layout.sources.items():
        for name, _ in source:
            if name not in names:
                raise UsageError(f"{path} lacks the channel {name}, which the first frame has for {ours}.")
    return canvas, names


def read(path: Path, layout: Layout, encoded: bool = True) -> Arrays:
    """The channels of `layout`, each (height, width, components), in our conventions.

    The colours of a PNG or an 8-bit file are taken as sRGB, unless they are not `encoded`.
    """
    canvas, names = check(path, layout)
    pixels, arrays = layers.pixels(path, canvas.window, encoded), {}
    with np.errstate(invalid="ignore", over="ignore"):  # the frame makes what is not finite 0
        for ours, source in layout.sources.items():
            arrays[ours] = pixels.take([names.index(name) for name, _ in source], axis=2)
            if any(factor != 1 for _, factor in source):
                arrays[ours] *= np.array([factor for _, factor in source], np.float32)
        if "object_id" in arrays:
            arrays["object_id"] = np.nan_to_num(arrays["object_id"]).round().clip(-1, 2**24)
        if _ALBEDO_NORMAL in arrays:
            arrays["albedo"][_astray(arrays["normal"], arrays.pop(_ALBEDO_NORMAL))] = _UNKNOWN_ALBEDO
        return _relit(arrays) if layout.cycles_light else arrays


def survey_guide(path: Path, name: str, size: tuple[int, int]) -> Layout:
    """Of a file that holds only albedo or only normals."""
    canvas, names = layers.header(path)
    if (found := canvas.window[2:]) != size:
        raise UsageError(
            "{} is {}x{}, but the colour is {}x{}. Give {} of the same size.".format(
                path, *found, *size, name
            )
        )
    known = {one.lower(): one for one in names}
    return Layout(canvas, {name: _layer(known, (name, ""), 3) or _mapped(path, known, name, name)})


def read_guide(path: Path, name: str, size: tuple[int, int]) -> NDArray[np.float32]:
    """(height, width, 3) from such a file. Normals that are stored as n/2 + ½ are recognised."""
    values = read(path, survey_guide(path, name, size), encoded=name != "normal")[name]
    if name == "normal" and values.min() >= 0:
        seen = values[values.any(axis=2)]
        plain, shifted = (np.abs(np.linalg.norm(one, axis=1) - 1).sum() for one in (seen, 2 * seen - 1))
        if shifted < plain:
            values = np.where(values.any(axis=2, keepdims=True), 2 * values - 1, 0)
    return values


def _lamps(exposed: NDArray[np.float32], albedo: Any) -> NDArray[np.bool_]:
    """(height, width, 1): which pixels of an image without an emission pass show an emitter.

    A filter would spread their light into a halo. They are bright, and either free of noise or too black to
    reflect that much; so if the guess is wrong, it leaves no noise behind.
    """
    brightness = _greatest(exposed)
    bright = brightness > LAMP
    if not bright.any():
        return bright[..., None]
    block = _shifted(brightness, [(0, 0), (0, -1), (-1, 0), (-1, -1)])
    least, most = reduce(np.minimum, block), reduce(np.maximum, block)
    black = np.shape(albedo) == exposed.shape and _greatest(np.asarray(albedo)) < BLACK
    lamps = (least > LAMP) & ((most < STEADY * least) | black)
    for _ in range(2):  # out to the lamp's edge pixels, which are neither steady nor black
        lamps = bright & reduce(np.logical_or, _shifted(lamps, product((-1, 0, 1), repeat=2)))
    return np.asarray(lamps[..., None])


def _greatest(colors: NDArray[Any]) -> NDArray[Any]:
    """Of red, green and blue. Ten times as fast as a reduction over so short an axis."""
    return np.asarray(reduce(np.maximum, np.moveaxis(colors, 2, 0)))


def _shifted(image: NDArray[Any], offsets: Iterable[tuple[int, ...]]) -> list[NDArray[Any]]:
    """Each pixel's neighbours at these offsets, of at most one row and one column."""
    padded, (height, width) = np.pad(image, 1, "edge"), image.shape
    return [padded[1 + y : 1 + y + height, 1 + x : 1 + x + width] for y, x in offsets]


def _layer(known: Mapping[str, str], choices: tuple[str, ...], width: int) -> Source:
    """The channels of the first layer that is there; none if none is. `known` is by lower-case name."""
    for layer in choices:
        candidates = [[f"{layer}.{c}" if layer else c for c in letters] for letters in _COMPONENTS[width]]
        for names in ([[layer]] if width == 1 else []) + candidates:
            if all(name in known for name in names):
                return tuple((known[name], 1.0) for name in names)
    return ()


def _plain(known: Mapping[str, str]) -> dict[str, Source]:
    found = {
        name: _layer(known, (name, *_OTHER_NAMES.get(name, ())), width) for name, width in _WIDTHS.items()
    }
    if not all(found[name] for name in SIGNALS):  # some of the light is of no use without the rest
        found |= dict.fromkeys(SIGNALS, ())
    return {name: source for name, source in found.items() if source}


def _cycles(known: Mapping[str, str], view: str) -> tuple[dict[str, Source], bool]:
    def passes(table: Mapping[str, tuple[str, ...]]) -> dict[str, Source]:
        found = {n: _layer(known, tuple(view + one for one in table[n]), _WIDTHS[n]) for n in table}
        return {name: source for name, source in found.items() if source}

    sources, light = passes(_CYCLES), passes(_CYCLES_LIGHT)
    if "motion" in sources:  # previous minus current, as ours, but upward
        (right, _), (up, _) = sources["motion"]
        sources["motion"] = (right, 1.0), (up, -1.0)
    complete = len(light) == len(_CYCLES_LIGHT)
    followed = _layer(known, (f"{view}denoising normal",), 3)
    if not complete and followed and followed != sources["normal"] and f"{view}denoising albedo.r" in known:
        sources[_ALBEDO_NORMAL] = followed
    return sources | light if complete else sources, complete


def _astray(first: NDArray[np.float32], followed: NDArray[np.float32]) -> NDArray[np.bool_]:
    """(height, width): where Cycles' denoising albedo is not that of the first surface.

    It follows one random bounce off metal and glass, so there it is noisy and dividing by it makes halos.
    Elsewhere the two normals differ only by the camera's rotation, which is fitted (Kabsch 1976) with ever
    less weight on the pixels that disagree.
    """
    world, camera = (
        np.nan_to_num(normals[::4, ::4]).reshape(-1, 3).clip(-1, 1) for normals in (first, followed)
    )
    weights = np.ones((len(world), 1), np.float32)
    for _ in range(6):
        left, _, right = np.linalg.svd((weights * world).T @ camera)
        weights = 1 / (_ASTRAY**2 + np.square(world @ left @ right - camera).sum(axis=1, keepdims=True)) ** 2
    gaps = first @ (left @ right) - followed
    return np.asarray(np.einsum("...i,...i", gaps, gaps) > _ASTRAY**2)


def _relit(arrays: Arrays) -> Arrays:
    """Multiplies Cycles' light by its colours. What else is in the image becomes indirect specular or sky."""
    for name in SIGNALS[:3]:
        arrays[name] *= arrays["albedo" if name.endswith("diffuse") else "specular_albedo"]
    emission = arrays.get("emission", np.float32(0))
    rest = np.maximum(arrays["noisy"] - emission - sum(arrays[name] for name in SIGNALS[:3]), 0)
    depth = arrays.get("depth", np.float32(1))
    sky = (depth <= 0) | (depth >= 1e9)  # Cycles writes 1e10, or 0 in its denoising depth
    for name in SIGNALS[:3]:
        arrays[name] *= ~sky
    return arrays | {"indirect_specular": rest * ~sky, "emission": np.where(sky, arrays["noisy"], emission)}


def _mapped(path: Path, known: Mapping[str, str], ours: str, text: str) -> Source:
    source: list[tuple[str, float]] = []
    terms = [term.strip() for term in text.split(",")]
    for term in terms:
        parts = re.fullmatch(r"(-?)(.*?)(?:\*([-+]?[0-9]*\.?[0-9]+(?:[eE][-+]?[0-9]+)?))?", term, re.DOTALL)
        assert parts  # the middle takes anything
        found = _layer(known, (parts[2].lower(),), _WIDTHS[ours] if len(terms) == 1 else 1)
        if not found:
            raise UsageError(f"{path} lacks the channel {parts[2]}, for {ours}. {_offer(known)}")
        source += [(name, float(parts[3] or 1) * (-1 if parts[1] else 1)) for name, _ in found]
    if len(source) != _WIDTHS[ours]:
        raise UsageError(f"{ours} has {_WIDTHS[ours]} components, but '{text}' names {len(source)}.")
    return tuple(source)


def _offer(known: Mapping[str, str]) -> str:
    found = list(dict.fromkeys(name.rpartition(".")[0] or name for name in known.values()))
    return f"It has {', '.join(found[:40])}{' and more' * (len(found) > 40)}."
