"""Another toolkit's weights, looked up by our names. Every one must be used, or named as spare."""

from collections.abc import Collection, Mapping
from fnmatch import fnmatchcase
from itertools import count

import torch
from torch import Tensor, nn

from melserve.models.errors import VoiceError

# The start of our name to the start of theirs. A {} stands for a layer's number.
Names = Mapping[str, str]

_WEIGHT_NORMS = (
    ("weight_g", "weight_v"),
    ("parametrizations.weight.original0", "parametrizations.weight.original1"),
)


def _essential(shape: torch.Size) -> list[int]:
    return [size for size in shape if size != 1]


class Weights:
    def __init__(self, tensors: dict[str, Tensor], origin: str) -> None:
        self._tensors, self._origin = tensors, origin
        self._unused = dict.fromkeys(tensors)
        self._names: Names = {}
        self._prefix = ""
        self._made: dict[str, Tensor] = {}

    def names(self) -> list[str]:
        return list(self._tensors)

    def has(self, pattern: str) -> bool:
        """Whether one of their names matches."""
        return any(fnmatchcase(name, pattern) for name in self._tensors)

    def discard(self, *patterns: str) -> None:
        for name in list(self._unused):
            if any(fnmatchcase(name, pattern) for pattern in patterns):
                del self._unused[name]

    def transpose_matrices(self, *except_for: str) -> None:
        """Paddle stores a linear layer's weight as [inputs, outputs]."""
        for name, tensor in self._tensors.items():
            is_kept = any(fnmatchcase(name, pattern) for pattern in except_for)
            if name.endswith(".weight") and tensor.ndim == 2 and not is_kept:
                self._tensors[name] = tensor.T

    def named(self, names: Names, prefix: str = "") -> "Weights":
        """A view of one network's weights; what it reads counts as used here too."""
        view = Weights(self._tensors, self._origin)
        view._unused, view._names, view._prefix = self._unused, names, prefix
        return view

    def _theirs(self, name: str) -> str:
        parts = name.split(".")
        numbers = [part for part in parts if part.isdigit()]
        for end in range(len(parts), 0, -1):
            general = ["{}" if part.isdigit() else part for part in parts[:end]]
            for start in (".".join(parts[:end]), ".".join(general)):
                if start in self._names:
                    return self._prefix + ".".join(
                        [self._names[start].format(*numbers), *parts[end:]]
                    )
        return self._prefix + name

    def _sources(self, name: str) -> tuple[str, ...]:
        """Their names for ours: one, a weight norm's two, or none."""
        theirs = self._theirs(name)
        options: list[tuple[str, ...]] = [(theirs,)]
        if theirs.endswith(".weight"):
            stem = theirs.removesuffix("weight")
            options += [(stem + length, stem + direction) for length, direction in _WEIGHT_NORMS]
        return next((keys for keys in options if all(key in self._tensors for key in keys)), ())

    def __contains__(self, name: str) -> bool:
        return name in self._made or bool(self._sources(name))

    def __setitem__(self, name: str, tensor: Tensor) -> None:
        self._made[name] = tensor

    def __getitem__(self, name: str) -> Tensor:
        if name in self._made:
            return self._made[name]
        if not (sources := self._sources(name)):
            raise VoiceError(f"{self._origin} lacks the weight {self._theirs(name)}")
        for source in sources:
            self._unused.pop(source, None)
        *length, tensor = (self._tensors[source].float() for source in sources)
        if length:
            tensor = tensor * (
                length[0] / tensor.norm(dim=tuple(range(1, tensor.ndim)), keepdim=True)
            )
        if not tensor.isfinite().all():
            raise VoiceError(f"{self._origin} has values that are not finite in {sources[-1]}")
        return tensor

    def count(self, name: str) -> int:
        """How many layers have this weight."""
        return next(index for index in count() if name.format(index) not in self)

    def fill(self, network: nn.Module, zero_if_absent: Collection[str] = ()) -> None:
        for name, ours in network.state_dict().items():
            optional = ("*.num_batches_tracked", *zero_if_absent)
            if name not in self and any(fnmatchcase(name, pattern) for pattern in optional):
                ours.zero_()
                continue
            theirs = self[name]
            if _essential(theirs.shape) != _essential(ours.shape):
                raise VoiceError(
                    f"{self._origin}: {self._theirs(name)} has shape {list(theirs.shape)}, but "
                    f"its config and its other weights call for {list(ours.shape)}"
                )
            ours.copy_(theirs.reshape(ours.shape))
        network.eval()

    def check_all_used(self) -> None:
        if self._unused:
            first, *others = self._unused
            more = f" and {len(others)} more" if others else ""
            raise VoiceError(
                f"{self._origin} holds the unused weight {first}{more}; this variant of the "
                "network is not supported"
            )
