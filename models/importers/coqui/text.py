"""Which symbol table and which front end a Coqui config names."""

from string import ascii_lowercase, ascii_uppercase
from typing import Any

from melserve.models.importers.checkpoint import Checkpoint
from melserve.models.importers.symbol_tables import (
    PLAIN_PAUSES,
    in_language,
    symbols_only,
    text_config,
)
from melserve.models.importers.toolkit_config import ToolkitConfig
from melserve.models.text.registry import LANGUAGES, language_code
from melserve.models.text.tokens import GAP, TextConfig

_GRAPHEMES = {
    "pad": "<PAD>", "eos": "<EOS>", "bos": "<BOS>", "blank": "<BLNK>",
    "characters": ascii_uppercase + ascii_lowercase, "punctuations": "!'(),-.:;? ",
}  # fmt: skip
_CLASS = "TTS.tts.utils.text.characters.{}"
# Those that leave the marks alone, and those that make commas of colons and semicolons.
_PLAIN_CLEANERS = (
    None, "no_cleaners", "basic_cleaners", "transliteration_cleaners", "basic_german_cleaners",
)  # fmt: skip
_SYMBOL_CLEANERS = (
    "english_cleaners", "phoneme_cleaners", "multilingual_cleaners", "french_cleaners",
    "multilingual_phoneme_cleaners", "italian_cleaners", "portuguese_cleaners",
)  # fmt: skip
_CASE_KEEPERS = (None, "no_cleaners", "phoneme_cleaners", "multilingual_phoneme_cleaners")
_CLEANER_LANGUAGES = {
    "basic_german_cleaners": "de", "french_cleaners": "fr", "italian_cleaners": "it",
    "portuguese_cleaners": "pt",
}  # fmt: skip
# Where a config names no phonemizer, Coqui takes eSpeak, except in these languages.
_OWN_PHONEMIZERS = {
    "ja-jp": "ja_jp_phonemizer", "zh-cn": "zh_cn_phonemizer", "ko-kr": "ko_kr_phonemizer",
    "be": "be_phonemizer", "bn": "bn_phonemizer",
}  # fmt: skip


def _table(settings: ToolkitConfig) -> tuple[list[str], dict[str, Any]]:
    """The symbols, and those of them that frame a text."""
    reads_phonemes, table = settings.get("use_phonemes", False), settings.section("characters")
    if not (table or reads_phonemes):
        table = settings.overlaid(_GRAPHEMES)
    kinds = ("IPAPhonemes", "Graphemes")[:: 1 if reads_phonemes else -1]
    kind = table.choice("characters_class", *map(_CLASS.format, (*kinds, "BaseCharacters")))
    has_own_list = kind == _CLASS.format("IPAPhonemes") and "phonemes" in table
    letters = list(table.get("phonemes" if has_own_list else "characters"))
    if table.get("is_sorted", True):
        letters = sorted(set(letters) if table.get("is_unique", True) else letters)
    pad = table.values.get("pad", "<PAD>")
    specials = [pad, *(table.get(name, "") for name in ("eos", "bos", "blank"))]
    framing = {}
    if settings.get("enable_eos_bos_chars", False):
        framing = {"start": table.get("bos"), "end": table.get("eos")}
    if settings.get("add_blank", False):
        framing["blank"] = table.get("blank", None) or pad
    return [*filter(None, specials), *letters, *table.get("punctuations", "")], framing


def _phonemizer(checkpoint: Checkpoint, settings: ToolkitConfig, language: str) -> str:
    named = settings.get("phonemizer", _OWN_PHONEMIZERS.get(language))
    return str(
        checkpoint.hint("phonemizer", named) if named else checkpoint.assume("phonemizer", "espeak")
    )


def text_of(checkpoint: Checkpoint, settings: ToolkitConfig) -> TextConfig:
    symbols, framing = _table(settings)
    cleaner = settings.get("text_cleaner", None)
    if cleaner not in (*_PLAIN_CLEANERS, *_SYMBOL_CLEANERS):
        return symbols_only(symbols, **framing)
    spellings = PLAIN_PAUSES if cleaner in _SYMBOL_CLEANERS else {}
    if not settings.get("use_phonemes", False):
        text = text_config("characters", symbols, spellings, **framing)
        return in_language(text, _CLEANER_LANGUAGES.get(cleaner, text.language))

    language = settings.get("phoneme_language")
    phonemizer, code = _phonemizer(checkpoint, settings, language), language_code(language)
    if phonemizer == "ja_jp_phonemizer":
        return text_config(
            "phonemes", symbols, {GAP: ""}, language="ja", front_end="romaji", **framing
        )
    if phonemizer not in ("gruut", "espeak"):
        return symbols_only(symbols, language=code, **framing)
    options = {
        "voice": {"en": "en-us", "zh-cn": "cmn"}.get(language, language),
        "rules": code if code in LANGUAGES else "",
        "case": "kept" if cleaner in _CASE_KEEPERS else "lower",
        "hyphens": "blanks" if spellings else "kept",
    }
    return text_config(
        "phonemes",
        symbols,
        # The cleaner runs ahead of eSpeak, which writes hyphens of its own.
        {mark: own for mark, own in spellings.items() if mark != "-"},
        language=language,
        front_end=phonemizer,
        front_end_options=tuple(options.items()),
        **framing,
    )
