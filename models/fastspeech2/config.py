"""FastSpeech2's sizes and variants. The defaults are ESPnet's LJ Speech recipe."""

from typing import Literal, Self

from pydantic import model_validator

from melserve.models.config import Config
from melserve.models.layers import PostnetConfig

BlockKind = Literal["transformer", "conformer", "convolution"]
# scaled: input + a learnt factor * sinusoids. plain: input * sqrt(width) + sinusoids.
# The relative kinds multiply the input likewise, and enter the attention scores instead.
Positions = Literal["scaled", "plain", "relative", "legacy_relative", "none"]
Level = Literal["token", "frame"]
Padding = Literal["zeros", "reflect"]  # what a convolution sees beyond a row's ends


class StackConfig(Config):
    """The encoder or the decoder."""

    blocks: tuple[BlockKind, ...] = ("transformer",) * 4
    hidden: int = 1536
    heads: int = 2
    feed_forward_kernels: tuple[int, int] = (3, 3)
    depthwise_kernel: int = 7
    positions: Positions = "scaled"
    dropout: float = 0.2
    pre_norm: bool = True  # layer norm ahead of each attention block's layers, or after each sum
    closing_norm: bool = True

    @property
    def context(self) -> int | None:
        """Positions on each side that an output depends on; None where that is all of them."""
        if self.positions != "none" or set(self.blocks) != {"convolution"}:
            return None
        return len(self.blocks) * (self.depthwise_kernel // 2)


class PredictorConfig(Config):
    layers: int = 2
    width: int = 256
    kernel: int = 3
    dropout: float = 0.5


class Scale(Config):
    """How a pitch or an energy was normalised: (value, or its log, - mean) / std."""

    mean: float
    std: float
    log: bool = False


class VarianceConfig(Config):
    predictor: PredictorConfig = PredictorConfig()
    embedding_kernel: int = 1
    scale: Scale | None = None  # without it, the network cannot apply a factor
    buckets: int | None = None  # embed by looking the value up, not by a convolution
    level: Level = "token"  # frame: predicted and added after the length regulator

    @property
    def takes_factor(self) -> bool:
        return self.scale is not None and self.level == "token"


class FastSpeech2Config(Config):
    kind: Literal["fastspeech2"] = "fastspeech2"
    width: int = 384
    encoder: StackConfig = StackConfig()
    decoder: StackConfig = StackConfig()
    norm_eps: float = 1e-12
    duration: PredictorConfig = PredictorConfig(dropout=0.1)
    pitch: VarianceConfig = VarianceConfig(predictor=PredictorConfig(layers=5, kernel=5))
    energy: VarianceConfig = VarianceConfig()
    frame_places: bool = False  # tell each frame its place in its token, and the token's length
    postnet: PostnetConfig | None = PostnetConfig(width=256)
    energy_reads_pitch: bool = False  # energy is predicted once the pitch's embedding is added
    padding: Padding = "zeros"  # except in depthwise convolutions and a batch-norm postnet
    postnet_norm: Literal["batch", "layer"] = "batch"
    duration_rounding: Literal["nearest", "down"] = "nearest"
    projects_encoded: bool = False  # a linear layer lies between the encoder and the speaker
    frames_per_step: Literal[1, 2, 3, 4] = 1  # mel frames that one decoder position reads and emits

    @model_validator(mode="after")
    def _check_frames_per_step(self) -> Self:
        if self.frames_per_step > 1 and self.has_frame_variances:
            raise ValueError(
                f"frames_per_step ({self.frames_per_step}) must be 1 if pitch.level or "
                "energy.level is 'frame'"
            )
        return self

    @property
    def has_frame_variances(self) -> bool:
        return "frame" in (self.pitch.level, self.energy.level)

    @property
    def context(self) -> int | None:
        """Frames on each side that a mel frame depends on. Where bounded, decoding can stream."""
        if self.decoder.context is None or self.has_frame_variances:
            return None
        decoder_context = (self.decoder.context + 1) * self.frames_per_step - 1
        return decoder_context + (self.postnet.context if self.postnet else 0)


_SMALL_PREDICTOR = PredictorConfig(width=96, dropout=0.1)
SMALL = FastSpeech2Config(
    width=192,
    encoder=StackConfig(
        blocks=("convolution",) * 4 + ("transformer", "convolution"),
        hidden=576,
        feed_forward_kernels=(1, 1),
        positions="none",
        dropout=0.1,
    ),
    decoder=StackConfig(
        blocks=("convolution",) * 6, hidden=576, depthwise_kernel=7, positions="none", dropout=0.0
    ),
    norm_eps=1e-5,
    duration=_SMALL_PREDICTOR,
    pitch=VarianceConfig(predictor=_SMALL_PREDICTOR, embedding_kernel=3),
    energy=VarianceConfig(predictor=_SMALL_PREDICTOR),
    frame_places=True,
    postnet=None,
)
