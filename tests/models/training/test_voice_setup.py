from types import SimpleNamespace

import pytest
import torch

from melserve.models.loading import load_voice
from melserve.models.training import voice_setup
from melserve.models.voice import Voice, build_network

CLIPS = [SimpleNamespace(text="Schön da.", phonemes="")]


def options(model="fastspeech2", **fields):
    defaults = {"size": None, "tokens": None, "language": None, "start": "start"}
    return SimpleNamespace(model=model, **defaults | fields)


@pytest.mark.parametrize(
    ("language", "tokens", "front_end", "kind", "symbol"),
    [
        ("de", None, "de", "phonemes", "ˈøː"),
        ("pt-BR", None, "pt", "phonemes", "ʎ"),
        ("de", "characters", "verbatim", "characters", "ö"),
        ("de", "phonemes", "verbatim", "phonemes", "S"),
        ("ru", None, "verbatim", "characters", "ö"),
        (None, "characters", "en", "characters", "z"),
    ],
)
def test_the_language_and_the_tokens_choose_the_front_end(
    language, tokens, front_end, kind, symbol
):
    text = voice_setup.new_config(options(language=language, tokens=tokens), {}, CLIPS).text
    assert (text.front_end, text.kind) == (front_end, kind) and symbol in text.symbols


@pytest.mark.parametrize("model", ["fastspeech2", "tacotron2"])
def test_all_but_the_symbols_carries_over_to_another_language(model):
    start = load_voice(f"lj-{model}")
    config = voice_setup.tuned_config(options(model, language="de"), start, CLIPS)
    voice = Voice(config, build_network(config), None)
    torch.manual_seed(0)
    voice_setup.take_weights(voice, start)
    new, old = voice.network.state_dict(), start.network.state_dict()
    [table] = [name for name in old if not torch.equal(new[name], old[name])]
    nearest = torch.cdist(new[table], old[table]).argmin(1)
    like = dict(
        zip(config.text.symbols, (start.config.text.symbols[at] for at in nearest), strict=True)
    )
    assert [like[symbol] for symbol in ("?", "ʃ", "ˈiː", "ˈaɪ", "ʁ")] == [
        "?",
        "SH",
        "IY1",
        "AY1",
        "R",
    ]
