"""Choosing how a tower runs, and feeding it images."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from importlib.util import find_spec
from itertools import chain, islice, pairwise
from typing import TYPE_CHECKING

import numpy as np

import weakbench
from weakbench import Array
from weakbench_plugins.features.networks import converted
from weakbench_plugins.features.networks.direct import Infer, mean_cosine, with_torch
from weakbench_plugins.features.networks.pixels import Preprocessing

if TYPE_CHECKING:
    from weakbench_plugins.features.networks.towers import Blueprint

CPU_BATCH, GPU_BATCH = 4, 64
FEEDING_THREADS = 4
# The mean cosine to torch in float32 that a way of running must reach on the sample photographs.
# auto leaves room for images that round worse than those, such as tiny ones, to stay above 0.999.
LEAST_COSINE = {"auto": 0.9995, "bfloat16": 0.99, "float32": 0.99999}


@dataclass(frozen=True)
class Arithmetic:
    library: str
    device: str
    precision: str
    """float32, bfloat16, or auto: bfloat16 if the network bears it."""

    def __str__(self) -> str:
        precision = "bfloat16 or float32" if self.precision == "auto" else self.precision
        return f"{precision} with {self.library} on {self.device.partition(':')[0].upper()}"


def choose_arithmetic(precision: str, may_convert: bool) -> Arithmetic:
    """What this machine is best at. It loads no network."""
    device = weakbench.torch_device()
    if device == "cpu" and may_convert and find_spec("openvino"):
        return Arithmetic("OpenVINO", device, precision if converted.has_bfloat16() else "float32")
    if precision == "auto" and not _gpu_has_bfloat16(device):
        precision = "float32"
    return Arithmetic("torch", device, precision)


def _gpu_has_bfloat16(device: str) -> bool:
    import torch

    return device.startswith("cuda") and torch.cuda.get_device_capability(device) >= (8, 0)


@dataclass(frozen=True)
class Runner:
    preprocessing: Preprocessing
    infer: Infer
    batch_size: int
    arithmetic: Arithmetic

    def __call__(self, images: Iterable[Array]) -> Array:
        batches = self._batches(images) if self.arithmetic.device == "cpu" else self._batches_ahead(images)
        return np.concatenate([self.infer(batch) for batch in batches])

    def _batches(self, images: Iterable[Array]) -> Iterator[Array]:
        return (np.stack(batch) for batch in _chunks(map(self.preprocessing, images), self.batch_size))

    def _batches_ahead(self, images: Iterable[Array]) -> Iterator[Array]:
        """Threads prepare the next batch while the GPU works on this one."""
        with ThreadPoolExecutor(FEEDING_THREADS) as pool:
            started = (pool.map(self.preprocessing, chunk) for chunk in _chunks(images, self.batch_size))
            for batch, _ in pairwise(chain(started, [iter(())])):
                yield np.stack(list(batch))


@lru_cache(maxsize=3)
def load_runner(
    blueprint: Blueprint, preprocessing: Preprocessing, asked: Arithmetic, batch_size: int | None
) -> Runner:
    """The fastest of the ways that `asked` leaves open whose vectors are close enough to the tower's own."""
    from weakbench_plugins.features.networks.towers import load_tower

    batch_size = batch_size or (CPU_BATCH if asked.device == "cpu" else GPU_BATCH)

    def runner(infer: Infer, library: str, precision: str) -> Runner:
        return Runner(preprocessing, infer, batch_size, Arithmetic(library, asked.device, precision))

    def direct(precision: str) -> Runner:
        return runner(with_torch(load_tower(blueprint), asked.device, precision), "torch", precision)

    if asked.library == "OpenVINO":
        graph = converted.load_graph(blueprint, preprocessing, batch_size)
        if not graph or not graph.cosines["float32"] >= LEAST_COSINE["float32"]:  # It may be NaN.
            return direct("float32")
        rounds = asked.precision != "float32" and graph.cosines["bfloat16"] >= LEAST_COSINE[asked.precision]
        precision = "bfloat16" if rounds else "float32"
        return runner(graph.compile(precision), "OpenVINO", precision)
    if asked.precision != "auto":
        return direct(asked.precision)
    exact, rounded, samples = direct("float32"), direct("bfloat16"), preprocessing.samples()
    with suppress(RuntimeError):  # Some networks mix in float32 tensors of their own.
        if mean_cosine(exact.infer(samples), rounded.infer(samples)) >= LEAST_COSINE["auto"]:
            return rounded
    return exact


def _chunks(items: Iterable[Array], length: int) -> Iterator[list[Array]]:
    remaining = iter(items)
    while chunk := list(islice(remaining, length)):
        yield chunk
