"""A training run: the schedule, validation on scenes that are held out, and where it stands."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np
import torch

from denoise import device
from denoise.errors import UsageError
from denoise.kpcn.clips import Clip, Dataset
from denoise.kpcn.network import Architecture
from denoise.kpcn.training import checkpoint, loss, model, pool
from denoise.kpcn.training.episodes import Episodes
from denoise.kpcn.training.learner import Learner
from denoise.kpcn.training.settings import TrainingSettings
from denoise.kpcn.weights import Weights

VALIDATIONS = 10
"""In a run. A checkpoint is due after each."""

_HELD_OUT = 0.04  # of the scenes, and at least one
_MOST_VALIDATED = 16  # clips
_REPORTS = 200  # of the training loss, in a run
_WARM_UP, _COOL_DOWN = 0.02, 0.7  # shares of the run; the rate rises, holds, then falls to zero
_DEVICE_SHARE = 0.9  # of the GPU's free memory, for clips
_HOST_BYTES = 4 << 30  # for clips, where there is no GPU
_LEAST_ERROR = 1e-5  # 50 dB; the estimate from two references can even be negative


class Run:
    """Trains new weights for an architecture, or goes on from given ones. Iterate over it to train."""

    def __init__(
        self,
        data: Dataset,
        start: Architecture | Weights,
        settings: TrainingSettings,
        resume: Path | None = None,
    ) -> None:
        training, validation = split(data[:])
        if data.frames < 2:
            raise UsageError(f"The clips in {data.folder} have one frame. Make some with more --frames.")
        if isinstance(start, Architecture):
            values = model.initial(start, torch.Generator().manual_seed(settings.seed))
            start = Weights(start, {name: value.numpy() for name, value in values.items()})
        self.settings, signals = settings, start.architecture.signals
        self._crop = min(settings.crop, data.size[0]), min(settings.crop, data.size[1])
        self._window = min(settings.window, data.frames)
        on_gpu = device.start() == "cuda" and torch.cuda.is_available()
        self._batch = pool.Batch(
            signals, self._window, settings.batch, self._crop, "cuda" if on_gpu else "cpu"
        )

        random = np.random.default_rng(settings.seed)
        held = Episodes(validation[:_MOST_VALIDATED], signals, _MOST_VALIDATED, random, varied=False)
        self._validation = [
            list(held.windows(self._crop, self._window, k)) for k in range(3 * settings.batch)
        ]
        self._batch.fill([episode[0] for episode in self._validation[: settings.batch]])
        self._learner = Learner(start, self._batch)
        recipe = {"architecture": start.architecture.name, **asdict(settings)}
        self.record = (
            checkpoint.restore(resume, self._learner, recipe) if resume else checkpoint.Record(recipe)
        )

        room = _DEVICE_SHARE * torch.cuda.mem_get_info()[0] if on_gpu else _HOST_BYTES
        capacity = max(int(room // pool.bytes_for(data.size, data.frames, signals)) - settings.batch, 1)
        random = np.random.default_rng([settings.seed, self.record.step])
        episodes = Episodes(training, signals, capacity, random, varied=True)
        self._crops = [episodes.endless(self._crop, self._window, k) for k in range(settings.batch)]

    @property
    def progress(self) -> float:
        """From 0 to 1."""
        timed = self.record.seconds / (60 * self.settings.minutes) if self.settings.minutes else 0.0
        return min(max(self.record.step / self.settings.steps, timed), 1.0)

    def __iter__(self) -> Iterator[bool]:
        """Takes a step at a time, and says after each whether it has just validated."""
        record, losses = self.record, []
        if not record.validations:
            self._validate()
        while (before := self.progress) < 1:
            start = time.perf_counter()
            self._batch.fill([next(crop) for crop in self._crops])
            losses.append(loss.reported(self._learner.evaluate()))
            middle = before + 0.5 / self.settings.steps
            self._learner.update(
                self.settings.rate * max(min(middle / _WARM_UP, (1 - middle) / _COOL_DOWN, 1), 0)
            )
            record.step, record.seconds = record.step + 1, record.seconds + time.perf_counter() - start
            if int(self.progress * _REPORTS) > int(before * _REPORTS):
                record.losses.append((record.step, torch.stack(losses).mean().item()))
                losses.clear()
            if due := int(self.progress * VALIDATIONS) > int(before * VALIDATIONS):
                self._validate()
            yield due

    def weights(self) -> Weights:
        return self._learner.weights()

    def checkpoint(self) -> bytes:
        """The content of a file to `resume` from."""
        return checkpoint.to_bytes(self._learner, self.record)

    def _validate(self) -> None:
        """Plays the same crops each time. Their mean PSNR is a little low, as the references are noisy."""
        state, crops = self._learner.state.clone(), self.settings.batch
        losses: list[torch.Tensor] = []
        errors: list[torch.Tensor] = []
        for first in range(0, len(self._validation), crops):
            results = []
            for choices in zip(*self._validation[first : first + crops], strict=True):
                self._batch.fill(list(choices))
                results.append(self._learner.evaluate())
            losses += map(loss.reported, results)
            errors.append(torch.cat(results).mean(0))
        self._learner.state.copy_(state)
        psnr = -10 * torch.cat(errors).clamp_min(_LEAST_ERROR).log10().mean().item()
        self.record.validations.append((self.record.step, torch.stack(losses).mean().item(), psnr))


def split(clips: Sequence[Clip]) -> tuple[list[Clip], list[Clip]]:
    """Clips to train on and to validate on. They share no scene, unless there is only one."""
    if len(clips) < 2:
        raise UsageError("Training needs two clips or more, since one is held out. Make more with --clips.")
    keys = (
        [clip.scene for clip in clips] if len({clip.scene for clip in clips}) > 1 else list(range(len(clips)))
    )
    distinct = list(dict.fromkeys(keys))
    held = set(distinct[: max(round(_HELD_OUT * len(distinct)), 1)])
    pairs = list(zip(clips, keys, strict=True))
    return [clip for clip, key in pairs if key not in held], [clip for clip, key in pairs if key in held]
