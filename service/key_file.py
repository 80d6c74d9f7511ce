"""Parse a file of API keys. No error message includes a line's content."""

import re
from pathlib import Path
from typing import NamedTuple

from melserve.models.text_files import read_text_file

MIN_UNIFORM_KEY_LENGTH = 16  # of a key that has only letters, or no letter

_COMMENT = re.compile(r"(?:^|\s)#.*")
# RFC 6750's bearer token, plus the symbols of password generators after the first character.
_KEY = re.compile(r"(?!//)(?=.*[A-Za-z0-9])[\w+/-][\w.~+/!#$%&*?@^-]*=*", re.ASCII)
_HEADING = re.compile(
    r"[\W_]*(?:(?:melserve|x|api|access|auth|bearer)[_-]?)*(?:key|token)[\W_]*"
    r"|[a-z_.-]*(?:keys|tokens|secrets)(?:\.\w+)?[\W_]*"
    r"|(?:column|sheet|table)\d+",
    re.IGNORECASE,
)
_WORD_OR_NUMBER = re.compile(r"[A-Za-z]+|[^A-Za-z]+|[\d.]+E\+\d+")


class KeyFile(NamedTuple):
    keys: list[str]  # from the valid lines
    error: str | None  # describes the first invalid line


def _describe_invalid_entry(entry: str, entry_count: int) -> str | None:
    """Return the reason why `entry` is not a plausible key, or None if it is one."""
    if not _KEY.fullmatch(entry):
        return (
            "expected one key of ASCII letters, digits and -_.~+/, without spaces, quotes, "
            "a name or a bullet"
        )
    if _HEADING.fullmatch(entry):
        return "expected a key, found a heading"
    is_short = len(entry) < MIN_UNIFORM_KEY_LENGTH
    if entry_count > 1 and is_short and _WORD_OR_NUMBER.fullmatch(entry):
        return (
            f"a word or number of under {MIN_UNIFORM_KEY_LENGTH} characters could be a title; "
            "use a longer key"
        )
    return None


def read_key_file(path: Path) -> KeyFile:
    lines = (_COMMENT.sub("", line).strip() for line in read_text_file(path).split("\n"))
    entries = {line_number: entry for line_number, entry in enumerate(lines, 1) if entry}
    keys = []
    errors = []
    for line_number, entry in entries.items():
        if reason := _describe_invalid_entry(entry, len(entries)):
            errors.append(f"{path}, line {line_number}: {reason}. Start a comment with #")
        else:
            keys.append(entry)
    return KeyFile(keys, errors[0] if errors else None)
