"""Builds the PyTorch twin of a kiln model config: same layers, same parameter names."""

from collections import OrderedDict
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

import twin_series


class Residual(nn.Module):
    def __init__(self, body: nn.Sequential, shortcut: nn.Sequential) -> None:
        super().__init__()
        for name, layer in body.named_children():
            self.add_module(name, layer)
        self.body = list(body)
        self.shortcut = shortcut

    def forward(self, x: Tensor) -> Tensor:
        y = x
        for layer in self.body:
            y = layer(y)
        return y + self.shortcut(x)


class SelfAttention(nn.Module):
    def __init__(self, width: int, num_heads: int, causal: bool = False) -> None:
        super().__init__()
        self.heads, self.causal = num_heads, causal
        self.qkv, self.proj = nn.Linear(width, 3 * width), nn.Linear(width, width)

    def forward(self, x: Tensor) -> Tensor:
        q, k, v = self.qkv(x).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        y = F.scaled_dot_product_attention(q, k, v, is_causal=self.causal)
        return self.proj(y.transpose(1, 2).flatten(2))


class PositionEmbedding(nn.Module):
    def __init__(self, width: int, max_length: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(0.02 * torch.randn(max_length, width))

    def forward(self, x: Tensor) -> Tensor:
        return x + self.weight[: x.shape[1]]


class GlobalAvgPool(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x.mean((2, 3))


PLAIN = {
    "identity": nn.Identity,
    "relu": nn.ReLU,
    "leaky_relu": nn.LeakyReLU,
    "gelu": nn.GELU,
    "silu": nn.SiLU,
    "tanh": nn.Tanh,
    "sigmoid": nn.Sigmoid,
    "softmax": nn.Softmax,
    "log_softmax": nn.LogSoftmax,
    "dropout": nn.Dropout,
    "flatten": nn.Flatten,
    "unflatten": nn.Unflatten,
    "max_pool2d": nn.MaxPool2d,
    "avg_pool2d": nn.AvgPool2d,
    "global_avg_pool": GlobalAvgPool,
    "upsample": nn.Upsample,
    "embedding": nn.Embedding,
    "pixel_shuffle": nn.PixelShuffle,
    "pixel_unshuffle": nn.PixelUnshuffle,
}
SIZED_BY_CHANNELS = {"conv2d": nn.Conv2d, "conv_transpose2d": nn.ConvTranspose2d}
SIZED_BY_WIDTH = {
    "linear": nn.Linear,
    "self_attention": SelfAttention,
    "position_embedding": PositionEmbedding,
}


def parts(spec: Any) -> tuple[str, dict[str, Any]]:
    """The name and fields of a component, written `name` or `{name: fields}`."""
    name, fields = (spec, {}) if isinstance(spec, str) else next(iter(spec.items()))
    return name, dict(fields)


def sequence(specs: list[Any] | dict[str, Any], x: Tensor) -> nn.Sequential:
    layers = OrderedDict()
    for name, spec in specs.items() if isinstance(specs, dict) else enumerate(specs):
        layer = layers[str(name)] = build(spec, x)
        x = layer.eval()(x)
    return nn.Sequential(layers)


def resnet(depth: int, **fields: Any) -> nn.Module:
    import torchvision  # seconds that most comparisons need not spend

    return torchvision.models.get_model(f"resnet{depth}", **fields)


def from_torchvision(name: str, x: Tensor, fields: dict[str, Any]) -> nn.Module:
    import torchvision

    if name == "stochastic_depth":
        return torchvision.ops.StochasticDepth(**{"mode": "row"} | fields)
    if name == "vit":
        fields.setdefault("mlp_dim", 4 * fields["hidden_dim"])
        return torchvision.models.VisionTransformer(x.shape[-1], **fields)
    suffix = "_bn" if fields.pop("batch_norm", False) else ""
    return torchvision.models.get_model(f"vgg{fields.pop('depth')}{suffix}", **fields)


def spectral_norm(x: Tensor, module: Any, **fields: Any) -> nn.Module:
    whole = build(module, x)
    for layer in whole.modules():
        if isinstance(layer, nn.Linear | nn.Conv1d | nn.Conv2d | nn.ConvTranspose2d):
            nn.utils.spectral_norm(layer, **fields)
    return whole


@torch.no_grad()
def build(spec: Any, x: Tensor) -> nn.Module:
    """`x` is a sample input, which fixes the input sizes."""
    name, fields = parts(spec)
    if name in PLAIN:
        if isinstance(fields.get("scale_factor"), list):
            fields["scale_factor"] = tuple(fields["scale_factor"])
        return PLAIN[name](**fields)
    if name in SIZED_BY_CHANNELS:
        return SIZED_BY_CHANNELS[name](x.shape[1], **fields)
    if name in SIZED_BY_WIDTH:
        return SIZED_BY_WIDTH[name](x.shape[-1], **fields)
    if name in twin_series.LAYERS:
        return twin_series.LAYERS[name](x, **fields)
    match name:
        case "batch_norm":
            return (nn.BatchNorm2d if x.dim() == 4 else nn.BatchNorm1d)(x.shape[1], **fields)
        case "group_norm":
            return nn.GroupNorm(num_channels=x.shape[1], **fields)
        case "layer_norm":
            return nn.LayerNorm(**{"normalized_shape": x.shape[-1]} | fields)
        case "rms_norm":
            return nn.RMSNorm(x.shape[-1], **{"eps": 2**-23} | fields)
        case "instance_norm":
            return (nn.InstanceNorm2d if x.dim() == 4 else nn.InstanceNorm1d)(x.shape[1], **fields)
        case "spectral_norm":
            return spectral_norm(x, **fields)
        case "stochastic_depth" | "vgg" | "vit":
            return from_torchvision(name, x, fields)
        case "sequential":
            return sequence(fields["layers"], x)
        case "repeat":
            return sequence([{"sequential": {"layers": fields["layers"]}}] * fields["times"], x)
        case "residual":
            return Residual(sequence(fields["layers"], x), sequence(fields.get("shortcut", []), x))
        case "resnet":
            return resnet(**fields)
    raise ValueError(f"the twin has no layer named {name}")


def loss(task: str, output: Tensor, target: Tensor) -> Tensor:
    """The task's usual loss."""
    if task in ("autoencoder", "regression"):
        return F.mse_loss(output, target)
    if task == "language_model":
        return F.cross_entropy(output.flatten(0, 1), target.flatten())
    return F.cross_entropy(output, target)
