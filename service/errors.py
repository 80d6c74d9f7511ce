"""Why the service turns a request away."""

from collections.abc import Iterable

from melserve.models.errors import InputError, MelserveError


class NotFoundError(InputError):
    def __init__(self, param: str, name: str, known: Iterable[str]) -> None:
        super().__init__(f"unknown {param} {name[:80]!r}; choose from: {', '.join(known)}", param)


class UnavailableError(MelserveError):
    """Nothing is wrong with the request: it may be sent again."""

    def __init__(self, message: str, code: str) -> None:
        super().__init__(message)
        self.code = code


class TooLargeError(MelserveError):
    pass


class UnauthorizedError(MelserveError):
    pass


class CrossSiteError(UnauthorizedError):
    """A browser sent the request for a page of another site."""


class DeadlineError(MelserveError):
    pass


class CancelledError(MelserveError):
    """The caller gave up."""


class StalledError(MelserveError):
    """The caller stopped reading, and its place was needed."""


# What the metrics and the log call a request's end. The first row that fits counts.
OUTCOMES: dict[type[object], str] = {
    type(None): "ok",
    InputError: "invalid",
    TooLargeError: "invalid",
    UnauthorizedError: "unauthorized",
    UnavailableError: "rejected",
    CancelledError: "cancelled",
    StalledError: "stalled",
    DeadlineError: "deadline",
    object: "error",
}


def outcome_of(error: BaseException | None) -> str:
    return next(outcome for kind, outcome in OUTCOMES.items() if isinstance(error, kind))
