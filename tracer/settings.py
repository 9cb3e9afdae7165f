"""What can be set on the tracer."""

from dataclasses import dataclass

from denoise.errors import UsageError
from denoise.settings import Settings, setting

LARGEST_SIDE = 8192


@dataclass(frozen=True)
class TraceSettings(Settings):
    spp: float = setting(
        1.0,
        "Paths per pixel: 0.5 or a whole number. Real time is 0.5 to 4; time grows in proportion.",
        limits=(0.5, 1 << 20),
    )
    bounces: int = setting(
        3,
        "Rough surfaces on a path; 1 is direct light only. Each traces up to three more rays.",
        limits=(1, 64),
    )
    specular_bounces: int = setting(
        6,
        "Mirror and clear-glass events on a path. Each adds a pass, in scenes that have such surfaces.",
        limits=(0, 64),
    )
    roulette: bool = setting(True, "End dim paths early at random: faster, unbiased, a little noisier.")
    seed: int = setting(0, "Selects the random numbers.", limits=(0, 2**31 - 1))
    light_scale: float = setting(
        1.0, "Multiplies every lamp and emitter, but not the environment.", limits=(0, 1e12)
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.spp != 0.5 and self.spp != int(self.spp):
            raise UsageError(f"spp cannot be {self.spp}. Give 0.5 or a whole number.")


def checked_size(size: tuple[int, int]) -> tuple[int, int]:
    """`size` as (width, height), if an image of that size can be rendered."""
    if len(size) != 2 or not all(hasattr(side, "__index__") and 1 <= side <= LARGEST_SIDE for side in size):
        given = "x".join(map(str, size))
        raise UsageError(f"The size cannot be {given}. Give a width and height from 1 to {LARGEST_SIDE}.")
    return int(size[0]), int(size[1])
