"""Refusals that only the API makes, and the HTTP status of every failure."""

import logging

from antiphon.errors import AntiphonError, InvalidInput, Overloaded, Unavailable, place_of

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


_STATUSES = {
    InvalidInput: 400,
    Unauthorized: 401,
    Forbidden: 403,
    NotFound: 404,
    Conflict: 409,
    TooLarge: 413,
    Overloaded: 429,
    Unavailable: 503,
}


def status_of(error: AntiphonError) -> int:
    return next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 500)


def log_unexpected(error: BaseException) -> None:
    """Log where it happened, without its message, which may quote a caller's data."""
    log.error("Unexpected %s\n%s", type(error).__name__, place_of(error))
