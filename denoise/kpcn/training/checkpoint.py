"""Everything that an interrupted run needs to go on, as one safetensors file."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch

from denoise.errors import UsageError
from denoise.kpcn.training.learner import Learner

FORMAT, VERSION = "hushlight-kpcn-checkpoint", 1


@dataclass
class Record:
    """How far a run has come."""

    recipe: dict[str, Any]  # the architecture and the settings, which a resumed run must share
    step: int = 0
    seconds: float = 0.0
    losses: list[tuple[int, float]] = field(default_factory=list)  # step, and the mean since the one before
    validations: list[tuple[int, float, float]] = field(default_factory=list)  # step, loss, PSNR


def to_bytes(learner: Learner, record: Record) -> bytes:
    tensors = {name: parameter.detach() for name, parameter in learner.parameters.items()}
    for name, parameter in learner.parameters.items():
        for optimiser in learner.optimisers:
            tensors |= {f"{name}/{key}": value for key, value in optimiser.state.get(parameter, {}).items()}
    about = {"format": FORMAT, "version": str(VERSION), "record": json.dumps(asdict(record))}
    return bytes(
        safetensors.torch.save({name: value.cpu().contiguous() for name, value in tensors.items()}, about)
    )


def restore(path: Path, learner: Learner, recipe: dict[str, Any]) -> Record:
    remedy = "Delete it to start again."
    try:
        with safetensors.safe_open(path, "pt") as file:
            about = file.metadata() or {}
        if (about.get("format"), about.get("version")) != (FORMAT, str(VERSION)):
            raise UsageError(f"{path} is not a checkpoint that this release reads. {remedy}")
        record, tensors = Record(**json.loads(about["record"])), safetensors.torch.load_file(path)
        if differing := [
            f"{key} {value}" for key, value in record.recipe.items() if recipe.get(key) != value
        ]:
            raise UsageError(
                f"{path} is of a run with {', '.join(differing)}. Give the same, or start again."
            )
        for name, parameter in learner.parameters.items():
            parameter.detach().copy_(tensors[name])
        names = {id(parameter): name for name, parameter in learner.parameters.items()}
        for optimiser in learner.optimisers:
            prefixes = [f"{names[id(parameter)]}/" for parameter in optimiser.param_groups[0]["params"]]
            states = [{k.removeprefix(p): v for k, v in tensors.items() if k.startswith(p)} for p in prefixes]
            optimiser.load_state_dict(optimiser.state_dict() | {"state": dict(enumerate(states))})
    except (OSError, KeyError, TypeError, ValueError, RuntimeError, safetensors.SafetensorError) as error:
        if isinstance(error, UsageError):
            raise
        raise UsageError(f"{path} is damaged: {error}. {remedy}") from None
    return record
