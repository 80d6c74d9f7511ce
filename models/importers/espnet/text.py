"""Which front end an ESPnet2 config names."""

from melserve.models.importers.symbol_tables import (
    LONGEST,
    espnet_text,
    symbols_only,
    text_config,
)
from melserve.models.importers.toolkit_config import ToolkitConfig
from melserve.models.text.tokens import GAP, TextConfig
from melserve.models.text.words import PUNCTUATION

# Our variant of each, and the tokens that it makes of a phone.
_JAPANESE = {
    "pyopenjtalk": ("phones", 1.0),
    "pyopenjtalk_kana": ("kana", 0.6),
    "pyopenjtalk_accent": ("accent", 3.0),
    "pyopenjtalk_accent_with_pause": ("accent_with_pause", 3.0),
    "pyopenjtalk_prosody": ("prosody", 1.4),
}
# The symbols of a pause, of a statement's end and of a question's.
_JAPANESE_MARKS = {"prosody": ("_", "$", "?"), "kana": ("、", "。", "?"), "accent": ("", "", "")}
_MANDARIN = {"pypinyin_g2p": ("syllable", 0.5), "pypinyin_g2p_phone": ("phone", 0.8)}


def _japanese(symbols: list[str], variant: str, length: float) -> TextConfig:
    pause, end, question = _JAPANESE_MARKS.get(variant, ("pau", "", ""))
    marks = dict.fromkeys(PUNCTUATION, pause) | {".": end, "!": end, "?": question}
    return text_config(
        "phonemes",
        symbols,
        marks | {GAP: ""},
        language="ja",
        front_end="openjtalk",
        front_end_options=(("variant", variant),),
        max_tokens=round(LONGEST["phonemes"] * length),
        start="^" if variant == "prosody" else None,
        end=symbols[-1],
        unknown="<unk>",
        final_mark=bool(end),
    )


def _mandarin(symbols: list[str], unit: str, length: float) -> TextConfig:
    return text_config(
        "phonemes",
        symbols,
        dict(zip(PUNCTUATION, "，。？！；：", strict=True)) | {GAP: ""},
        language="zh",
        front_end="pinyin",
        front_end_options=(("unit", unit),),
        max_tokens=round(LONGEST["phonemes"] * length),
        end=symbols[-1],
        unknown="<unk>",
    )


def text_of(settings: ToolkitConfig) -> TextConfig:
    symbols = [str(symbol) for symbol in settings.get("token_list")]
    kind, g2p = settings.get("token_type", "phn"), settings.get("g2p", None)
    cleaners = settings.get("cleaner", [])
    cleaners = [cleaners] if isinstance(cleaners, str) else list(cleaners)
    is_english = cleaners in ([], ["tacotron"])
    if kind == "char" and is_english:
        return espnet_text("characters", symbols, bool(cleaners), gaps=True)
    if kind == "phn" and is_english and g2p in ("g2p_en", "g2p_en_no_space"):
        return espnet_text("phonemes", symbols, bool(cleaners), gaps=g2p == "g2p_en")
    if kind == "phn" and cleaners in ([], ["jaconv"]) and g2p in _JAPANESE:
        return _japanese(symbols, *_JAPANESE[g2p])
    if kind == "phn" and not cleaners and g2p in _MANDARIN:
        return _mandarin(symbols, *_MANDARIN[g2p])
    return symbols_only(symbols, end=symbols[-1])
