import pytest

from melserve.models.errors import VoiceError
from melserve.models.text import registry
from melserve.models.text.frontend import FrontEnd
from melserve.models.text.tokens import TextConfig
from melserve.models.text.verbatim import Verbatim
from tests.models.text.test_fragments import read_in_fragments

STORED = {"kind": "characters", "symbols": tuple("^ .abcdefghijklmnopqrstuvwxyz3"), "start": "^"}


@pytest.mark.parametrize(("language", "read"), [("en", "^doctor three."), ("de", "^dr 3.")])
def test_a_stored_voice_that_names_no_front_end_keeps_its_tokens(language, read):
    config = TextConfig.model_validate(STORED | {"language": language})
    tokens = FrontEnd(config).transcript("Dr Three" if language == "en" else "Dr 3").tokens
    assert "".join(config.symbols[token] for token in tokens) == read
    assert TextConfig.model_validate_json(config.model_dump_json()) == config


@pytest.mark.parametrize("fields", [{"front_end": "xx"}, {"front_end_version": 2}])
def test_a_later_releases_front_end_is_refused(fields):
    with pytest.raises(VoiceError, match="upgrade melserve"):
        FrontEnd(TextConfig(**STORED, **fields))


def test_a_missing_extra_is_named(monkeypatch):
    entry = registry.FRONT_ENDS["fr"]._replace(libraries=("absent_library",))
    monkeypatch.setitem(registry.FRONT_ENDS, "fr", entry)
    with pytest.raises(VoiceError, match=r"pip install 'melserve\[fr\]'"):
        FrontEnd(TextConfig(**STORED, language="fr", front_end="fr"))


def test_a_language_without_blanks_speaks_a_sentence_once_the_next_begins(monkeypatch):
    monkeypatch.setattr(Verbatim, "is_unspaced", True)
    front_end = FrontEnd(registry.new_text_config("characters", "zh", "你好再见"))
    found, _ = read_in_fragments(front_end, list("你好。再见。"))
    assert [pushed for _, pushed in found] == [4, None]
