"""Trains the letter-to-sound network on the pronouncing dictionary.

    python -m recipes.letter_to_sound [--epochs N] [--output FILE]

The dictionary comes with each letter aligned to its sounds, so the network only has to label
letters. One word in twenty is held out, for `benchmarks.front_end` to score.
"""

import argparse
import json
import random
import time
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from string import ascii_lowercase

import torch
from safetensors.torch import save_file
from torch import Tensor, nn

from melserve.models.text.en.arpabet import FROM_IPA
from melserve.models.text.en.dictionary import query
from melserve.models.text.en.letter_to_sound import WEIGHTS

EPOCHS, BATCH, LEARNING_RATE, WEIGHT_DECAY, DROPOUT = 30, 256, 5e-3, 0.1, 0.2
LETTER_SIZE, ENCODER_SIZE, LABEL_SIZE, DECODER_SIZE = 64, 160, 32, 192
MIN_LABEL_COUNT = 5  # rarer labels come from abbreviations and faulty alignments

Labelled = dict[str, list[str]]  # a word, and the phones of each of its letters: none, or several


def labelled_words() -> tuple[Labelled, Labelled]:
    """Those to train on, and those that are held out."""
    training: Labelled = {}
    held_out: Labelled = {}
    for word, alignment in query("SELECT word, alignment FROM g2p_alignments"):
        if word.isascii() and word.isalpha():
            is_held_out = zlib.crc32(word.encode()) % 20 == 0
            (held_out if is_held_out else training)[word] = _labels(alignment)
    return training, held_out


def _labels(alignment: str) -> list[str]:
    """From links such as `n|g}ŋ` and `x}k|s`. The first letter of a link takes its sounds."""
    labels = []
    for link in alignment.split():
        letters, sounds = (side.split("|") for side in link.split("}"))
        labels.append(" ".join(FROM_IPA[sound] for sound in sounds if sound != "_"))
        labels += [""] * (len(letters) - 1)
    return labels


class Network(nn.Module):
    def __init__(self, labels: int) -> None:
        super().__init__()
        self.letters = nn.Embedding(len(ascii_lowercase), LETTER_SIZE)
        self.encoder = nn.LSTM(LETTER_SIZE, ENCODER_SIZE, 2, bidirectional=True, dropout=DROPOUT)
        self.labels = nn.Embedding(labels, LABEL_SIZE)
        self.decoder = nn.LSTM(2 * ENCODER_SIZE + LABEL_SIZE, DECODER_SIZE)
        self.output = nn.Linear(DECODER_SIZE, labels)
        self.dropout = nn.Dropout(DROPOUT)

    def forward(self, letters: Tensor, labels: Tensor) -> Tensor:
        """Both are (length, batch). Label 0 stands ahead of the first."""
        encoded = self.dropout(self.encoder(self.letters(letters))[0])
        previous = self.labels(nn.functional.pad(labels[:-1], (0, 0, 1, 0)))
        decoded = self.decoder(torch.cat([encoded, previous], -1))[0]
        scores: Tensor = self.output(self.dropout(decoded))
        return scores


def _by_length(words: Labelled, labels: list[str]) -> list[Tensor]:
    """Tensors of (word, letter or label, place), which need no padding. Words are reversed, since
    it is the ending that decides the stress."""
    ids = {label: index for index, label in enumerate(labels)}
    groups = defaultdict(list)
    for word, sounds in words.items():
        if len(word) == len(sounds) and all(sound in ids for sound in sounds):
            letters = [ascii_lowercase.index(letter) for letter in word]
            groups[len(word)].append([letters, [ids[sound] for sound in sounds]])
    return [torch.tensor(group).flip(-1) for group in groups.values() if len(group) >= BATCH // 8]


def _batches(groups: list[Tensor]) -> list[Tensor]:
    batches = [
        batch.permute(1, 2, 0)
        for group in groups
        for batch in group[torch.randperm(len(group))].tensor_split(-(-len(group) // BATCH))
    ]
    return random.sample(batches, len(batches))


def train(network: Network, groups: list[Tensor], epochs: int) -> Iterator[float]:
    """Each epoch's mean loss."""
    optimizer = torch.optim.AdamW(
        network.parameters(), LEARNING_RATE, (0.9, 0.98), weight_decay=WEIGHT_DECAY, fused=True
    )
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimizer,
        LEARNING_RATE,
        epochs * len(_batches(groups)),
        pct_start=0.05,
        anneal_strategy="linear",
        cycle_momentum=False,
    )
    for _ in range(epochs):
        losses = []
        for letters, labels in _batches(groups):
            with torch.autocast("cpu", torch.bfloat16):
                scores = network(letters, labels).flatten(0, 1)
            loss = nn.functional.cross_entropy(
                scores.float(), labels.flatten(), label_smoothing=0.05
            )
            optimizer.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(network.parameters(), 1.0)
            optimizer.step()
            schedule.step()
            losses.append(loss.item())
        yield sum(losses) / len(losses)


def save(network: Network, labels: list[str], path: Path) -> None:
    """Matrices are stored in eight bits, with a scale for each row."""
    tensors = dict(network.state_dict())
    for name, weights in network.state_dict().items():
        if weights.dim() == 2:
            scale = tensors[f"{name}.scale"] = weights.abs().amax(1, keepdim=True) / 127
            tensors[name] = (weights / scale).round().to(torch.int8)
    save_file(tensors, path, {"labels": json.dumps(labels)})


def main() -> None:
    parser = argparse.ArgumentParser(description="Train the letter-to-sound network")
    parser.add_argument("--epochs", type=int, default=EPOCHS)
    parser.add_argument("--output", type=Path, default=WEIGHTS)
    options = parser.parse_args()
    torch.set_num_threads(1)
    torch.manual_seed(0)
    random.seed(0)
    words, _ = labelled_words()
    counts = Counter(label for sounds in words.values() for label in sounds)
    labels = sorted(label for label, count in counts.items() if count >= MIN_LABEL_COUNT)
    network = Network(len(labels))
    for epoch, loss in enumerate(train(network, _by_length(words, labels), options.epochs), 1):
        print(f"epoch {epoch}: loss {loss:.4f}, {time.process_time():.0f} s of CPU", flush=True)
        save(network, labels, options.output)


if __name__ == "__main__":
    main()
