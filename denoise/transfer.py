"""Hands values that a kernel unpacks to NumPy or PyTorch."""

import math
from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from denoise import device
from denoise.errors import UsageError


class Readable(ABC):
    """An array on the device. Each read is a fresh copy, which later frames leave alone."""

    shape: tuple[int, ...]
    integer = False  # int32 if so, else float32

    @abstractmethod
    def unpack_into(self, words: Any) -> None:
        """Writes the bits of every value, row by row, to a flat array of 32-bit integers."""

    def to_numpy(self) -> NDArray[Any]:
        """The values on the host. Waits for the device."""
        words = device.fetch(self.unpack_into, math.prod(self.shape))
        return words.view(np.int32 if self.integer else np.float32).reshape(self.shape)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self.to_numpy(), dtype)

    def to_torch(self) -> Any:
        """A tensor: on CUDA a CUDA tensor that never passed through the host, else a CPU tensor."""
        try:
            import torch
        except ImportError as error:
            raise UsageError("to_torch needs PyTorch. Install it with: pip install torch") from error
        if device.start() != "cuda" or not torch.cuda.is_available():
            return torch.from_numpy(self.to_numpy())
        words = torch.empty(math.prod(self.shape), dtype=torch.int32, device="cuda")
        self.unpack_into(words)
        if torch.cuda.current_stream() != torch.cuda.default_stream():
            device.synchronize()  # Taichi launches on the default stream, which no other waits for
        return words.view(torch.int32 if self.integer else torch.float32).reshape(self.shape)
