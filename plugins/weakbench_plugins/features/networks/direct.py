"""Running a tower with torch itself: on a GPU, and as the measure for a converted one."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from weakbench import Array

if TYPE_CHECKING:
    from weakbench_plugins.features.networks.towers import Tower

Infer = Callable[[Array], Array]


def with_torch(tower: Tower, device: str, precision: str) -> Infer:
    """Moves `tower` to the device and the precision."""
    import torch

    dtype = getattr(torch, precision)
    tower.to(device, dtype)

    @torch.inference_mode()
    def infer(batch: Array) -> Array:
        pixels = torch.from_numpy(batch).to(device).to(dtype)
        return tower(pixels).float().cpu().numpy().copy()  # A view of one token would keep all alive.

    return infer


def mean_cosine(exact: Array, found: Array) -> float:
    exact, found = exact.astype(np.float64), found.astype(np.float64)
    lengths = np.linalg.norm(exact, axis=1) * np.linalg.norm(found, axis=1)
    return float(np.mean(np.vecdot(exact, found) / np.maximum(lengths, 1e-300)))
