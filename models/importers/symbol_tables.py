"""Other toolkits' symbol tables, and what their cleaners do to text that is already normalised."""

from collections.abc import Sequence
from string import ascii_lowercase, ascii_uppercase
from typing import Any

from melserve.models.text.en.arpabet import PHONES, is_vowel
from melserve.models.text.registry import FRONT_ENDS, LANGUAGES, SYMBOLS_ONLY, language_code
from melserve.models.text.tokens import GAP, VERBATIM, TextConfig, TokenKind
from melserve.models.text.words import PUNCTUATION

Spellings = dict[str, str]

UNKNOWN_LANGUAGE = "und"

# No checkpoint records its longest input. These are about LJ Speech's, which most were trained on.
LONGEST: dict[TokenKind, int] = {"characters": 190, "phonemes": 150}

# The toolkits take a word's first entry in CMUdict. For these frequent words ours is another.
TRAINED_FORMS = {
    "an": "AE1 N", "and": "AH0 N D", "can": "K AE1 N", "for": "F AO1 R", "hello": "HH AH0 L OW1",
    "here": "HH IY1 R", "in": "IH0 N", "of": "AH1 V", "on": "AA1 N", "than": "DH AE1 N",
    "to": "T UW1", "was": "W AA1 Z", "with": "W IH1 DH", "your": "Y AO1 R",
}  # fmt: skip

PLAIN_PAUSES: Spellings = {";": ",", ":": ",", "-": GAP}
_G2P_DROPS: Spellings = {";": "", ":": ""}
_NO_GAPS: Spellings = {GAP: ""}
_UNSTRESSED: Spellings = {phone: phone[:-1] for phone in PHONES if is_vowel(phone)}
_PREFIXED: Spellings = {phone: f"@{phone}" for phone in PHONES}

_ARPABET = tuple(sorted({*PHONES, *_UNSTRESSED.values()}))
_NVIDIA_MARKS = tuple("_-!'(),.:;? ")
_NVIDIA = (*_NVIDIA_MARKS, *ascii_uppercase, *ascii_lowercase, *(f"@{phone}" for phone in _ARPABET))


def text_config(
    kind: TokenKind, symbols: Sequence[str], spellings: Spellings | None = None, **variants: Any
) -> TextConfig:
    longest = LONGEST[kind] * (2 if variants.get("blank") else 1)
    fields: dict[str, Any] = {"spacing": "written", "max_tokens": longest} | variants
    return TextConfig(
        kind=kind, symbols=tuple(symbols), spellings=tuple((spellings or {}).items()), **fields
    )


def symbols_only(symbols: Sequence[str], **variants: Any) -> TextConfig:
    """A table whose front end we lack. A request must bring the symbols."""
    fields: dict[str, Any] = {"language": UNKNOWN_LANGUAGE, "final_mark": False} | variants
    return text_config("phonemes", symbols, front_end=SYMBOLS_ONLY, **fields)


def in_language(text: TextConfig, tag: str) -> TextConfig:
    """A voice of characters is read by our rules for its language, or else as it is written."""
    changes: dict[str, Any] = {"language": tag}
    if text.kind == "characters":
        name = code if (code := language_code(tag)) in LANGUAGES else VERBATIM
        changes |= {"front_end": name, "front_end_version": FRONT_ENDS[name].version}
    return text.model_copy(update=changes)


def _pauses(symbol: str) -> Spellings:
    """For a table that came from a forced aligner, which has pauses and no marks."""
    return dict.fromkeys(PUNCTUATION, symbol) | _G2P_DROPS | _NO_GAPS


def nvidia_text(kind: TokenKind) -> TextConfig:
    return text_config(kind, _NVIDIA, _PREFIXED if kind == "phonemes" else None)


def torchaudio_text(kind: TokenKind) -> TextConfig:
    if kind == "characters":
        return text_config(kind, (*_NVIDIA_MARKS, *ascii_lowercase))
    return text_config(kind, (*_NVIDIA_MARKS, *_ARPABET), _UNSTRESSED)


def parakeet_text(kind: TokenKind) -> TextConfig:
    specials, marks = ("<pad>", "<unk>", "<s>", "</s>"), (GAP, "-", "...", *",.?!")
    if kind == "characters":
        return text_config(kind, (*specials, *ascii_lowercase, *marks))
    phones = sorted((*PHONES, "UW"))  # g2p_en's list has this one stray vowel
    return text_config(
        kind, (*specials, *phones, *marks), spacing="spaced", start="<s>", end="</s>"
    )


def ming024_text(with_pinyin: bool) -> TextConfig:
    pinyin = [f"<pinyin {index}>" for index in range(209 if with_pinyin else 0)]
    symbols = (*_NVIDIA, *pinyin, "@sp", "@spn", "@sil", "<spare>")
    return text_config("phonemes", symbols, _PREFIXED | _pauses("@sp"), final_mark=False)


def paddlespeech_text(symbols: Sequence[str]) -> TextConfig:
    if "AH0" not in symbols:
        return symbols_only(symbols, language="zh" if "，" in symbols else UNKNOWN_LANGUAGE)
    return text_config("phonemes", symbols, _pauses("sp"), unknown="sp", final_mark=False)


def speechbrain_text(lexicon: Sequence[str]) -> TextConfig:
    """Its FastSpeech2's table: padding, the lexicon, and a row for what that lacks."""
    symbols = tuple(dict.fromkeys(("@@", *lexicon, "<unk>")))
    if not {"AH", "spn"} <= set(symbols):
        return symbols_only(symbols)
    return text_config(
        "phonemes", symbols, _UNSTRESSED | dict.fromkeys(PUNCTUATION, "spn") | _NO_GAPS
    )


def espnet_text(kind: TokenKind, symbols: Sequence[str], cleaned: bool, gaps: bool) -> TextConfig:
    """`cleaned` says that the "tacotron" cleaner ran first."""
    specials = {"end": symbols[-1], "unknown": "<unk>"}
    if kind == "phonemes":
        spellings = PLAIN_PAUSES if cleaned else _G2P_DROPS
        return text_config(
            kind, symbols, spellings | ({} if gaps else _NO_GAPS), spacing="spaced", **specials
        )
    spellings = {GAP: "<space>"}
    if cleaned:
        capitals = dict(zip(ascii_lowercase, ascii_uppercase, strict=True))
        spellings |= PLAIN_PAUSES | {"-": "<space>"} | capitals
    return text_config(kind, symbols, spellings, **specials)
