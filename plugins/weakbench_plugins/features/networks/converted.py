"""Towers as OpenVINO graphs, converted once and kept in the cache."""

import json
import os
import sys
import warnings
import zipfile
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any
from xml.etree import ElementTree

import numpy as np
import xxhash

import weakbench
from weakbench import Array
from weakbench_plugins.features.networks.direct import Infer, mean_cosine, with_torch
from weakbench_plugins.features.networks.pixels import Preprocessing

if TYPE_CHECKING:
    from weakbench_plugins.features.networks.towers import Blueprint, Tower

HINTS = {"float32": "f32", "bfloat16": "bf16"}
DAMAGE = (OSError, EOFError, KeyError, ValueError, RuntimeError, zipfile.BadZipFile)


@cache
def _openvino() -> Any:
    """OpenVINO reports its import and each conversion to its maker, unless it can't import the package for that."""
    sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
    import openvino

    # A program that imported OpenVINO before us has bound the real package.
    for name in ("convert_impl", "telemetry_utils", "utils"):
        vars(import_module(f"openvino.tools.ovc.{name}"))["tm"] = import_module(
            "openvino.tools.ovc.telemetry_stub"
        )
    return openvino


@cache
def has_bfloat16() -> bool:
    """Whether the processor computes in it. Its list of capabilities would count emulation too."""
    openvino = _openvino()
    return bool(openvino.Core().get_property("CPU", "INFERENCE_PRECISION_HINT") == openvino.Type.bf16)


@dataclass(frozen=True)
class Graph:
    layers: bytes
    weights: bytes
    cosines: dict[str, float]
    """How well it agrees with the tower, in each precision that this processor has."""

    def compile(self, precision: str) -> Infer:
        import torch

        openvino = _openvino()
        core = openvino.Core()
        settings = {
            "INFERENCE_PRECISION_HINT": HINTS[precision],
            "INFERENCE_NUM_THREADS": torch.get_num_threads(),
            "ENABLE_CPU_PINNING": False,  # Every worker would take the first core.
        }
        model = core.compile_model(core.read_model(self.layers, self.weights), "CPU", settings)
        shape = tuple(model.input().shape)

        def infer(pixels: Array) -> Array:
            request = model.create_infer_request()
            # The graph takes whole batches only, so the last is filled up with repeats.
            vectors = [
                request.infer(np.resize(pixels[start : start + shape[0]], shape))[0]
                for start in range(0, len(pixels), shape[0])
            ]
            return np.concatenate(vectors)[: len(pixels)]

        return infer


def load_graph(blueprint: Blueprint, preprocessing: Preprocessing, batch_size: int) -> Graph | None:
    """From the cache, else converted and measured now. None if OpenVINO can't run this network."""
    from weakbench_plugins.features.networks.towers import load_tower

    precisions = ["float32", "bfloat16"] if has_bfloat16() else ["float32"]
    path = weakbench.cache_file("networks", _digest(blueprint, batch_size, precisions), "zip")
    with suppress(OSError):
        os.utime(path)  # Pruning takes the least recently used first.
    with suppress(*DAMAGE), zipfile.ZipFile(path) as stored:
        return Graph(stored.read("layers"), stored.read("weights"), json.loads(stored.read("cosines")))

    tower, samples = load_tower(blueprint), preprocessing.samples()
    exact = with_torch(tower, "cpu", "float32")(samples)
    try:
        graph = Graph(*_convert(tower, (batch_size, *samples.shape[1:])), cosines={})
        for precision in precisions:
            graph.cosines[precision] = mean_cosine(exact, graph.compile(precision)(samples))
    except OSError, MemoryError:
        raise
    except Exception:  # Tracing and conversion fail in many ways, and torch can still run the tower.
        return None
    # A cache that can't be written costs only the next conversion.
    with suppress(OSError), weakbench.atomic_write(path) as file, zipfile.ZipFile(file, "w") as stored:
        stored.writestr("layers", graph.layers)
        stored.writestr("weights", graph.weights)
        stored.writestr("cosines", json.dumps(graph.cosines))
    return graph


def _digest(blueprint: Blueprint, batch_size: int, precisions: list[str]) -> str:
    checkpoint = blueprint.checkpoint
    libraries = ["openvino", "torch", "timm" if checkpoint.is_timm else "transformers"]
    code = [path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))]
    facts = [checkpoint.fingerprint, blueprint.output, blueprint.side, batch_size, precisions, code]
    return xxhash.xxh3_128_hexdigest(repr([*facts, *map(version, libraries)]).encode())


def _convert(tower: Tower, shape: tuple[int, ...]) -> tuple[bytes, bytes]:
    import torch

    openvino = _openvino()
    with warnings.catch_warnings(action="ignore"), torch.no_grad(), TemporaryDirectory() as folder:
        model = openvino.convert_model(torch.export.export(tower, (torch.zeros(shape),)), input=list(shape))
        layers = Path(folder) / "model.xml"
        openvino.save_model(model, layers, compress_to_fp16=False)
        return _keep_stem_precise(layers.read_bytes()), layers.with_suffix(".bin").read_bytes()


def _keep_stem_precise(layers: bytes) -> bytes:
    """Mark all up to the first tenth of the convolutions to stay in float32.

    They take small differences of large values, and cause most of a ResNet's error in bfloat16.
    """
    root = ElementTree.fromstring(layers)
    ordered = root.findall("layers/layer")
    convolutions = [place for place, layer in enumerate(ordered) if layer.get("type") == "Convolution"]
    if count := len(convolutions) // 10:
        for layer in ordered[: convolutions[count]]:
            if (marks := layer.find("rt_info")) is None:
                marks = ElementTree.SubElement(layer, "rt_info")
            ElementTree.SubElement(marks, "attribute", name="precise", version="0")
    return bytes(ElementTree.tostring(root))
