"""The errors of a model call. A message names the cause and says what to do. The class decides on a retry."""


class ModelError(Exception):
    """A failed model call. It is not retried, unless it is a PassingError."""


class PassingError(ModelError):
    """A temporary failure that is retried, such as a server error, a lost connection or a broken stream."""

    def __init__(self, cause: str, retry_after: float | None = None, advice: str = "Try again.") -> None:
        super().__init__(f"{cause} {advice}")
        self.cause = cause  # the message without the advice, which is shown while Galley is still retrying
        self.retry_after = retry_after


class AdaptedError(PassingError):
    """The server rejected the request, and the provider has adjusted how it asks. The retry can follow at once."""


class BusyError(PassingError):
    """The server is overloaded, or a rate limit is reached. Only waiting helps, so this is retried for longer."""


class UnreachableError(PassingError):
    """No connection could be made. The usual cause is a wrong address, so this gets fewer retries."""


class AuthError(ModelError):
    """The key is missing or wrong."""


class RejectedError(ModelError):
    """The server rejected something in the request. `words` is the reason that the server gave."""

    def __init__(self, message: str, words: str = "") -> None:
        super().__init__(message)
        self.words = words


class ContextOverflowError(RejectedError):
    """The request does not fit the model's context window."""
