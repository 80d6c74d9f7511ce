"""Tacotron2's sizes and variants. The defaults are the reference network."""

from typing import Literal

from melserve.models.config import Config
from melserve.models.layers import PostnetConfig


class Tacotron2Config(Config):
    kind: Literal["tacotron2"] = "tacotron2"
    embedding_width: int = 512
    encoder_layers: int = 3
    encoder_width: int = 512  # of the convolutions
    encoder_kernel: int = 5
    encoder_dropout: float = 0.5
    memory_width: int = 512  # both directions of the encoder's LSTM
    prenet_width: int = 256
    prenet_dropout: float = 0.5
    inference_dropout: float = 0.5  # the prenet's, drawn from the request's seed
    attention_lstm_width: int = 1024
    attention_lstm_dropout: float = 0.1
    attention_width: int = 128
    location_filters: int = 32
    location_kernel: int = 31
    decoder_lstm_width: int = 1024
    decoder_lstm_dropout: float = 0.1
    reduction: int = 1  # frames a step
    postnet: PostnetConfig = PostnetConfig()

    # Other toolkits' variants.
    feedback: Literal["step", "last_frame"] = "step"  # what the prenet reads of the last step
    postnet_input: Literal["step", "frame"] = "step"  # a step's frames side by side, or in turn
    attention_norm: Literal["softmax", "sigmoid"] = "softmax"
    attend_first: bool = False  # ahead of the attention LSTM, queried by its previous output
    uniform_first_weights: bool = False
    zoneout: float = 0.0
    has_gate: bool = True
    gates: int = 1  # stop logits a step, of which the largest counts
    min_steps: int = 1  # the first step on which the gate may fire

    @property
    def postnet_context(self) -> int:
        """Steps on each side that a refined frame depends on."""
        frames_are_rows = self.postnet_input == "frame"
        return -(-self.postnet.context // (self.reduction if frames_are_rows else 1))


SMALL = Tacotron2Config(
    embedding_width=256,
    encoder_width=256,
    encoder_dropout=0.1,
    memory_width=256,
    prenet_width=128,
    attention_lstm_width=256,
    attention_lstm_dropout=0.0,
    attention_width=64,
    location_filters=16,
    location_kernel=15,
    decoder_lstm_width=384,
    decoder_lstm_dropout=0.0,
    reduction=3,
    postnet=PostnetConfig(width=256, dropout=0.0),
)
