"""The error of tone-mapped images, from references that are still noisy.

Tone-mapping a noisy reference would darken it, and the network would learn that. So the error is taken in
linear radiance against one reference, and scaled by the tone curve's slope between the image and the other.
The two are independent, which makes the expected error zero exactly where the image is the truth.
"""

from torch import Tensor
from torch.nn import functional

TEMPORAL_WEIGHT = 0.35
"""Of the error's change from frame to frame, beside the error."""
ENERGY_WEIGHT = 0.05
"""Of the relative error of a block's mean radiance, which the tone curve hides in bright pixels."""

_BLACK = 4e-4  # exposed; the curve is infinitely steep at 0
_FIREFLY_RATIO = 2.0  # of one reference over both the other and the image
_SHARING = 5  # pixels a side
_BRIGHTEST_FIREFLY = 25.0  # as an error; a true one is under 1
_BLOCK = 32  # pixels a side
_EASIEST = 1e-4  # the squared error, 40 dB, below which a crop weighs no more
_EVENNESS = 0.6  # at 1 the loss would be the logarithm of each crop's error


def toned(exposed: Tensor) -> Tensor:
    """As `metrics.encode`."""
    return ((exposed + _BLACK) / (1 + exposed + _BLACK)) ** (1 / 2.2)


def _slope(image: Tensor, reference: Tensor) -> Tensor:
    apart = 0.01 * (image + reference + _BLACK)  # keeps the difference clear of rounding
    low, high = image.minimum(reference), image.maximum(reference) + apart
    return (toned(high) - toned(low)) / (high - low)


def _error(image: Tensor, reference: Tensor, other: Tensor) -> Tensor:
    """A firefly in the reference is shared among the pixels around: its energy stays, its noise goes."""
    slope, plausible = _slope(image, other), _FIREFLY_RATIO * (image.maximum(other) + _BLACK)
    excess = (slope * (reference - plausible)).clamp(0, _BRIGHTEST_FIREFLY)
    shared = functional.avg_pool2d(excess.flatten(0, 1), _SHARING, 1, _SHARING // 2, count_include_pad=False)
    return slope * (image - reference.minimum(plausible)) - shared.view_as(image)


def loss(images: Tensor, first: Tensor, second: Tensor, continues: Tensor) -> tuple[Tensor, Tensor]:
    """What to differentiate, and each frame's and crop's squared error, less the references' own noise.

    The value of the first is mostly that noise; `reported` gives the loss that its gradient lowers.

    Images and the two references are exposed, and (frame, colour, crop, row, column).
    """
    fixed, tone = images.detach(), toned(images)
    error = 0.5 * (_error(fixed, first, second) + _error(fixed, second, first)) + (tone - tone.detach())
    change = (error[1:] - error[:-1]) * continues[1:]
    each = (0, 1, 3, 4)
    squares = error.square().mean(each) + TEMPORAL_WEIGHT * change.square().mean(each)

    ours, one, other = (
        functional.avg_pool2d(x.mean((0, 1)), _BLOCK, ceil_mode=True) for x in (images, first, second)
    )
    scales = [1 / (ours.detach() + reference + 0.02) ** 2 for reference in (other, one)]
    energy = 2 * ((ours - one).square() * scales[0] + (ours - other).square() * scales[1])
    # Scores average decibels, so a clean crop counts nearly as much as a hard one.
    true = ((tone - toned(first)) * (tone - toned(second))).detach().mean((1, 3, 4))
    weights = (true.mean(0).clamp_min(0) + _EASIEST) ** -_EVENNESS
    return (weights * (squares + ENERGY_WEIGHT * energy.mean((1, 2)))).mean(), true


def reported(errors: Tensor) -> Tensor:
    """The loss of squared errors by frame and crop, without its terms for time and energy."""
    return ((errors.mean(0).clamp_min(0) + _EASIEST) ** (1 - _EVENNESS)).mean()
