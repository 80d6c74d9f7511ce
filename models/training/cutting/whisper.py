"""Whisper, decoded greedily, with the certainty and the place of each word."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from huggingface_hub.utils.tqdm import enable_progress_bars
from numpy.typing import NDArray
from torch import Tensor

from melserve.models.audio.files import Samples
from melserve.models.errors import TrainingError
from melserve.models.training.cutting.audio import ANALYSIS_RATE
from melserve.models.training.precision import product_type

WINDOW_SECONDS, POSITION_SECONDS = 30, 0.02  # what it hears at once; a column of its attention
TOKENS_A_SECOND, MOST_TOKENS = 14, 440  # beyond these it is repeating itself
# Without these tokens it writes numbers as they were said: "1900" has several readings.
NUMERIC = re.compile(r"[0-9$%£€]")
WIDE_MARKS = tuple("。，、！？；：")  # end a word in scripts that have no spaces


class HeardWord(NamedTuple):
    text: str  # with the space before it and the punctuation after it
    probability: float  # that of its least likely token, punctuation aside
    attention: NDArray[np.float32]  # [positions]


class Whisper:
    def __init__(self, name: str, device: torch.device) -> None:
        from transformers import WhisperForConditionalGeneration, WhisperProcessor
        from transformers.utils.logging import disable_progress_bar

        disable_progress_bar()  # its own would fill a log; that of the download stays
        enable_progress_bars()
        try:
            processor = WhisperProcessor.from_pretrained(name)
            model: Any = WhisperForConditionalGeneration.from_pretrained(
                name, dtype=product_type(device), use_safetensors=True
            )
        except (OSError, ValueError) as error:
            raise TrainingError(
                f"cannot load the transcriber {name}; --transcriber takes the hub name or the "
                f"folder of a Whisper model: {error}"
            ) from error
        self._model, self._config = model.to(device).eval(), model.generation_config
        if not all(getattr(self._config, key, None) for key in ("lang_to_id", "alignment_heads")):
            raise TrainingError(f"the transcriber {name} is not a multilingual Whisper model")
        self._tokenizer, self._extractor = processor.tokenizer, processor.feature_extractor
        self._tokenizer.clean_up_tokenization_spaces = False
        self._end = self._tokenizer.eos_token_id
        self._pieces = self._tokenizer.batch_decode([[token] for token in range(self._end)])
        self._banned = torch.zeros(model.config.vocab_size, dtype=torch.bool, device=device)
        self._banned[self._end + 1 :] = self._banned[self._config.suppress_tokens] = True
        self._banned[[at for at, piece in enumerate(self._pieces) if NUMERIC.search(piece)]] = True
        self.languages = {key.strip("<|>"): token for key, token in self._config.lang_to_id.items()}

    def _encode(self, windows: Sequence[Samples]) -> Tensor:
        model = self._model
        model.set_attn_implementation("sdpa")
        features = self._extractor(list(windows), sampling_rate=ANALYSIS_RATE, return_tensors="pt")
        mels = features.input_features.to(model.device, model.dtype).split(1)
        states = torch.cat([model.model.encoder(mel).last_hidden_state for mel in mels])
        model.set_attn_implementation("eager")  # only this one returns the decoder's attention
        return states

    @torch.inference_mode()
    def language_probabilities(self, windows: Sequence[Samples]) -> dict[str, float]:
        states = self._encode(windows)
        start = torch.full((len(windows), 1), self._config.decoder_start_token_id)
        output = self._model(encoder_outputs=(states,), decoder_input_ids=start.to(states.device))
        shares = output.logits[:, 0, list(self.languages.values())].float().softmax(-1).mean(0)
        return dict(zip(self.languages, shares.tolist(), strict=True))

    def _steps(self, states: Tensor, language: str) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
        """Each row's next token, its probability, and the attention that chose it."""
        if language not in self.languages:
            raise TrainingError(f"the transcriber does not know the language {language}")
        config, past = self._config, None
        prompt = [config.decoder_start_token_id, self.languages[language]]
        prompt += [config.task_to_id["transcribe"], config.no_timestamps_token_id]
        tokens = torch.tensor([prompt] * len(states), device=states.device)
        while True:
            output = self._model(
                encoder_outputs=(states,),
                decoder_input_ids=tokens,
                cache=past,
                use_cache=True,
                output_attentions=True,
            )
            logits = output.logits[:, -1].float().masked_fill(self._banned, -torch.inf)
            if past is None:
                logits[:, config.begin_suppress_tokens] = -torch.inf
            probabilities, tokens = logits.softmax(-1).max(-1, keepdim=True)
            heads = [
                output.cross_attentions[at][:, head, -1] for at, head in config.alignment_heads
            ]
            yield (
                tokens[:, 0].cpu(),
                probabilities[:, 0].cpu(),
                torch.stack(heads).float().mean(0).cpu(),
            )
            past = output.cache

    def _words(
        self, tokens: list[int], probabilities: Tensor, attention: Tensor
    ) -> list[HeardWord]:
        places: list[list[int]] = []
        text = ""  # of the last word
        for place, token in enumerate(tokens):
            piece = self._pieces[token]
            # A character may take two tokens, and an opening quote belongs to what follows.
            is_word = any(map(str.isalpha, text))
            if not places or (is_word and (piece.startswith(" ") or text.endswith(WIDE_MARKS))):
                places.append([])
            places[-1].append(place)
            text = self._tokenizer.decode([tokens[at] for at in places[-1]])
        words = []
        for own in places:
            said = [at for at in own if re.search(r"[\w\ufffd]", self._pieces[tokens[at]])] or own
            text = self._tokenizer.decode([tokens[at] for at in own])
            words.append(
                HeardWord(text, float(probabilities[said].min()), attention[said].mean(0).numpy())
            )
        return words

    @torch.inference_mode()
    def transcribe(self, windows: Sequence[Samples], language: str) -> list[list[HeardWord]]:
        """Each window has up to `WINDOW_SECONDS`. One on which Whisper never ends has no words."""
        limit = min(MOST_TOKENS, 20 + TOKENS_A_SECOND * max(map(len, windows)) // ANALYSIS_RATE)
        steps, ended = [], torch.zeros(len(windows), dtype=torch.bool)
        for step in self._steps(self._encode(windows), language):
            steps.append(step)
            ended |= step[0] == self._end
            if ended.all() or len(steps) == limit:
                break
        tokens, probabilities, attention = (torch.stack(own, 1) for own in zip(*steps, strict=True))
        return [
            self._words(row[: row.index(self._end)], *rest) if self._end in row else []
            for row, *rest in zip(tokens.tolist(), probabilities, attention, strict=True)
        ]
