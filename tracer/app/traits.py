"""What the commands need to know about a denoiser, beyond what it does."""

from denoise.custom import Custom
from denoise.denoiser import Denoiser


def has_history(denoiser: Denoiser) -> bool:
    """Whether earlier frames may show in its result. Of a user's own, nothing else is known."""
    built_in = type(denoiser).__module__.startswith("denoise.") and not isinstance(denoiser, Custom)
    return not built_in or denoiser.name == "accumulate" or "motion" in denoiser.requires


def reads_first_hit(denoiser: Denoiser) -> bool:
    return any(name.startswith("first_hit") for name in denoiser.requires)


def heeds(denoiser: Denoiser, setting: str) -> bool:
    """Whether "quality" or "stability" can change its result."""
    if isinstance(denoiser, Custom) or denoiser.name in ("none", "accumulate"):
        return False
    if setting == "quality":  # it chooses among the shipped weights
        return not (denoiser.name == "kpcn" and denoiser.settings.weights)
    return has_history(denoiser)
