"""Refusals that depend on who is calling, and the logging of errors that nobody expected."""

import logging

from antiphon.errors import AntiphonError, Overloaded, place_of

log = logging.getLogger(__name__)


class Unauthorized(AntiphonError):
    """The key, ticket or link is missing, wrong or no longer valid."""


class Forbidden(AntiphonError):
    """The caller is known, and may not do this."""


class NotFound(AntiphonError):
    """Missing, expired or another project's: the caller cannot tell which."""


class Conflict(AntiphonError):
    """It contradicts what is already stored."""


class TooLarge(AntiphonError):
    """The request body is over the limit."""


class RateLimited(Overloaded):
    """A limit over a period is used up, so it is known when to try again."""

    def __init__(self, message: str, seconds_left: float) -> None:
        super().__init__(message)
        self.seconds_left = seconds_left


def log_unexpected(error: BaseException) -> None:
    """Log where it happened, without its message, which may quote a caller's data."""
    log.error("Unexpected %s\n%s", type(error).__name__, place_of(error))
