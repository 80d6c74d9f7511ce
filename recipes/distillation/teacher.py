"""Batched inference of Kokoro-82M in torch. Padding does not affect a row's output.

The architecture is StyleTTS 2 with an iSTFTNet generator. As in the ONNX export, the excitation has
no noise. Sequences are [batch, time, channels].
Durations count frames at 40 Hz; the generator's input has 80 frames a second.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from melserve.models.fastspeech2.network import frame_tokens
from melserve.models.layers import length_mask, rows_at

SAMPLE_RATE = 24000
GENERATOR_HOP = 300
STYLE_SIZE = 128  # a style vector is the acoustic style followed by the prosodic style
BERT_LAYERS = 12
BERT_HEADS = 12
FFT_SIZE = 20
FFT_HOP = 5
HARMONIC_COUNT = 9
MIN_VOICED_HZ = 10
UPSAMPLING_STRIDES = (10, 6)
DILATIONS = (1, 3, 5)


class Context(NamedTuple):
    """What conditions and masks the layers at one time resolution."""

    style: Tensor  # [batch, STYLE_SIZE]
    mask: Tensor  # [batch, time, 1], in the activations' dtype
    lengths: Tensor  # [batch]


def build_context(style: Tensor, lengths: Tensor, size: int, dtype: torch.dtype) -> Context:
    return Context(style, length_mask(lengths, size).to(dtype), lengths)


class Teacher:
    def __init__(self, weights: Mapping[str, Tensor], device: torch.device) -> None:
        self.weights = {name: tensor.to(device).float() for name, tensor in weights.items()}
        self.device = device
        self._kernels: dict[tuple[str, torch.dtype], Tensor] = {}
        self._lstms = {
            name.removesuffix(".weight_ih_l0"): self._build_lstm(name.removesuffix("weight_ih_l0"))
            for name in weights
            if name.endswith(".weight_ih_l0")
        }

    def get_style(self, speaker: str, token_count: int) -> Tensor:
        """Return the speaker's style for `token_count`, which includes the two boundary tokens."""
        styles = self.weights[f"styles.{speaker}"]
        return styles[min(token_count - 2, len(styles) - 1)]

    def _build_lstm(self, prefix: str) -> nn.LSTM:
        gate_size, input_size = self.weights[f"{prefix}weight_ih_l0"].shape
        lstm = nn.LSTM(input_size, gate_size // 4, batch_first=True, bidirectional=True).to(
            self.device
        )
        lstm.load_state_dict({name: self.weights[prefix + name] for name in lstm.state_dict()})
        return lstm.eval()

    def _run_lstm(self, name: str, sequence: Tensor, host_lengths: Tensor) -> Tensor:
        packed = pack_padded_sequence(sequence, host_lengths, True, enforce_sorted=False)
        output = self._lstms[name](packed)[0]
        return pad_packed_sequence(output, True, total_length=sequence.shape[1])[0]

    def _project(self, name: str, values: Tensor) -> Tensor:
        weight = self.weights[f"{name}.weight"].flatten(1)
        return functional.linear(values, weight, self.weights.get(f"{name}.bias"))

    def _apply_layer_norm(self, name: str, values: Tensor) -> Tensor:
        weight = self.weights[f"{name}.weight"]
        return functional.layer_norm(
            values, weight.shape, weight, self.weights[f"{name}.bias"], 1e-12
        )

    def _convolve(
        self, name: str, sequence: Tensor, is_transposed: bool = False, **options: int
    ) -> Tensor:
        """Run a 1-D convolution as a channels-last 2-D one, which needs no transposed copy."""
        key = (name, sequence.dtype)
        if key not in self._kernels:
            kernel = self.weights[f"{name}.weight"][:, :, None].to(sequence.dtype)
            self._kernels[key] = kernel.contiguous(memory_format=torch.channels_last)
        kernel = self._kernels[key]
        dilation = options.get("dilation", 1)
        convolve = functional.conv_transpose2d if is_transposed else functional.conv2d
        output = convolve(
            sequence[:, None].permute(0, 3, 1, 2),
            kernel,
            self.weights[f"{name}.bias"].to(sequence.dtype),
            stride=(1, options.get("stride", 1)),
            padding=(0, options.get("padding", dilation * (kernel.shape[-1] // 2))),
            dilation=(1, dilation),
        )
        return output.permute(0, 2, 3, 1)[:, 0]

    def _apply_adain(self, name: str, sequence: Tensor, context: Context) -> Tensor:
        """Normalise each channel over the row's frames, then scale and shift it by the style."""
        masked = sequence * context.mask
        counts = context.lengths[:, None, None]
        mean = masked.sum(1, keepdim=True, dtype=torch.float32) / counts
        norm = torch.linalg.vector_norm(masked, dim=1, keepdim=True, dtype=torch.float32)
        variance = (norm.square() / counts - mean.square()).clamp(min=0)
        gain, shift = self._project(f"{name}.fc", context.style)[:, None].chunk(2, -1)
        scale = (1 + gain) * (variance + 1e-5).rsqrt()
        offset = shift - mean * scale
        return torch.addcmul(offset.to(masked.dtype), masked, scale.to(masked.dtype))

    def _run_bert(self, tokens: Tensor, mask: Tensor) -> Tensor:
        hidden = (
            self.weights["bert.embeddings.word_embeddings.weight"][tokens]
            + self.weights["bert.embeddings.position_embeddings.weight"][: tokens.shape[1]]
            + self.weights["bert.embeddings.token_type_embeddings.weight"][0]
        )
        hidden = self._apply_layer_norm("bert.embeddings.LayerNorm", hidden)
        hidden = self._project("bert.encoder.embedding_hidden_mapping_in", hidden)
        layer = "bert.encoder.layer"  # ALBERT shares one layer's weights
        for _ in range(BERT_LAYERS):
            query, key, value = (
                self._project(f"{layer}.attention.{name}", hidden)
                .unflatten(-1, (BERT_HEADS, -1))
                .transpose(1, 2)
                for name in ("query", "key", "value")
            )
            attended = functional.scaled_dot_product_attention(query, key, value, mask.mT[:, None])
            update = self._project(f"{layer}.attention.dense", attended.transpose(1, 2).flatten(2))
            hidden = self._apply_layer_norm(f"{layer}.attention.LayerNorm", hidden + update)
            expanded = functional.gelu(self._project(f"{layer}.ffn", hidden), approximate="tanh")
            update = self._project(f"{layer}.ffn_output", expanded)
            hidden = self._apply_layer_norm(f"{layer}.full_layer_layer_norm", hidden + update)
        return self._project("bert_encoder", hidden)

    def encode(self, tokens: Tensor, host_lengths: Tensor, styles: Tensor) -> tuple[Tensor, Tensor]:
        """Return each token's text and prosody features, concatenated, and its duration."""
        mask = length_mask(host_lengths.to(self.device), tokens.shape[1])
        style = styles[:, None, STYLE_SIZE:]
        repeated_style = style.expand(-1, tokens.shape[1], -1)
        prosody = torch.cat([self._run_bert(tokens, mask), repeated_style], -1)
        for index in (0, 2, 4):
            hidden = self._run_lstm(f"text_encoder.lstms.{index}", prosody, host_lengths)
            gain, shift = self._project(f"text_encoder.lstms.{index + 1}.fc", style).chunk(2, -1)
            hidden = (1 + gain) * functional.layer_norm(hidden, hidden.shape[-1:]) + shift
            prosody = torch.cat([hidden, repeated_style], -1)
        hidden = self._run_lstm("lstm", prosody, host_lengths)
        durations = self._project("duration_proj.linear_layer", hidden).sigmoid().sum(-1)

        text = self.weights["text_encoder.embedding.weight"][tokens]
        for index in range(3):
            name = f"text_encoder.cnn.{index}"
            text = self._convolve(f"{name}.0", text * mask)
            affine = (self.weights[f"{name}.1.gamma"], self.weights[f"{name}.1.beta"])
            text = functional.leaky_relu(functional.layer_norm(text, text.shape[-1:], *affine), 0.2)
        text = self._run_lstm("text_encoder.lstm", text, host_lengths)
        return torch.cat([text, prosody], -1), durations.round().clamp(min=1).long() * mask[..., 0]

    def _run_block(
        self, name: str, sequence: Tensor, context: Context, output_context: Context
    ) -> Tensor:
        """Run a residual block. One that has `pool` weights doubles the frame rate."""
        hidden = functional.leaky_relu(self._apply_adain(f"{name}.norm1", sequence, context), 0.2)
        if (taps := self.weights.get(f"{name}.pool.weight")) is not None:
            # A depthwise transposed convolution with 3 taps and a stride of 2.
            hidden = hidden * context.mask
            following = functional.pad(hidden[:, 1:], (0, 0, 0, 1))
            phases = [hidden * taps[:, 0, 1], hidden * taps[:, 0, 2] + following * taps[:, 0, 0]]
            hidden = torch.stack(phases, 2).flatten(1, 2) + self.weights[f"{name}.pool.bias"]
            sequence = sequence.repeat_interleave(2, 1)
        hidden = self._convolve(f"{name}.conv1", hidden * output_context.mask)
        hidden = self._apply_adain(f"{name}.norm2", hidden, output_context)
        hidden = functional.leaky_relu(hidden, 0.2) * output_context.mask
        if f"{name}.conv1x1.weight" in self.weights:
            sequence = self._project(f"{name}.conv1x1", sequence)
        return (self._convolve(f"{name}.conv2", hidden) + sequence) / math.sqrt(2)

    def _predict_contour(self, name: str, hidden: Tensor, coarse: Context, fine: Context) -> Tensor:
        hidden = self._run_block(f"{name}.0", hidden, coarse, coarse)
        hidden = self._run_block(f"{name}.1", hidden, coarse, fine)
        hidden = self._run_block(f"{name}.2", hidden, fine, fine)
        return self._project(f"{name}_proj", hidden) * fine.mask

    def decode(
        self, encoded: Tensor, durations: Tensor, styles: Tensor, frame_count: int
    ) -> Tensor:
        """Return the generator's input [batch, 2 * frame_count, 513]; the last channel is F0."""
        lengths = durations.sum(1)
        frames = torch.arange(frame_count, device=self.device).expand(len(encoded), -1)
        expanded = rows_at(encoded, frame_tokens(durations, frames))
        text, prosody = expanded.split([512, 512 + STYLE_SIZE], -1)
        coarse = build_context(styles[:, STYLE_SIZE:], lengths, frame_count, torch.float32)
        fine = build_context(coarse.style, 2 * lengths, 2 * frame_count, torch.float32)
        hidden = self._run_lstm("shared", prosody, lengths.cpu())
        hz = self._predict_contour("F0", hidden, coarse, fine)
        energy = self._predict_contour("N", hidden, coarse, fine)

        coarse = coarse._replace(style=styles[:, :STYLE_SIZE])
        fine = fine._replace(style=coarse.style)
        contours = [
            self._convolve("F0_conv", hz, stride=2),
            self._convolve("N_conv", energy, stride=2),
        ]
        hidden = self._run_block("encode", torch.cat([text, *contours], -1), coarse, coarse)
        skipped = [self._project("asr_res.0", text), *contours]
        for index, context in enumerate((coarse, coarse, coarse, fine)):
            hidden = torch.cat([hidden, *skipped], -1)
            hidden = self._run_block(f"decode.{index}", hidden, coarse, context)
        return torch.cat([hidden, hz], -1)

    def _compute_source(self, hz: Tensor) -> Tensor:
        """Return the magnitudes and phases of the excitation's STFT. `hz` is [batch, 1, frames]."""
        harmonics = torch.arange(1, HARMONIC_COUNT + 1, device=self.device)[:, None]
        cycles = (hz * harmonics / SAMPLE_RATE % 1).double().cumsum(-1) * GENERATOR_HOP
        cycles = functional.interpolate(cycles, scale_factor=GENERATOR_HOP, mode="linear")
        is_voiced = (hz > MIN_VOICED_HZ).repeat_interleave(GENERATOR_HOP, -1)
        sines = 0.1 * (2 * math.pi * cycles.frac().float()).sin() * is_voiced
        mixer = "generator.m_source.l_linear"
        source = (sines * self.weights[f"{mixer}.weight"].T).sum(1) + self.weights[f"{mixer}.bias"]
        window = torch.hann_window(FFT_SIZE, device=self.device)
        spectrum = torch.stft(source.tanh(), FFT_SIZE, FFT_HOP, window=window, return_complex=True)
        return torch.cat([spectrum.mT.abs(), spectrum.mT.angle()], -1)

    def _run_snake_block(self, name: str, sequence: Tensor, context: Context) -> Tensor:
        for index, first_dilation in enumerate(DILATIONS):
            hidden = sequence
            for layer, dilation in ((1, first_dilation), (2, 1)):
                alpha = self.weights[f"{name}.alpha{layer}.{index}"].flatten()
                hidden = self._apply_adain(f"{name}.adain{layer}.{index}", hidden, context)
                hidden *= context.mask
                sines = (hidden * alpha.to(hidden.dtype)).sin_()
                hidden.addcmul_(sines, sines * alpha.reciprocal().to(hidden.dtype))
                hidden = self._convolve(f"{name}.convs{layer}.{index}", hidden, dilation=dilation)
            sequence = hidden.add_(sequence)
        return sequence

    def _invert_spectrum(self, output: Tensor, mask: Tensor) -> Tensor:
        log_magnitudes, phases = output.float().masked_fill(mask == 0, -30).chunk(2, -1)
        segments = torch.fft.irfft(torch.polar(log_magnitudes.exp(), phases.sin()))
        # Squared Hann windows at a hop of a quarter sum to 1.5.
        segments = segments * torch.hann_window(FFT_SIZE, device=self.device) / 1.5
        quarters = [
            functional.pad(quarter, (0, 0, index - 2, 1 - index))
            for index, quarter in enumerate(segments.split(FFT_HOP, -1))
        ]
        return torch.stack(quarters).sum(0).flatten(1)

    def generate(
        self,
        features: Tensor,
        lengths: Tensor,
        styles: Tensor,
        dtype: torch.dtype,
    ) -> Tensor:
        """Return [batch, frames * GENERATOR_HOP] samples from the output of `decode`."""
        context = build_context(styles[:, :STYLE_SIZE], lengths, features.shape[1], dtype)
        source = self._compute_source(features[..., -1:].mT * context.mask.mT)
        source_mask = length_mask(lengths * (GENERATOR_HOP // FFT_HOP) + 1, source.shape[1])
        source = (source * source_mask).to(dtype)
        hidden = features[..., :-1].to(dtype)
        for level, stride in enumerate(UPSAMPLING_STRIDES):
            hidden = functional.leaky_relu(hidden, 0.1) * context.mask
            name = f"generator.ups.{level}"
            hidden = self._convolve(name, hidden, True, stride=stride, padding=stride // 2)
            lengths = lengths * stride
            if level == 0:
                excitation = self._convolve("generator.noise_convs.0", source, stride=6, padding=3)
            else:
                excitation = self._convolve("generator.noise_convs.1", source)
                hidden = torch.cat([hidden[:, 1:2], hidden], 1)
                lengths = lengths + 1
            context = build_context(context.style, lengths, hidden.shape[1], dtype)
            hidden = hidden + self._run_snake_block(
                f"generator.noise_res.{level}", excitation, context
            )
            first, second, third = (
                self._run_snake_block(f"generator.resblocks.{3 * level + index}", hidden, context)
                for index in range(3)
            )
            hidden = first.add_(second).add_(third).div_(3)
        hidden = functional.leaky_relu(hidden) * context.mask
        return self._invert_spectrum(self._convolve("generator.conv_post", hidden), context.mask)
