"""The reference explainer for PyTorch modules."""

from typing import Any


def integrate_gradients(model: Any, inputs: Any, baselines: Any, targets: Any, steps: int) -> Any:
    """Return integrated gradients by the midpoint rule."""
    import torch

    fractions = (torch.arange(steps, dtype=inputs.dtype) + 0.5) / steps
    points = baselines + fractions.reshape(-1, *[1] * inputs.dim()) * (inputs - baselines)
    outputs = model(points.requires_grad_().flatten(0, 1))
    selected = outputs[torch.arange(len(outputs)), targets.repeat(steps)]
    return torch.autograd.grad(selected.sum(), points)[0].mean(dim=0) * (inputs - baselines)
