"""Failures that the user can put right. Each message says what to change."""


class MelserveError(Exception):
    """Shown to the user as it is, without a traceback."""


class VoiceError(MelserveError):
    """A voice, vocoder or checkpoint cannot be loaded."""


class TrainingError(MelserveError):
    """A corpus or an output folder cannot be used, or training cannot go on."""


class TextFileError(MelserveError):
    """A text file cannot be read, or is not UTF-8."""


class InputError(MelserveError):
    """A request cannot be served as it is; `param` names the field."""

    def __init__(self, message: str, param: str = "text") -> None:
        super().__init__(message)
        self.param = param


class NothingToSpeakError(InputError):
    """A text without one word that the voice can say."""
