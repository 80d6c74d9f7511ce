"""Coqui's phonemes through the user's own eSpeak NG, which is under the GPL and no dependency."""

import re
import shutil
import subprocess
from itertools import chain

from melserve.models.errors import InputError, VoiceError
from melserve.models.text.imported.ipa import Ipa, Transcription
from melserve.models.text.imported.matching import owners
from melserve.models.text.tokens import GAP, TextConfig

PROGRAM = "espeak-ng"
TIMEOUT = 20  # seconds

_DIVIDER = "q9x7z3"  # a line whose sounds show where one text ends and the next starts
_COMMANDS = re.compile(r"[\x00-\x1f\[\]]")  # what would switch it to its own notations
_NOT_SOUNDS = re.compile(r"\(.+?\)|_")  # changes of language, and the separators of phonemes
_STRESS = str.maketrans("", "", "ˈˌ")


class Espeak(Ipa):
    def __init__(self, config: TextConfig) -> None:
        super().__init__(config)
        if not (program := shutil.which(PROGRAM)):
            raise VoiceError(
                f"the voice was trained on eSpeak's phonemes, and needs the program {PROGRAM} on "
                f"the PATH; on Debian, run: apt install {PROGRAM}"
            )
        if not re.fullmatch(r"[A-Za-z][\w-]*", self.voice):
            raise VoiceError(f"{self.voice!r} is not the name of an eSpeak voice")
        self._command = [program, "-q", "-b", "1", "--ipa=1", "-v", self.voice]
        self._run([])

    def _run(self, texts: list[str]) -> list[str]:
        """Each text's IPA, from one process."""
        lines = (f"{_DIVIDER}\n{_COMMANDS.sub(GAP, text)}\n" for text in (*texts, ""))
        try:
            output = subprocess.run(
                self._command, input="".join(lines), capture_output=True, check=True,
                encoding="utf-8", errors="replace", timeout=TIMEOUT,
            ).stdout  # fmt: skip
        except (OSError, subprocess.SubprocessError) as error:
            cause = getattr(error, "stderr", None) or error
            raise VoiceError(f"{PROGRAM} -v {self.voice} failed: {cause}".strip()) from error
        divider, _, rest = output.partition("\n")
        results = [""]
        for line in rest.splitlines():
            if line == divider:
                results.append("")
            else:
                results[-1] += _NOT_SOUNDS.sub("", line).strip()
        if len(results) != len(texts) + 1:
            raise InputError(f"{PROGRAM} could not read the text.")
        return results[:-1]

    def transcribe(self, clauses: list[list[str]]) -> list[Transcription]:
        """It runs some words together, so each word is also sent alone, to find it again."""
        words = list(dict.fromkeys(chain(*clauses)))
        results = self._run([*words, *map(GAP.join, clauses)])
        alone = dict(zip(words, results, strict=False))
        return [
            _with_owners(sounds, [alone[word] for word in clause])
            for clause, sounds in zip(clauses, results[len(words) :], strict=True)
        ]


def _with_owners(sounds: str, alone: list[str]) -> Transcription:
    """Stress is left out of the comparison, since a word that is said alone always has one."""
    said = [index for index, own in enumerate(alone) if own]
    if not said:
        return []
    groups = sounds.split(GAP)
    if len(groups) == len(said) and not any(GAP in own for own in alone):
        return [(s, index) for group, index in zip(groups, said, strict=True) for s in group + GAP]
    found = owners([alone[at].translate(_STRESS) + GAP for at in said], sounds.translate(_STRESS))
    transcription: Transcription = []
    place = 0
    for symbol in sounds:
        index = said[found[min(place, len(found) - 1)]]
        transcription.append((symbol, transcription[-1][1] if symbol == GAP else index))
        place += symbol not in "ˈˌ"
    for index in sorted(set(said) - {owner for _, owner in transcription}):
        _give_last_sound(transcription, index)
    return transcription


def _give_last_sound(transcription: Transcription, index: int) -> None:
    """To a word that sounds quite different alone, such as "a", from the word ahead of it."""
    ahead = [at for at, (own, owner) in enumerate(transcription) if owner < index and own != GAP]
    if len(ahead) > 1 and transcription[ahead[-1]][1] == transcription[ahead[-2]][1]:
        for at, (symbol, owner) in enumerate(transcription[ahead[-1] :], ahead[-1]):
            transcription[at] = symbol, max(owner, index)
