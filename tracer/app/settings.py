"""Settings of the commands themselves. The tracer, the denoisers and the display declare their own."""

import re
from contextlib import suppress
from dataclasses import dataclass

from denoise import catalog
from denoise.errors import UsageError
from denoise.hardware import BACKENDS
from denoise.settings import Settings, setting
from tracer.settings import checked_size

MOST_FRAMES = 1_000_000


@dataclass(frozen=True)
class SceneSettings(Settings):
    env: str | None = setting(
        None, "Replaces the scene's environment: an HDR or EXR file, sky, none or R,G,B.", unit="file"
    )
    env_strength: float = setting(1.0, "Multiplies the environment's radiance.", limits=(0, 1e12))
    env_rotation: float = setting(
        0.0, "Turns the environment about the vertical.", limits=(-360, 360), unit="degrees"
    )
    camera: str | None = setting(
        None,
        "A camera's name or index, or a camera path in a TOML file. The first by default.",
        unit="name",
    )
    animation: str | None = setting(
        None, "An animation's name or index, all or none. The first, or all if independent.", unit="name"
    )
    ground: bool = setting(False, "Adds a grey floor under the scene.")


@dataclass(frozen=True)
class SizeSettings(Settings):
    size: str = setting("1280x720", "Width and height in pixels.", unit="WxH")

    def __post_init__(self) -> None:
        _ = self.pixels

    @property
    def pixels(self) -> tuple[int, int]:
        sides = re.fullmatch(r"(-?[0-9]{1,12})[xX×](-?[0-9]{1,12})", self.size.strip())
        if not sides:
            raise UsageError(f"The size cannot be '{self.size}'. Give a width and height, as in 1280x720.")
        return checked_size((int(sides[1]), int(sides[2])))


@dataclass(frozen=True)
class BackdropSettings(Settings):
    background: str | None = setting(
        None,
        "Shown instead of the environment, which still gives light: transparent, #RRGGBB or R,G,B in 0 to 1.",
        unit="colour",
    )

    def __post_init__(self) -> None:
        _ = self.rgba

    @property
    def rgba(self) -> tuple[int, ...] | None:
        """In 8-bit sRGB."""
        if self.background is None:
            return None
        if self.background == "transparent":
            return 0, 0, 0, 0
        if re.fullmatch(r"#?[0-9a-fA-F]{6}", self.background):
            return *bytes.fromhex(self.background.lstrip("#")), 255
        with suppress(ValueError):
            parts = [float(part) for part in self.background.split(",")]
            if len(parts) == 3 and all(0 <= part <= 1 for part in parts):
                return *(round(255 * part) for part in parts), 255
        raise UsageError(
            f"background cannot be '{self.background}'. Give transparent, #RRGGBB or R,G,B in 0 to 1."
        )


@dataclass(frozen=True)
class DenoiserChoice(Settings):
    denoiser: str = setting(
        catalog.DEFAULT,
        f"{', '.join(catalog.NAMES)}, or your own as file.py:Class. auto is kpcn on CUDA, else asvgf.",
        unit="name",
    )


@dataclass(frozen=True)
class DeviceSettings(Settings):
    backend: str = setting("auto", "auto takes the best one that works.", choices=("auto", *BACKENDS))
    device: int | None = setting(
        None, "Which of the back end's devices, as `info` numbers them. The best by default.", limits=(0, 63)
    )


@dataclass(frozen=True)
class ClipSettings(Settings):
    frames: str = setting(
        "120", "How many frames, or A:B for those from A up to but not including B.", unit="N"
    )
    fps: float = setting(60.0, "Frame k shows the time k / fps.", limits=(0.01, 1000))
    warmup: int = setting(
        32, "Frames rendered before the first that counts, so that history is full.", limits=(0, 10_000)
    )
    freeze: float | None = setting(
        None, "Holds the scene at this instant, while a camera path goes on.", limits=(0, 1e9), unit="seconds"
    )
    orbit: bool = setting(False, "Circles the scene, by default once over frames 0 to B, as a loop.")
    orbit_frames: int | None = setting(
        None, "Frames in one turn of --orbit, so that ranges join. B by default.", limits=(1, 1_000_000_000)
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        frame_range(self.frames)

    @property
    def numbers(self) -> range:
        return frame_range(self.frames)


@dataclass(frozen=True)
class CompareSettings(Settings):
    reference_spp: int = setting(
        512, "Paths per pixel in the reference, as two independent halves.", limits=(2, 1 << 20)
    )
    budget_ms: float | None = setting(
        None, "Marks which results trace and denoise a frame within this time.", limits=(0, 1e9), unit="ms"
    )
    sweep: bool = setting(True, "Also try each temporal denoiser at other stabilities, for the curve.")
    cache: str | None = setting(
        None, "Where references are kept. In the user's cache folder by default.", unit="folder"
    )


@dataclass(frozen=True)
class DatasetSettings(Settings):
    """Other commands have settings of some of these names, with other defaults."""

    clips: int = setting(100, "How many clips. A larger number extends a data set.", limits=(1, 1_000_000))
    frames: str = setting("32", "Frames in each clip, at 60 a second.", unit="N")
    reference_spp: int = setting(
        64, "Paths per pixel in each frame's reference, as two independent halves.", limits=(2, 1 << 20)
    )
    spp: float | None = setting(None, "Paths per pixel. By default each clip draws 0.5, 1, 2 or 4.")
    bounces: int | None = setting(None, "Rough surfaces on a path. By default each clip draws, mostly 3.")
    seed: int = setting(0, "Selects the scenes and the samples.")
    jobs: int = setting(
        1, "Processes that share the device. A large GPU is kept busy by 8 to 12.", limits=(1, 256)
    )

    @property
    def length(self) -> int:
        return len(frame_range(self.frames))


@dataclass(frozen=True)
class StillSettings(Settings):
    time: float = setting(0.0, "The instant that is shown.", limits=(0, 1e9), unit="seconds")


@dataclass(frozen=True)
class ViewerSettings(Settings):
    target_fps: float | None = setting(
        None, "The render scale adapts to hold this rate: 60 by default, and 12 on the CPU.", limits=(1, 1000)
    )
    scale: float | None = setting(
        None, "Rendered pixels per window pixel, along each side. Adapts if not given.", limits=(0.05, 2)
    )


def frame_range(text: str) -> range:
    """The frames that "N" or "A:B" means."""
    ends = re.fullmatch(r"(?:([0-9]{1,12}):)?([0-9]{1,12})", text.strip())
    numbers = range(int(ends[1] or 0), int(ends[2])) if ends else range(0)
    if not numbers or numbers.stop > MOST_FRAMES:
        raise UsageError(
            f"frames cannot be '{text}'. Give a count, or A:B with A less than B, up to {MOST_FRAMES:,}."
        )
    return numbers
