"""The weights as they are being trained: a window's gradient, and the optimisers' step."""

import gc
import importlib.util
from collections.abc import Callable

import torch
from torch import Tensor

from denoise.kpcn.training import model
from denoise.kpcn.training.loss import loss
from denoise.kpcn.training.pool import Batch
from denoise.kpcn.weights import Weights

_LONGEST_GRADIENT = 2.0  # in running means of its length; one wild batch must not fill the momentum
_WEIGHT_DECAY = 0.01
_UNROLLED = 16  # sums over the nine taps become part of the kernel around them


class Learner:
    """Learns from whatever `batch` holds. `state` carries history from one window to the next."""

    def __init__(self, weights: Weights, batch: Batch) -> None:
        self.architecture, self.batch, place = weights.architecture, batch, batch.channels.device
        self.parameters = {
            k: torch.tensor(v, device=place, requires_grad=True) for k, v in weights.values.items()
        }
        self.state = torch.zeros(
            model.state_channels(self.architecture), *batch.channels.shape[2:], device=place
        )
        matrices, biases = ([p for p in self.parameters.values() if p.dim() == rank] for rank in (2, 1))
        self.optimisers = [
            torch.optim.Muon(matrices, weight_decay=_WEIGHT_DECAY, adjust_lr_fn="match_rms_adamw"),
            torch.optim.Adam(biases, betas=(0.9, 0.98)),
        ]
        self._usual = torch.zeros((), device=place)
        self._frame: Callable[..., Tensor] = self._step
        self.evaluate: Callable[[], Tensor] = self._window
        """Plays the batch, moves `state` on and sets the gradients. Returns the squared errors of `loss`."""
        if place.type == "cuda" and importlib.util.find_spec("triton"):
            self._accelerate()

    def update(self, rate: float) -> None:
        length = torch.nn.utils.get_total_norm([p.grad for p in self.parameters.values()])
        limit = _LONGEST_GRADIENT * torch.where(self._usual > 0, self._usual, length)
        torch.nn.utils.clip_grads_with_norm_(self.parameters.values(), limit, length)
        self._usual = torch.lerp(limit / _LONGEST_GRADIENT, length.minimum(limit), 0.05)
        for optimiser in self.optimisers:
            optimiser.param_groups[0]["lr"] = rate
            optimiser.step()

    def weights(self) -> Weights:
        return Weights(self.architecture, {k: v.detach().cpu().numpy() for k, v in self.parameters.items()})

    def _step(self, channels: Tensor, scalars: Tensor, state: Tensor) -> Tensor:
        return model.step(self.architecture, self.parameters, self.batch.given(channels, scalars), state)

    def _window(self) -> Tensor:
        batch, images = self.batch, []
        state = (
            self.state.clone().requires_grad_().clone()
        )  # like those that follow, so one compilation serves
        for channels, scalars in zip(batch.channels, batch.scalars, strict=True):
            state = self._frame(channels, scalars, state)
            images.append(model.image_of(state))
        exposed, first, second = (
            values * batch.exposure for values in (torch.stack(images), *batch.references)
        )
        total, errors = loss(exposed, first, second, batch.continues)
        gradients = torch.autograd.grad(total, list(self.parameters.values()))
        for parameter, gradient in zip(self.parameters.values(), gradients, strict=True):
            parameter.grad = gradient.nan_to_num(0, 0, 0).contiguous()
        self.state.copy_(state.detach().nan_to_num(0, 0, 0))
        return errors

    def _accelerate(self) -> None:
        """Fuses a frame's kernels, and records a whole window's launches to replay them."""
        torch.set_float32_matmul_precision("high")
        torch.backends.cudnn.benchmark = True
        self._frame = torch.compile(
            self._step, fullgraph=True, dynamic=False, options={"unroll_reductions_threshold": _UNROLLED}
        )
        stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            for _ in range(2):
                self._window()
        gc.collect()  # freeing a Taichi array waits for the device, which a recording forbids
        with torch.cuda.graph(graph, stream=stream):
            errors = self._window()

        def replay() -> Tensor:
            graph.replay()
            return errors.clone()

        self.evaluate = replay
