"""Tacotron2's location-sensitive attention in two kernels: the scores, and then the context."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from melserve.models.tacotron2.network import Attention, Memory
from melserve.service.engine.backends.cuda.kernels.linear import compute_tanh

MIN_DOT_SIZE = 16
SCORED_TOKEN_BLOCK = 16
READ_TOKEN_BLOCK = 128
READ_CHANNEL_BLOCK = 32


@triton.jit(do_not_specialize=["token_count"])  # type: ignore[untyped-decorator]
def _score_kernel(
    last_weights: tl.tensor,  # [batch, token_count], like `weight_sum`, `blocked` and `scores`
    weight_sum: tl.tensor,
    blocked: tl.tensor,
    keys: tl.tensor,  # [batch, token_count, width]
    queries: tl.tensor,  # [batch, width]
    location_weight: tl.tensor,  # [2 * kernel_size, width]
    score_weight: tl.tensor,
    score_bias: tl.tensor,
    scores: tl.tensor,
    token_count: tl.tensor,
    width: tl.constexpr,
    kernel_size: tl.constexpr,
    is_sigmoid_norm: tl.constexpr,
    token_block: tl.constexpr,
    tap_block: tl.constexpr,
    width_block: tl.constexpr,
) -> None:
    row = tl.program_id(1)
    tokens = tl.program_id(0) * token_block + tl.arange(0, token_block)
    taps = tl.arange(0, tap_block)
    channels = tl.arange(0, width_block)[None, :]
    is_token = tokens < token_count
    is_channel = channels < width
    indices = row * token_count + tokens

    sources = tokens[:, None] + taps[None, :] % kernel_size - kernel_size // 2
    is_source = (sources >= 0) & (sources < token_count) & (taps[None, :] < 2 * kernel_size)
    is_last = taps[None, :] < kernel_size
    history = tl.load(last_weights + row * token_count + sources, is_source & is_last, 0.0)
    history += tl.load(weight_sum + row * token_count + sources, is_source & ~is_last, 0.0)
    is_tap = taps[:, None] < 2 * kernel_size
    location = tl.load(location_weight + taps[:, None] * width + channels, is_tap & is_channel, 0.0)
    features = tl.load(
        keys + indices[:, None] * width + channels, is_token[:, None] & is_channel, 0.0
    )
    features += tl.load(queries + row * width + channels, is_channel, 0.0)
    features = tl.dot(history.to(tl.float16), location, features)

    products = compute_tanh(features) * tl.load(score_weight + channels, is_channel, 0.0)
    totals = tl.sum(products, 1) + tl.load(score_bias)
    if is_sigmoid_norm:
        totals = tl.minimum(totals, 0.0) - tl.log(1 + tl.exp(-tl.abs(totals)))
    is_blocked = tl.load(blocked + indices, is_token, 1) != 0
    tl.store(scores + indices, tl.where(is_blocked, -float("inf"), totals), is_token)


@triton.jit(do_not_specialize=["token_count"])  # type: ignore[untyped-decorator]
def _read_kernel(
    scores: tl.tensor,  # [batch, token_count], like `weights`
    values: tl.tensor,  # [batch, token_count, width]
    weights: tl.tensor,
    contexts: tl.tensor,  # [batch, width]
    token_count: tl.tensor,
    width: tl.constexpr,
    token_block: tl.constexpr,
    channel_block: tl.constexpr,
) -> None:
    row = tl.program_id(1)
    channels = tl.program_id(0) * channel_block + tl.arange(0, channel_block)
    is_channel = channels < width
    row_end = (row + 1) * token_count

    # A running softmax. Its maximum starts finite, since a whole block may be blocked.
    maximum = tl.full((), -1e30, tl.float32)
    denominator = tl.zeros((), tl.float32)
    context = tl.zeros((channel_block,), tl.float32)
    for start in range(row * token_count, row_end, token_block):
        indices = start + tl.arange(0, token_block)
        is_token = indices < row_end
        block_scores = tl.load(scores + indices, is_token, -float("inf"))
        block_values = tl.load(
            values + indices[:, None] * width + channels[None, :],
            is_token[:, None] & is_channel[None, :],
            0.0,
        )
        new_maximum = tl.maximum(maximum, tl.max(block_scores))
        powers = tl.exp(block_scores - new_maximum)
        decay = tl.exp(maximum - new_maximum)
        denominator = denominator * decay + tl.sum(powers)
        context = context * decay + tl.sum(powers[:, None] * block_values, 0)
        maximum = new_maximum
    tl.store(contexts + row * width + channels, context / denominator, is_channel)

    if tl.program_id(0) == 0:
        for start in range(row * token_count, row_end, token_block):
            indices = start + tl.arange(0, token_block)
            block_scores = tl.load(scores + indices, indices < row_end, 0.0)
            tl.store(
                weights + indices, tl.exp(block_scores - maximum) / denominator, indices < row_end
            )


def compute_scores(
    attention: Attention,
    location_weight: Tensor,
    query: Tensor,
    history: tuple[Tensor, Tensor],
    keys: Tensor,
    blocked: Tensor,
) -> Tensor:
    """Return the scores [batch, tokens] for a projected `query`, and -inf where `blocked`."""
    batch_size, token_count, width = keys.shape
    scores = keys.new_empty(batch_size, token_count)
    _score_kernel[triton.cdiv(token_count, SCORED_TOKEN_BLOCK), batch_size](
        *(tensor.contiguous() for tensor in (*history, blocked.view(torch.uint8), keys, query)),
        *(location_weight, attention.score.weight, attention.score.bias, scores, token_count),
        width=width,
        kernel_size=len(location_weight) // 2,
        is_sigmoid_norm=attention.sigmoid_norm,
        token_block=SCORED_TOKEN_BLOCK,
        tap_block=max(MIN_DOT_SIZE, triton.next_power_of_2(len(location_weight))),
        width_block=max(MIN_DOT_SIZE, triton.next_power_of_2(width)),
    )
    return scores


def read_context(scores: Tensor, memory: Memory) -> tuple[Tensor, Tensor]:
    """Return the softmax of `scores`, and the mean of the memory's values under those weights."""
    batch_size, token_count, width = memory.values.shape
    weights = torch.empty_like(scores)
    contexts = scores.new_empty(batch_size, width)
    _read_kernel[triton.cdiv(width, READ_CHANNEL_BLOCK), batch_size](
        *(scores, memory.values.contiguous(), weights, contexts, token_count),
        width=width,
        token_block=READ_TOKEN_BLOCK,
        channel_block=READ_CHANNEL_BLOCK,
    )
    return weights, contexts
