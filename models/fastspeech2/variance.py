"""The predictors of duration, pitch and energy."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from melserve.models.fastspeech2.config import Padding, PredictorConfig, VarianceConfig
from melserve.models.fastspeech2.convolution import convolve
from melserve.models.layers import Dropout, TimeConv


class Predictor(nn.Module):
    """[batch, tokens, width] to a value a token, zero on padding."""

    def __init__(
        self, width: int, config: PredictorConfig, norm_eps: float, padding: Padding
    ) -> None:
        super().__init__()
        widths = [width, *[config.width] * config.layers]
        self.convs = nn.ModuleList(TimeConv(*pair, config.kernel) for pair in pairwise(widths))
        self.norms = nn.ModuleList(nn.LayerNorm(config.width, norm_eps) for _ in self.convs)
        self.dropout, self.padding = Dropout(config.dropout), padding
        self.output = nn.Linear(config.width, 1)

    def forward(self, sequence: Tensor, mask: Tensor) -> Tensor:
        for conv, norm in zip(self.convs, self.norms, strict=True):
            sequence = self.dropout(norm(convolve(conv, sequence, mask, self.padding).relu()))
        values: Tensor = self.output(sequence).float() * mask
        return values[..., 0]


class BucketEmbedding(nn.Module):
    """[batch, time, 1] to [batch, time, width]. A value on an edge goes to the lower bucket."""

    edges: Tensor

    def __init__(self, buckets: int, width: int) -> None:
        super().__init__()
        self.register_buffer("edges", torch.linspace(-4, 4, buckets - 1))
        self.table = nn.Embedding(buckets, width)

    def forward(self, values: Tensor) -> Tensor:
        embedded: Tensor = self.table(torch.bucketize(values[..., 0], self.edges))
        return embedded


class Variance(nn.Module):
    """Pitch or energy: its predictor, and the embedding that hands it to the decoder."""

    moments: Tensor

    def __init__(
        self, width: int, config: VarianceConfig, norm_eps: float, padding: Padding
    ) -> None:
        super().__init__()
        self.predictor = Predictor(width, config.predictor, norm_eps, padding)
        self.embedding = (
            BucketEmbedding(config.buckets, width)
            if config.buckets
            else TimeConv(1, width, config.embedding_kernel)
        )
        self.scale, self.level, self.padding = config.scale, config.level, padding
        # As a buffer, they are no part of a graph, which can then serve a fine-tuned voice too.
        moments = (config.scale.mean, config.scale.std) if config.scale else (0.0, 1.0)
        self.register_buffer("moments", torch.tensor(moments), persistent=False)

    def scaled(self, values: Tensor, factors: Tensor) -> Tensor:
        """Normalised [batch, tokens], with each row's physical value multiplied by its factor."""
        if self.scale is None:
            return values
        mean, std = self.moments.unbind()
        if self.scale.log:
            return values + factors.log()[:, None] / std
        return values + (factors[:, None] - 1) * (values + mean / std)

    def embed(self, values: Tensor, mask: Tensor) -> Tensor:
        return convolve(self.embedding, values[..., None], mask, self.padding)
