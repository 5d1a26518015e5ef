"""The twins of the layers and models for time series."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class Conv1d(nn.Conv1d):
    def __init__(self, channels: int, causal: bool = False, **fields: Any) -> None:
        ends = fields.pop("padding") if isinstance(fields.get("padding"), list) else [0, 0]
        super().__init__(channels, **fields)
        self.ends = [self.dilation[0] * (self.kernel_size[0] - 1), 0] if causal else ends

    def forward(self, x: Tensor) -> Tensor:
        mode = self.padding_mode.replace("zeros", "constant")
        return super().forward(F.pad(x, self.ends, mode))


def recurrent(base: Any, width: int, return_sequences: bool = True, **fields: Any) -> nn.Module:
    class Recurrent(base):
        def forward(self, x: Tensor) -> Tensor:
            y, state = super().forward(x)
            last = (state[0] if base is nn.LSTM else state)[-1 - self.bidirectional :]
            return y if return_sequences else torch.cat(list(last), 1)

    return Recurrent(width, **{"batch_first": True} | fields)


class Forecaster(nn.Module):
    """`parts` and `locations` come from the loss in kiln."""

    def __init__(
        self,
        horizon: int,
        num_targets: int,
        window_norm: str = "standardize",
        parts: int = 1,
        locations: int = 1,
    ) -> None:
        super().__init__()
        self.horizon, self.targets, self.norm = horizon, num_targets, window_norm
        self.parts, self.locations = parts, locations

    def forecast(self, x: Tensor) -> Tensor:
        """-> [batch, horizon, (sites,) parts, targets]"""
        raise NotImplementedError

    def forward(self, x: Tensor) -> Tensor:
        mean = x.mean(1, keepdim=True)
        center = {"none": 0 * mean, "last": x[:, -1:]}.get(self.norm, mean)
        is_constant = (x == x[:, -1:]).all(1, keepdim=True)
        spread = (x.var(1, keepdim=True, correction=0) + 1e-12).where(~is_constant, 1e-5).sqrt()
        if self.norm != "standardize":
            spread = torch.ones_like(mean)
        parts = list(self.forecast((x - center) / spread).unbind(-2))
        center, spread = center[..., : self.targets], spread[..., : self.targets]
        for i in range(self.locations):
            parts[i] = parts[i] * spread + center
        if self.parts > self.locations:
            parts[self.locations] = parts[self.locations] + spread.log()
        return torch.cat(parts, -1)


class ByColumns(Forecaster):
    def __init__(self, x: Tensor, **fields: Any) -> None:
        super().__init__(**fields)
        others = x.shape[-1] - self.targets
        self.covariates = nn.Linear(others, self.targets, bias=False) if others else None
        if self.covariates:
            nn.init.zeros_(self.covariates.weight)

    def each(self, columns: Tensor) -> Tensor:
        """[batch, columns, time] -> [batch, columns, parts * horizon]"""
        raise NotImplementedError

    def forecast(self, x: Tensor) -> Tensor:
        y = self.each(x.flatten(2).transpose(1, 2)).unflatten(2, (self.parts, -1))
        y = y.transpose(1, 3).unflatten(3, x.shape[2:]).movedim(2, -2)
        own, others = y[..., : self.targets], y[..., self.targets :]
        return own + self.covariates(others) if self.covariates else own


class LinearForEach(nn.Module):
    def __init__(self, columns: int, time: int, size: int) -> None:
        super().__init__()
        layers = [nn.Linear(time, size) for _ in range(columns)]
        self.weight = nn.Parameter(torch.stack([layer.weight for layer in layers]))
        self.bias = nn.Parameter(torch.stack([layer.bias for layer in layers]))

    def forward(self, x: Tensor) -> Tensor:
        return torch.einsum("bct,cst->bcs", x, self.weight) + self.bias


class LinearForecaster(ByColumns):
    def __init__(
        self, x: Tensor, moving_average: int = 25, individual: bool = False, **fields: Any
    ) -> None:
        super().__init__(x, **fields)
        self.steps, sizes = moving_average, (x.shape[1], self.parts * self.horizon)
        for name in ["trend", "seasonal"][: 1 + (moving_average > 1)]:
            layer = LinearForEach(x[0, 0].numel(), *sizes) if individual else nn.Linear(*sizes)
            self.add_module(name, layer)

    def each(self, columns: Tensor) -> Tensor:
        padded = F.pad(columns, [(self.steps - 1) // 2, self.steps // 2], "replicate")
        trend = F.avg_pool1d(padded, self.steps, 1)
        y = self.get_submodule("trend")(trend)
        return y + self.get_submodule("seasonal")(columns - trend) if self.steps > 1 else y


class PatchTransformer(ByColumns):
    def __init__(
        self,
        x: Tensor,
        num_layers: int,
        num_heads: int,
        hidden_dim: int,
        patch_length: int = 16,
        stride: int = 0,
        **fields: Any,
    ) -> None:
        from torchvision.models.vision_transformer import Encoder

        super().__init__(x, **fields)
        self.stride = stride or (patch_length + 1) // 2
        patches = (x.shape[1] - patch_length) // self.stride + 2
        self.conv_proj = nn.Conv1d(1, hidden_dim, patch_length, self.stride)
        self.encoder = Encoder(patches, num_layers, num_heads, hidden_dim, 4 * hidden_dim, 0, 0)
        self.head = nn.Linear(patches * hidden_dim, self.parts * self.horizon)

    def each(self, columns: Tensor) -> Tensor:
        padded = F.pad(columns, [0, self.stride], "replicate").flatten(0, 1)[:, None]
        tokens = self.encoder(self.conv_proj(padded).transpose(1, 2))
        return self.head(tokens.flatten(1)).unflatten(0, columns.shape[:2])


class SiteTimeAttention(nn.Module):
    def __init__(self, width: int, num_heads: int, mlp_dim: int = 0) -> None:
        from torchvision.models.vision_transformer import EncoderBlock

        super().__init__()
        sizes = num_heads, width, mlp_dim or 4 * width, 0, 0
        self.sites, self.time = EncoderBlock(*sizes), EncoderBlock(*sizes)

    def forward(self, x: Tensor) -> Tensor:
        x = torch.stack([self.sites(moment) for moment in x.unbind(1)], 1)
        return torch.stack([self.time(site) for site in x.unbind(2)], 2)


class SpatiotemporalTransformer(Forecaster):
    def __init__(
        self, x: Tensor, num_layers: int, num_heads: int, hidden_dim: int, **fields: Any
    ) -> None:
        super().__init__(**fields)
        _, time, sites, columns = x.shape
        self.time_embedding = nn.Parameter(0.5 * torch.randn(time, 1, hidden_dim))
        self.site_embedding = nn.Parameter(0.5 * torch.randn(sites, hidden_dim))
        self.proj = nn.Linear(columns, hidden_dim)
        blocks = [SiteTimeAttention(hidden_dim, num_heads) for _ in range(num_layers)]
        self.layers, self.ln = nn.Sequential(*blocks), nn.LayerNorm(hidden_dim, 1e-6)
        self.head = nn.Linear(time * hidden_dim, self.horizon * self.parts * self.targets)

    def forecast(self, x: Tensor) -> Tensor:
        x = self.ln(self.layers(self.proj(x) + self.time_embedding + self.site_embedding))
        y = self.head(x.transpose(1, 2).flatten(2))
        return y.unflatten(2, (self.horizon, self.parts, -1)).transpose(1, 2)


# Each takes a sample input, and the fields.
LAYERS: dict[str, Any] = {
    "conv1d": lambda x, **fields: Conv1d(x.shape[1], **fields),
    "lstm": lambda x, **fields: recurrent(nn.LSTM, x.shape[-1], **fields),
    "gru": lambda x, **fields: recurrent(nn.GRU, x.shape[-1], **fields),
    "site_time_attention": lambda x, **fields: SiteTimeAttention(x.shape[-1], **fields),
    "linear_forecaster": LinearForecaster,
    "patch_transformer": PatchTransformer,
    "spatiotemporal_transformer": SpatiotemporalTransformer,
}
