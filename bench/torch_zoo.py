"""The models of the GPU comparison, as PyTorch modules with random weights."""

import io
from typing import Any

import numpy as np
import torch
import torchvision
from torch import nn
from torch.nn import functional

WORDS, TOKENS, WIDTH, HEADS, LAYERS = 30522, 128, 384, 12, 6


class Layer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.query, self.key, self.value, self.mix = (nn.Linear(WIDTH, WIDTH) for _ in range(4))
        self.up, self.down = nn.Linear(WIDTH, 4 * WIDTH), nn.Linear(4 * WIDTH, WIDTH)
        self.first_norm, self.second_norm = nn.LayerNorm(WIDTH), nn.LayerNorm(WIDTH)

    def forward(self, x: Any, mask: Any) -> Any:
        query, key, value = (
            project(x).view(-1, TOKENS, HEADS, WIDTH // HEADS).transpose(1, 2)
            for project in (self.query, self.key, self.value)
        )
        attended = functional.scaled_dot_product_attention(query, key, value, mask)
        x = self.first_norm(x + self.mix(attended.transpose(1, 2).reshape(-1, TOKENS, WIDTH)))
        return self.second_norm(x + self.down(functional.gelu(self.up(x))))


class Encoder(nn.Module):
    """Of MiniLM-L6's sizes. It gives one vector a sentence, and token 0 is padding."""

    def __init__(self) -> None:
        super().__init__()
        self.words, self.norm = nn.Embedding(WORDS, WIDTH), nn.LayerNorm(WIDTH)
        self.positions = nn.Parameter(torch.randn(TOKENS, WIDTH))
        self.layers = nn.ModuleList(Layer() for _ in range(LAYERS))

    def forward(self, ids: Any) -> Any:
        x = self.norm(self.words(ids) + self.positions)
        mask = (ids == 0)[:, None, None].to(x.dtype) * -1e4
        for layer in self.layers:
            x = layer(x, mask)
        return x.mean(dim=1)


MODELS = {
    "ResNet-50": torchvision.models.resnet50,
    "MobileNetV2": torchvision.models.mobilenet_v2,
    "Transformer": Encoder,
}


def sample(name: str, batch: int) -> np.ndarray:
    rng = np.random.default_rng(0)
    if name == "Transformer":
        return rng.integers(0, WORDS, (batch, TOKENS))
    return rng.standard_normal((batch, 3, 224, 224), "float32")


def build(name: str) -> Any:
    """Batch norms get the statistics of one sample, so that values keep a usual size."""
    torch.manual_seed(0)
    module = MODELS[name]()
    for part in module.modules():
        if isinstance(part, nn.BatchNorm2d):
            part.momentum = 1
    with torch.no_grad():
        module(torch.from_numpy(sample(name, 2)))
    return module.eval()


def exported(module: Any, x: np.ndarray) -> bytes:
    file = io.BytesIO()
    torch.onnx.export(
        module,
        (torch.from_numpy(x[:1]),),
        file,  # type: ignore[arg-type]
        input_names=["x"],
        dynamic_axes={"x": {0: "batch"}},
        opset_version=17,
        dynamo=False,
    )
    return file.getvalue()
