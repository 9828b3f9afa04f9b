"""The errors of a model call. A message names the cause and says what to do. The class decides on a retry."""

from importlib.util import find_spec

# The modules that each extra of the package installs. The agent has extras too, and takes its advice from here.
EXTRAS = {
    "bedrock": ("boto3",),
    "dictation": ("av", "pywhispercpp"),
    "nostr": ("nostr_sdk",),
    "serve": ("hypercorn", "starlette"),
    "vertex": ("google.auth", "requests"),
}


def has_extra(extra: str) -> bool:
    try:
        return all(map(find_spec, EXTRAS[extra]))
    except ModuleNotFoundError:  # The parent of a dotted name is missing.
        return False


def install_advice(extra: str) -> str:
    """The command also names the extras that are installed, since uv removes those that it is not given."""
    wanted = ",".join(it for it in EXTRAS if it == extra or has_extra(it))
    return f"In Galley's clone, run: uv tool install '.[{wanted}]'"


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
