"""A network's weights, and their safetensors file."""

import hashlib
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy
from numpy.typing import NDArray

from denoise.errors import UsageError
from denoise.kpcn.network import ARCHITECTURES, Architecture

FORMAT, VERSION = "hushlight-kpcn", 1
LARGEST_WEIGHT = 1000.0
"""Trained weights are near 1. Far larger ones would overflow half precision."""

_REMEDY = "Give a file that `hushlight train` wrote."


class Weights:
    """Checked, read-only values for each of an architecture's `shapes`. Equal values compare equal."""

    def __init__(self, architecture: Architecture, values: Mapping[str, NDArray[Any]]) -> None:
        shapes = architecture.shapes
        for name in sorted({*shapes, *values}):
            found = values[name].shape if name in values else "missing"
            if found != shapes.get(name):
                wanted = shapes.get(name, "no such tensor")
                raise ValueError(f"{name} is {found}, where the {architecture.name} network has {wanted}")
            if not (abs(values[name]) <= LARGEST_WEIGHT).all():
                raise ValueError(f"{name} holds values that are not finite, or beyond ±{LARGEST_WEIGHT:g}")
        self.architecture = architecture
        self.values = {name: np.array(values[name], np.float32) for name in shapes}
        self._digest = hashlib.sha256(b"".join(value.tobytes() for value in self.values.values())).digest()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Weights) and self._digest == other._digest

    def __hash__(self) -> int:
        return hash(self._digest)

    def to_bytes(self) -> bytes:
        about = {"format": FORMAT, "version": str(VERSION), "architecture": self.architecture.name}
        return bytes(safetensors.numpy.save(self.values, about))


def shipped(quality: str) -> Path:
    """The package's own file for a quality. `high` has that of `balanced`."""
    return Path(__file__).parent / "shipped" / f"{'fast' if quality == 'fast' else 'balanced'}.safetensors"


def load(path: str | os.PathLike[str]) -> Weights:
    if not Path(path).is_file():
        raise UsageError(f"There is no weights file {path}. {_REMEDY}")
    try:
        with safetensors.safe_open(path, "numpy") as file:
            about = file.metadata() or {}
            if about.get("format") != FORMAT:
                raise ValueError("it is not a Hushlight network")
            if about.get("version") != str(VERSION):
                raise ValueError(f"it is of version {about.get('version')}, and this release reads {VERSION}")
            if about.get("architecture") not in ARCHITECTURES:
                known = " and ".join(ARCHITECTURES)
                raise ValueError(f"its architecture is {about.get('architecture')!r}, and there are {known}")
            values = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 - not a mapping
        return Weights(ARCHITECTURES[about["architecture"]], values)
    except (OSError, TypeError, safetensors.SafetensorError) as error:
        raise UsageError(f"{path} is damaged, or is not a safetensors file: {error}. {_REMEDY}") from None
    except ValueError as error:
        raise UsageError(f"Cannot use the weights in {path}: {error}. {_REMEDY}") from None
