"""What can be set on training. Importing this needs neither PyTorch nor Taichi."""

from dataclasses import dataclass

from denoise.settings import Settings, setting


@dataclass(frozen=True)
class TrainingSettings(Settings):
    steps: int = setting(20_000, "Updates of the weights. Time grows in proportion.", limits=(1, 10**9))
    minutes: float | None = setting(
        None, "Fits the schedule into this time, if the steps would take longer.", limits=(0.01, 1e6)
    )
    rate: float = setting(0.004, "The highest learning rate. Too high a one is unstable.", limits=(0.0, 1.0))
    batch: int = setting(16, "Crops in each step. Time and memory grow in proportion.", limits=(1, 4096))
    crop: int = setting(128, "The side of a crop, in pixels; at most the clips' own.", limits=(8, 4096))
    window: int = setting(
        8, "Frames in each step, through which the gradient flows; at most the clips' own.", limits=(2, 256)
    )
    seed: int = setting(0, "Selects the first weights and the crops.", limits=(0, 2**31 - 1))
