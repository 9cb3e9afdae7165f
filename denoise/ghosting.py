"""Tells three kinds of ghosting apart, which look alike and need opposite cures.

It takes a denoiser's output for two seeds and two independent references. What the two errors have in
common is bias, and their difference is noise; the references' own noise drops out of every product.

- Stale history is the part of the bias that has the shape of the references' recent past.
- Disocclusion blur is the bias that is left, on surfaces that were hidden a few frames ago.
- The noise trail is the noise on those surfaces.

Which surfaces were hidden comes from the scene's guides, never from the denoiser.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from denoise import metrics
from denoise.metrics import Colors

CURES = {
    "stale_history": "Reject more history: lower --stability, or use asvgf for svgf. Check motion vectors.",
    "disocclusion_blur": "Converge faster where history is new: raise --spp or --quality.",
    "noise_trail": "Accumulate or filter more: raise --stability or --spp. Rejecting history makes it worse.",
}
VISIBLE = 0.5
"""8-bit levels. Below this, no kind is said to dominate."""

PAST_FRAMES = 5  # the mean age of the recent past, which fades exponentially
NEW_FRAMES = 4  # for which a surface counts as newly seen
SAME_DEPTH = 0.05  # relative; more than jitter moves a surface that faces the camera
BLUR_WIDTHS = (0.8, 2.5)  # pixels; bias in the shape of these is blur, however much it is like the past
STANDARD_ERRORS = 3.0  # by which a sum must stand out of its noise to count
DARKEST = 0.02  # exposed radiance; the encoding's slope grows without bound toward black


@dataclass(frozen=True)
class Ghosting:
    """The three kinds are root-mean-square errors over the whole picture, in 8-bit levels."""

    stale_history: float
    disocclusion_blur: float
    noise_trail: float
    lag: float  # frames by which the output follows steady change

    @property
    def dominant(self) -> str | None:
        """A key of `CURES`, if any kind is visible."""
        worst = max(CURES, key=lambda kind: getattr(self, kind))
        return worst if getattr(self, worst) >= VISIBLE else None


@dataclass(frozen=True, eq=False)
class Instant:
    """What the references say of one frame. Every denoiser's `Tally` can share it."""

    references: Sequence[Colors]
    scale: float
    new: NDArray[np.bool_]  # (height, width): hidden or off screen within the last `NEW_FRAMES`
    slope: Colors  # encoded value for a unit of radiance
    shapes: Colors  # (2, 3, height, width, 3): from each reference, the past and the two blurs, less itself


class Truth:
    """Follows the references through a clip. Call it with each frame in turn."""

    def __init__(self) -> None:
        self._past: Colors | None = None
        self._age: NDArray[Any]
        self._depth: Colors
        self._objects: NDArray[Any]

    def __call__(
        self,
        references: Sequence[Colors],
        *,
        motion: Colors,
        depth: Colors,
        previous_depth: Colors,
        object_id: NDArray[Any],
    ) -> Instant:
        """Two independent references, and the frame's channels of these names."""
        now = np.asarray(references, np.float32)
        source = np.indices(depth.shape) + np.moveaxis(motion[..., ::-1], 2, 0)
        if self._past is None:
            past, self._age = now, np.full(depth.shape, NEW_FRAMES)
        else:
            past = _warped(self._past, source, now)
            self._age = self._aged(source, previous_depth, object_id)
        self._past = past + (now - past) / PAST_FRAMES
        self._depth, self._objects = depth, object_id

        scale = metrics.exposure(*references)
        blurs = [ndimage.gaussian_filter(now, width, axes=(1, 2)) for width in BLUR_WIDTHS]
        # The secant from the present halfway to the past, so that a lamp's ghost weighs what it looks like.
        ends = scale * blurs[0].mean(axis=0) + DARKEST, scale * (blurs[0] + past).mean(axis=0) / 2 + DARKEST
        low, high = np.minimum(*ends), 1.01 * np.maximum(*ends)  # a little apart even if they are equal
        slope = scale * (metrics.encode(high, 1) - metrics.encode(low, 1)) / (high - low)
        shapes = np.stack([past, *blurs], axis=1) - now[:, None]
        return Instant(references, scale, self._age < NEW_FRAMES, slope, shapes * slope)

    def _aged(self, source: Colors, expected: Colors, object_id: NDArray[Any]) -> NDArray[Any]:
        """Frames for which each pixel's surface has been seen. Jitter may have moved it by a pixel."""
        height, width = expected.shape
        rows, columns = np.rint(source.clip(-2, max(height, width) + 1)).astype(int)
        steps = np.indices((3, 3)).reshape(2, 9, 1, 1) - 1
        at = (rows + steps[0]).clip(0, height - 1), (columns + steps[1]).clip(0, width - 1)
        depths, same = self._depth[at], self._objects[at] == object_id
        # On a grazing surface no neighbour has the expected depth, but it lies between theirs.
        nearest, farthest = (np.where(same, depths, beyond) for beyond in (np.inf, 0))
        between = (nearest.min(axis=0) <= expected * (1 + SAME_DEPTH)) & (
            farthest.max(axis=0) >= expected * (1 - SAME_DEPTH)
        )
        ages = np.where(same & (between | (object_id < 0)), self._age[at] + 1.0, np.inf)
        age = np.where(np.isfinite(ages[4]), ages[4], np.min(ages, axis=0))
        on_screen = (rows >= 0) & (rows < height) & (columns >= 0) & (columns < width)
        return np.where(on_screen & np.isfinite(age), age, 0)


