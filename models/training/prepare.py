"""From checked recordings to the aligned utterances that training reads."""

from collections.abc import Sequence
from dataclasses import dataclass

from melserve.models.errors import InputError
from melserve.models.text.frontend import FrontEnd
from melserve.models.training.alignment.chain import Integers, Transcript
from melserve.models.training.alignment.durations import Pair, align
from melserve.models.training.alignment.fit import FEWEST_FRAMES
from melserve.models.training.corpus.clip import Skipped, UnusableClipError
from melserve.models.training.features import Recording
from melserve.models.voice import VoiceConfig

LONGEST_TEXT = 4000  # characters; the longest clip holds about 600
# Silence beyond these is cut from a clip's edges. It keeps attention from forming, and is learnt as
# a hiss where the engine would put true silence. Tacotron2's gate needs some time after the speech.
LEAD_SECONDS, TAIL_SECONDS = 0.05, {"fastspeech2": 0.03, "tacotron2": 0.15}


@dataclass(frozen=True, slots=True)
class Utterance:
    recording: Recording
    tokens: Integers  # none where only a vocoder is trained
    durations: Integers
    first: int  # of the recording's frames that the durations cover
    frames: int

    @property
    def span(self) -> slice:
        return slice(self.first, self.first + self.frames)


def _transcript(recording: Recording, front_end: FrontEnd, config: VoiceConfig) -> Transcript:
    text = recording.clip.text
    if len(text) > LONGEST_TEXT:
        raise UnusableClipError(f"the transcript has over {LONGEST_TEXT:,} characters")
    is_spelt = config.text.is_verbatim and config.text.kind == "characters"
    if is_spelt and any(map(str.isdecimal, text)):
        raise UnusableClipError("the transcript has digits; write them out as words")
    try:
        transcript = Transcript.of(front_end.transcript(text))
    except InputError as error:
        raise UnusableClipError("the transcript has nothing to speak") from error
    if FEWEST_FRAMES * transcript.sounds > recording.frames:
        raise UnusableClipError("the transcript does not fit the audio: it is too long")
    return transcript


def trim_silence(durations: Integers, transcript: Transcript, config: VoiceConfig) -> int:
    """Shorten the leading and trailing silence in `durations`; return the first frame kept."""
    words = transcript.word_tokens
    frame_rate = config.mel.frame_rate
    first_frame = 0
    if words[0, 0] > 0:
        first_frame = max(0, int(durations[0]) - round(LEAD_SECONDS * frame_rate))
        durations[0] -= first_frame
    final_token = words[-1, 1]
    if final_token < len(durations):
        max_tail_frames = round(TAIL_SECONDS[config.network.kind] * frame_rate)
        durations[final_token] = min(durations[final_token], max_tail_frames)
    return first_frame


def _build_utterance(pair: Pair, durations: Integers, config: VoiceConfig) -> Utterance:
    recording, transcript = pair
    first_frame = trim_silence(durations, transcript, config)
    return Utterance(recording, transcript.tokens, durations, first_frame, int(durations.sum()))


def prepare_utterances(
    recordings: Sequence[Recording], config: VoiceConfig, skipped: Skipped
) -> list[Utterance]:
    front_end, pairs, utterances = FrontEnd(config.text), [], []
    for recording in recordings:
        try:
            pairs.append((recording, _transcript(recording, front_end, config)))
        except UnusableClipError as error:
            skipped.append((recording.clip, str(error)))
    for pair, result in zip(pairs, align(pairs, config) if pairs else [], strict=True):
        if isinstance(result, str):
            skipped.append((pair[0].clip, result))
        else:
            utterances.append(_build_utterance(pair, result, config))
    return utterances
