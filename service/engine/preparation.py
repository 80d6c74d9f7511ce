"""Making a voice ready to serve. It first speaks in fp32, which shows what each of its stages
costs, and gives the backend examples to check its faster forms against."""

import hashlib
import random
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

import numpy as np

from melserve.models.errors import VoiceError
from melserve.models.fastspeech2 import stages as fastspeech2
from melserve.models.stages import Stage
from melserve.models.tacotron2 import stages as tacotron2
from melserve.models.tacotron2.network import Tacotron2
from melserve.models.text.frontend import FrontEnd
from melserve.models.text.registry import language_of
from melserve.models.text.tokens import TextConfig, Tokenizer
from melserve.models.text.words import Piece, Word
from melserve.models.vocoders.griffin_lim import GriffinLim
from melserve.models.vocoders.stages import Vocode
from melserve.models.voice import Voice
from melserve.service.engine.backends.eager import EagerBackend, ProbeCall, Probed, tensors
from melserve.service.engine.batching import collate
from melserve.service.engine.controls import Controls
from melserve.service.engine.cost import measure_cost
from melserve.service.engine.piece import ActivePiece
from melserve.service.engine.runners.base import VoiceStages
from melserve.service.engine.scheduler import batch_room
from melserve.service.engine.voice import ServedVoice

PROBE_FRAMES, PROBED_SPEAKERS = 64, 8


def stages_of(voice: Voice) -> VoiceStages:
    network, scale = voice.network.eval(), voice.config.mel_scale
    parts: list[Stage]
    if isinstance(network, Tacotron2):
        parts = [
            tacotron2.Encode(network),
            tacotron2.Decode(network),
            tacotron2.Refine(network, scale),
        ]
        width = network.config.memory_width
    else:
        parts = [
            fastspeech2.Encode(network),
            fastspeech2.Decode(network, scale, voice.config.formant_emphasis),
        ]
        width = network.config.width
    table = network.speaker_embedding
    speakers = np.zeros((1, width), np.float32) if table is None else table.weight.numpy(force=True)
    vocode = Vocode(voice.vocoder or GriffinLim(voice.config.mel))
    return VoiceStages(voice.config, speakers, parts, vocode)


def _probe_text(config: TextConfig) -> Piece:
    language = language_of(config)
    if language.sample:
        return FrontEnd(config).transcript(language.sample)
    # Where the language gives no sentence, the voice's own symbols make up words.
    sounds = [symbol for symbol in config.symbols if any(map(str.isalpha, symbol))]
    draw = random.Random(0)
    made_up = [tuple(draw.choices(sounds or config.symbols, k=4)) for _ in range(14)]
    words = [Word("", (0, 0), "", phones) for phones in language.sample_phones or made_up]
    words[-1].punctuation = "."
    return Tokenizer(config).encode(words)


def _probes(stages: VoiceStages, backend: EagerBackend) -> Iterator[Controls]:
    """A fixed range for int8 must have met a whole sentence, from speakers of every kind."""
    steps = -(-PROBE_FRAMES // getattr(stages.config.network, "reduction", 1))
    audio, count = backend.calibrates(stages.vocode), len(stages.speakers)
    if not audio:
        yield Controls(stop_threshold=1, max_steps=steps)
    if audio or any(map(backend.calibrates, stages.network)):
        for speaker in range(0, count, -(-count // PROBED_SPEAKERS)):
            yield Controls(max_steps=6 * steps, speaker=speaker, audio=audio)


def speak_probes(
    stages: VoiceStages, backend: EagerBackend
) -> tuple[dict[Stage, list[ProbeCall]], dict[Stage, list[int]], int]:
    """Each stage's calls and their sizes, and the frames that they made."""
    examples, sizes, frames = defaultdict(list), defaultdict(list), 0
    text, chunk_frames = _probe_text(stages.config.text), (PROBE_FRAMES, backend.largest_chunk)
    for controls in _probes(stages, backend):
        piece = ActivePiece(text, stages, controls, chunk_frames)
        chunks, call = piece.advance(None)
        while call:
            inputs = collate([call])
            outputs = backend.run_on_device(call.stage.run, inputs)
            examples[call.stage].append(ProbeCall(inputs, outputs))
            sizes[call.stage].append(call.size)
            chunks, call = piece.advance([output[0] for output in outputs])
            frames += sum(chunk.frames for chunk in chunks)
        if piece.error:
            raise piece.error
    return examples, sizes, frames


def _hash_weights(voice: Voice) -> str:
    digest = hashlib.sha256()
    for network in filter(None, (voice.network, voice.vocoder)):
        for _, weight in sorted(network.state_dict().items()):
            digest.update(weight.cpu().contiguous().numpy().data)
    return digest.hexdigest()


def prepare(
    name: str,
    voice: Voice,
    backend: EagerBackend,
    lexicon: Mapping[str, str] | None = None,
    prepared: Iterable[ServedVoice] = (),
) -> ServedVoice:
    """The result owns the networks. One of `prepared` that is the same voice lends its stages."""
    front_end, weights_hash = FrontEnd(voice.config.text, lexicon), _hash_weights(voice)
    stages = stages_of(voice)
    for other in prepared:
        same_vocoder = other.stages.vocode.settings == stages.vocode.settings
        if same_vocoder and (other.weights_hash, other.config) == (weights_hash, voice.config):
            return replace(other, name=name, front_end=front_end)
    for stage in (*stages.network, stages.vocode):
        stage.to(backend.device).eval().requires_grad_(False)
    try:
        examples, sizes, frames = speak_probes(stages, backend)
    except (FloatingPointError, RuntimeError) as error:
        raise VoiceError(f"{name} cannot speak: {error}") from error
    costs = {}
    for stage, (first, *_) in examples.items():
        inputs = [tensor.to(backend.device) for tensor in tensors(first.inputs)]
        costs[stage] = measure_cost(stage, inputs, sizes[stage][0], backend.rates)
    frame_costs = {stage: costs[stage].per_unit * sum(sizes[stage]) / frames for stage in costs}
    frame_costs[stages.vocode] = costs[stages.vocode].per_unit  # a probe may stop at the mel
    compiled = backend.compile(
        {
            stage: Probed(own, sizes[stage], batch_room(costs[stage], backend))
            for stage, own in examples.items()
        }
    )
    return ServedVoice(name, weights_hash, front_end, stages, compiled, costs, frame_costs)