class Tally:
    """Sums one denoiser's errors over a clip."""

    def __init__(self) -> None:
        # For settled and for new surfaces: products of the error and the three shapes, one factor from each
        # seed and reference; and the sums of their squares.
        self._products, self._squares = np.zeros((2, 2, 4, 4))
        self._noise, self._count = 0.0, 0

    def add(self, outputs: Sequence[Colors], instant: Instant) -> None:
        """One frame's output for two seeds."""
        errors = [
            (output - truth) * instant.slope
            for output, truth in zip(outputs, instant.references, strict=True)
        ]
        for region, mask in enumerate((~instant.new, instant.new)):
            first, second = (
                np.concatenate([error[None], shapes])
                .reshape(4, -1, 3)
                .compress(mask.ravel(), axis=1)
                .reshape(4, -1)
                for error, shapes in zip(errors, instant.shapes, strict=True)
            )
            products = first @ second.T
            self._products[region] += products
            # Each pixel's own noise, and noise that a whole frame shares, such as its jitter.
            self._squares[region] += first**2 @ (second**2).T + (products - products.T) ** 2 / 2
        one, other = (metrics.encode(output[instant.new], instant.scale) for output in outputs)
        self._noise += float(np.square(one - other).sum(dtype=np.float64)) / 2
        self._count += errors[0].size

    def result(self) -> Ghosting:
        products = (self._products + self._products.swapaxes(1, 2)) / 2
        doubt = STANDARD_ERRORS * np.sqrt(self._squares + self._squares.swapaxes(1, 2)) / 2
        doubt[:, range(4), range(4)] *= np.sqrt(2)  # the two halves of a diagonal entry are the same sum
        shares = np.array([_share(*region) for region in zip(products, doubt, strict=True)])
        change = np.maximum(products[:, 1, 1], 0)
        left = (
            products[1, 0, 0]
            - doubt[1, 0, 0]
            - 2 * shares[1] * products[1, 0, 1]
            + shares[1] ** 2 * change[1]
        )
        squares = np.maximum([shares**2 @ change, left, self._noise], 0) / max(self._count, 1)
        stale, blur, trail = (255 * np.sqrt(squares)).tolist()
        lag = PAST_FRAMES * shares @ change / change.sum() if change.any() else 0
        return Ghosting(stale, blur, trail, float(lag))


def _share(products: Colors, doubt: Colors) -> float:
    """The coefficient of the past in a least-squares fit of the bias, less what noise could explain."""
    kept = [k for k in (1, 2, 3) if products[k, k] > doubt[k, k]]
    if 1 not in kept:
        return 0.0
    shapes = products[np.ix_(kept, kept)] + np.diag(doubt[kept, kept])  # the doubt steadies similar shapes
    weights = np.linalg.pinv(shapes)[0]
    return max(0.0, float(weights @ products[0, kept] - np.linalg.norm(weights * doubt[0, kept])))


def _warped(images: Colors, source: Colors, outside: Colors) -> Colors:
    """(2, height, width, 3) read at `source`, (2, height, width). Cubic, so that the past stays sharp."""
    if np.abs(source - np.indices(source.shape[1:])).max() < 1e-3:  # a still view's motion is rounding
        return images
    planes = np.moveaxis(images, 3, 1).reshape(-1, *source.shape[1:])
    moved = np.array([ndimage.map_coordinates(plane, source, order=3, mode="nearest") for plane in planes])
    on_screen = ((source > -0.5) & (source < np.reshape(source.shape[1:], (2, 1, 1)) - 0.5)).all(axis=0)
    return np.where(
        on_screen[..., None], np.maximum(np.moveaxis(moved.reshape(2, 3, *on_screen.shape), 1, 3), 0), outside
    )
