"""A checkpoint as a torch module from pixels to one vector an image."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
import transformers

from weakbench import InputError
from weakbench_plugins.features.networks.files import Checkpoint

Read = Callable[[Any, Any], Any]
NEVER_READ = ("mask_token", "num_batches_tracked")


@dataclass(frozen=True)
class Blueprint:
    """All that a tower depends on."""

    checkpoint: Checkpoint
    output: str
    """A key of `OUTPUTS`."""
    side: int

    @property
    def blank(self) -> Any:
        return torch.zeros(1, 3, self.side, self.side)


class Tower(torch.nn.Module):
    def __init__(self, network: Any, read: Read) -> None:
        super().__init__()
        self.network, self.read = network, read

    def forward(self, pixels: Any) -> Any:
        return self.read(self.network, pixels).flatten(1)


def load_tower(blueprint: Blueprint) -> Tower:
    """Frozen, in float32, on the CPU, and known to run."""
    checkpoint, blank = blueprint.checkpoint, blueprint.blank
    try:
        with torch.no_grad():
            load = _timm_tower if checkpoint.is_timm else OUTPUTS[blueprint.output]
            tower = load(blueprint).eval().requires_grad_(False)
            _streamline(tower.network)
            repeats = torch.allclose(tower(blank), tower(blank), rtol=1e-4, atol=1e-6, equal_nan=True)
    except InputError, MemoryError:
        raise
    except Exception as error:
        raise InputError(
            f"The model {checkpoint} could not be run on images of {blueprint.side} pixels: {error}"
        ) from error
    if not repeats:
        raise InputError(f"The model {checkpoint} gives another vector each time that it sees an image.")
    return tower


def read_config(checkpoint: Checkpoint) -> Any:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        return transformers.AutoConfig.from_pretrained(checkpoint.folder, trust_remote_code=False)
    except Exception as error:
        raise InputError(f"The model {checkpoint} could not be loaded: {error}") from error


def load_network(checkpoint: Checkpoint, config: Any, loader: str = "AutoModel") -> tuple[Any, list[str]]:
    """The network, and the weights that the checkpoint lacks: transformers fills those with random numbers."""
    try:
        network, found = getattr(transformers, loader).from_pretrained(
            checkpoint.folder,
            config=config,
            dtype=torch.float32,
            use_safetensors=True,
            trust_remote_code=False,
            output_loading_info=True,
        )
    except Exception as error:
        raise InputError(f"The model {checkpoint} could not be loaded: {error}") from error
    return network.eval(), sorted(key for key in found["missing_keys"] if not key.endswith(NEVER_READ))


def refuse_absent(
    checkpoint: Checkpoint, absent: list[str], wanted: str, unused: tuple[str, ...] = ()
) -> None:
    if needed := [key for key in absent if not key.startswith(unused)]:
        raise InputError(f"The model {checkpoint} has no weights for {needed[0]}. Give {wanted}.")


def is_image_text(config: Any) -> bool:
    return hasattr(config, "text_config") and hasattr(config, "vision_config")


def _own_vector(blueprint: Blueprint) -> Tower:
    """The first that the model has of: image embedding, pooled output, class token, its classifier's input."""
    config = read_config(blueprint.checkpoint)
    saved_as = (config.architectures or [""])[0]
    if is_image_text(config):
        return _image_embedding(blueprint, config)
    if saved_as.endswith("VisionModelWithProjection"):
        return _named_output(blueprint, saved_as, "image_embeds", "a whole image encoder")

    network, run, absent = _image_network(blueprint, "AutoModel")
    refuse_absent(blueprint.checkpoint, absent, "a whole image model", unused=("pooler.",))
    output = run(network, blueprint.blank)
    if not absent and output.get("pooler_output") is not None:
        return Tower(network, lambda *inputs: run(*inputs).pooler_output)
    if _has_class_token(network, output):
        return Tower(network, lambda *inputs: run(*inputs).last_hidden_state[:, 0])
    if saved_as.endswith("ForImageClassification"):
        tower = _logits(blueprint)
        if hasattr(tower.network, "classifier"):
            tower.network.classifier = torch.nn.Identity()
            return tower
    raise InputError(
        f"The model {blueprint.checkpoint} has no vector of its own for an image: no trained pooled output, "
        "class token or classifier."
    )


def _image_embedding(blueprint: Blueprint, config: Any) -> Tower:
    config.text_config.num_hidden_layers = 0  # Leaves the text tower's layers on the disk.
    network, absent = load_network(blueprint.checkpoint, config)
    refuse_absent(blueprint.checkpoint, absent, "a whole image-text model", unused=("text_model.",))
    if not hasattr(network, "get_text_features"):
        raise InputError(f"The model {blueprint.checkpoint} doesn't embed images and texts in one space.")
    network.text_model = None
    options = _options(network.get_image_features, config.vision_config, blueprint.side)
    return Tower(
        network, lambda net, pixels: net.get_image_features(pixel_values=pixels, **options).pooler_output
    )


