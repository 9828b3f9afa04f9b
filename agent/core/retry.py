"""The one retry layer. Providers never retry, and their SDKs' own retries are off."""

import random
from collections.abc import Callable

from tenacity import AsyncRetrying, RetryCallState, retry_if_exception_type

from ...providers.errors import AdaptedError, PassingError, UnreachableError

TRIES = 5
TRIES_IF_UNREACHABLE = 3
MAX_ADAPTATIONS = 20  # More than a provider can make, so that only one that repeats itself is stopped.
FIRST_PAUSE = 0.5  # Seconds. It doubles with each further fault.
JITTER = 0.25


def retrying(tell: Callable[[str], None]) -> AsyncRetrying:
    """The retries of one request, each of which is announced through `tell`.

    An AdaptedError means that the provider has changed the request to suit the server. That is not a fault, so it
    uses up no try and lengthens no pause.
    """
    faults = 0

    def count(state: RetryCallState) -> None:
        nonlocal faults
        faults += not isinstance(_error(state), AdaptedError)

    def pause(state: RetryCallState) -> float:
        asked = _error(state).retry_after
        return FIRST_PAUSE * 2 ** (faults - 1) + random.uniform(0, JITTER) if asked is None else asked

    def enough(state: RetryCallState) -> bool:
        tries = TRIES_IF_UNREACHABLE if isinstance(_error(state), UnreachableError) else TRIES
        return faults >= tries or state.attempt_number - faults > MAX_ADAPTATIONS

    def announce(state: RetryCallState) -> None:
        when = f" in {state.upcoming_sleep:.1f} s" if state.upcoming_sleep else ""
        tell(f"{_error(state).cause} Trying again{when}.")

    passing = retry_if_exception_type(PassingError)
    return AsyncRetrying(retry=passing, after=count, wait=pause, stop=enough, before_sleep=announce, reraise=True)


def _error(state: RetryCallState) -> PassingError:
    error = state.outcome and state.outcome.exception()
    assert isinstance(error, PassingError)
    return error
