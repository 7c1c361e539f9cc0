"""The optimiser: Muon (Jordan et al., 2024) for the network's matrices, and Adam for the rest.

On a processor, training is short of time, and Muon gets further in the same number of steps.
PyTorch's own takes no convolutions, and works in bfloat16, which most processors lack.
"""

import torch
from torch import Tensor, nn

_MUON_RATE, _ADAM_RATE, _DECAY = 0.02, 0.003, 0.02
_MOMENTUM, _SQUARES = 0.9, 0.999
_WARM_UP, _COOLING = 30, 0.7  # In steps, and as a share of them.


class Descent(nn.Module):
    """All that changes in training is in its `state_dict`."""

    def __init__(self, network: nn.Module, objective: nn.Module) -> None:
        super().__init__()
        self.network, self.objective = network, objective
        self._matrices = {id(weight) for weight in network.parameters() if weight.ndim > 1}
        for number, weight in enumerate(self.parameters()):
            self.register_buffer(f"momentum_{number}", torch.zeros_like(weight))
            if id(weight) not in self._matrices:
                self.register_buffer(f"squares_{number}", torch.zeros_like(weight))

    @torch.no_grad()
    def step(self, step: int, steps: int) -> None:
        """Apply and clear the gradients. Steps count from 1."""
        pace = min(step / _WARM_UP, 1, (steps + 1 - step) / steps / _COOLING)
        for number, weight in enumerate(self.parameters()):
            gradient, weight.grad = weight.grad, None
            assert gradient is not None
            momentum = self.get_buffer(f"momentum_{number}").lerp_(gradient, 1 - _MOMENTUM)
            if id(weight) in self._matrices:
                change = _orthogonal(gradient.lerp(momentum, _MOMENTUM)) + _DECAY * weight
                weight.sub_(pace * _MUON_RATE * change)
            else:
                squares = self.get_buffer(f"squares_{number}").lerp_(gradient**2, 1 - _SQUARES)
                size = (squares / (1 - _SQUARES**step)).sqrt() + 1e-8
                weight.sub_(pace * _ADAM_RATE * momentum / (1 - _MOMENTUM**step) / size)


def _orthogonal(update: Tensor) -> Tensor:
    """The same directions, all of one strength, except the very weakest."""
    rows = update.flatten(1)
    values, vectors = torch.linalg.eigh(rows @ rows.T)
    gains = (values.clamp(min=0) + 1e-4 * values[-1] + 1e-20).rsqrt()
    result: Tensor = (vectors * gains) @ vectors.T @ rows
    return result.view(update.shape)
