"""Warnings for the caller, kept few and short whatever the text."""

MAX_WARNINGS = 20
_MAX_GUESSES = 10  # so that they cannot crowd out what was left out
_MAX_QUOTE = 40
_OVERFLOW = "Further warnings about the text were left out."
_GUESS = "Guessed the pronunciation of"


def quote(text: str) -> str:
    """A short, printable excerpt of the caller's text."""
    return repr(text if len(text) <= _MAX_QUOTE else text[:_MAX_QUOTE] + "...")


def warn(warnings: list[str], message: str) -> None:
    if message in warnings:
        return
    guesses = sum(warning.startswith(_GUESS) for warning in warnings)
    is_full = len(warnings) - (_OVERFLOW in warnings) >= MAX_WARNINGS
    if is_full or (guesses >= _MAX_GUESSES and message.startswith(_GUESS)):
        message = _OVERFLOW
    if message not in warnings:
        warnings.append(message)


def left_out(text: str, what: str) -> str:
    return f"Left out {what} {quote(text)}."


def warn_unspoken(warnings: list[str], text: str) -> None:
    warn(warnings, f"Could not speak {quote(text)}; it was left out.")


def warn_guessed(warnings: list[str], word: str) -> None:
    warn(warnings, f"{_GUESS} {quote(word)}.")