def _class_token(blueprint: Blueprint) -> Tower:
    network, run, absent = _image_network(blueprint, "AutoModel")
    refuse_absent(
        blueprint.checkpoint, absent, "a vision transformer with a class token", unused=("pooler.",)
    )
    if not _has_class_token(network, run(network, blueprint.blank)):
        raise InputError(f"A {network.config.model_type} model has no class token. Use `pretrained` for it.")
    return Tower(network, lambda *inputs: run(*inputs).last_hidden_state[:, 0])


def _pooled(blueprint: Blueprint) -> Tower:
    wanted = "a network with a pooled output, or use `pretrained`"
    return _named_output(blueprint, "AutoModel", "pooler_output", wanted)


def _logits(blueprint: Blueprint) -> Tower:
    return _named_output(blueprint, "AutoModelForImageClassification", "logits", "a trained image classifier")


def _probabilities(blueprint: Blueprint) -> Tower:
    """They sum to one, unless the model says that an image may have several labels."""
    logits = _logits(blueprint)
    config = logits.network.config
    several = config.problem_type == "multi_label_classification" or config.num_labels == 1
    if several and blueprint.output == "probabilities":
        return Tower(logits.network, lambda *inputs: logits.read(*inputs).float().sigmoid())
    return Tower(logits.network, lambda *inputs: logits.read(*inputs).float().softmax(dim=1))


OUTPUTS = {
    "own vector": _own_vector,
    "class token": _class_token,
    "pooled": _pooled,
    "probabilities": _probabilities,
    "softmax": _probabilities,
}


def _named_output(blueprint: Blueprint, loader: str, name: str, wanted: str) -> Tower:
    network, run, absent = _image_network(blueprint, loader)
    refuse_absent(blueprint.checkpoint, absent, wanted)
    if run(network, blueprint.blank).get(name) is None:
        raise InputError(f"The model {blueprint.checkpoint} has no {name}. Give {wanted}.")
    return Tower(network, lambda *inputs: run(*inputs)[name])


def _image_network(blueprint: Blueprint, loader: str) -> tuple[Any, Read, list[str]]:
    """A network for images alone, the way to run it, and the weights that it lacks."""
    config = read_config(blueprint.checkpoint)
    if is_image_text(config) and loader == "AutoModel":
        raise InputError(f"The model {blueprint.checkpoint} takes texts too. Use `pretrained` for it.")
    config.return_dict = True
    if masks := config.model_type == "vit_mae":
        config.mask_ratio = 0.0  # As it was trained, it sees a random quarter of the patches.
    network, absent = load_network(blueprint.checkpoint, config, loader)
    if config.model_type in ("dinov2", "dinov2_with_registers") and loader == "AutoModel":
        # Only the class token is read, so the last perceptron can skip the patches.
        network.encoder.layer[-1].mlp.register_forward_pre_hook(lambda _, tokens: tokens[0][:, :1])
    options = _options(network.forward, config, blueprint.side)

    def run(network: Any, pixels: Any) -> Any:
        if not masks:
            return network(pixel_values=pixels, **options)
        in_order = torch.arange((blueprint.side // config.patch_size) ** 2, device=pixels.device)
        return network(pixel_values=pixels, noise=in_order.expand(pixels.shape[0], -1), **options)

    return network, run, absent


def _options(function: Callable[..., Any], config: Any, side: int) -> dict[str, bool]:
    resizes = "interpolate_pos_encoding" in inspect.signature(function).parameters
    return {"interpolate_pos_encoding": True} if resizes and getattr(config, "image_size", 0) != side else {}


def _has_class_token(network: Any, output: Any) -> bool:
    learnt = any(name.endswith("cls_token") for name, _ in network.named_parameters())
    return learnt and output.last_hidden_state.ndim == 3


def _streamline(network: Any) -> None:
    """Changes that leave the vectors as they are."""
    if isinstance(getattr(network, "config", None), transformers.ResNetConfig):
        for layer in [layer for layer in network.modules() if hasattr(layer, "normalization")]:
            layer.convolution = torch.nn.utils.fuse_conv_bn_eval(layer.convolution, layer.normalization)
            layer.normalization = torch.nn.Identity()
        network.to(memory_format=torch.channels_last)
    for layer in network.modules():
        if isinstance(layer, transformers.EfficientNetModel) and isinstance(layer.pooler, torch.nn.AvgPool2d):
            layer.pooler = torch.nn.AdaptiveAvgPool2d(
                1
            )  # Its window exceeds the map, which OpenVINO mistakes.


def _timm_tower(blueprint: Blueprint) -> Tower:
    import timm

    if blueprint.output == "class token":
        raise InputError(f"The model {blueprint.checkpoint} is timm's. Use `pretrained` for it.")
    # A folder's model.safetensors comes before any pickle there, and timm refuses absent weights.
    network = timm.create_model(f"local-dir:{blueprint.checkpoint.folder}", pretrained=True)
    if blueprint.output != "probabilities":
        return Tower(
            network, lambda net, pixels: net.forward_head(net.forward_features(pixels), pre_logits=True)
        )
    if not network.num_classes:
        raise InputError(f"The model {blueprint.checkpoint} has no classes. Give a trained image classifier.")
    return Tower(network, lambda net, pixels: net(pixels).float().softmax(dim=1))
