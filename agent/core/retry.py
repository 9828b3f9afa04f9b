"""The one retry layer. Providers never retry, and their SDKs' own retries are off."""

import random
from collections.abc import Awaitable, Callable
from typing import Any

from tenacity import AsyncRetrying, RetryCallState, retry_if_exception_type

from ...providers.errors import AdaptedError, BusyError, PassingError, UnreachableError

TRIES = 5
TRIES_IF_UNREACHABLE = 3
MAX_ADAPTATIONS = 20  # More than a provider can make, so that only one that repeats itself is stopped.
FIRST_PAUSE = 0.5  # Seconds. It doubles with each further failure.
LONGEST_PAUSE = 15  # Seconds, unless the server asks for more.
BUSY_WAIT = 120  # Seconds of pauses, in all, before Galley gives up on a busy server.
JITTER = 0.25


def retrying(tell: Callable[[str], None], *, waits_if_busy: bool = True) -> Callable[..., Awaitable[Any]]:
    """Returns a function that calls `send` until it succeeds. Each retry is announced through `tell`."""

    async def tries(send: Callable[..., Awaitable[Any]], *arguments: object) -> Any:
        # Tenacity is set up only after a failure, since it leaves objects that wait for a full garbage collection.
        try:
            return await send(*arguments)
        except PassingError as error:
            first_failure = [error]

        async def one_try() -> Any:
            if first_failure:
                raise first_failure.pop()
            return await send(*arguments)

        return await _retries(tell, waits_if_busy)(one_try)

    return tries


def _retries(tell: Callable[[str], None], waits_if_busy: bool) -> AsyncRetrying:
    """The pauses and the limits for one request.

    An AdaptedError means that the provider has changed the request to suit the server. That is not a failure, so it
    uses up no try and lengthens no pause. The refusals of a busy server are limited by time, and not by number.
    """
    faults = refusals = 0

    def count(state: RetryCallState) -> None:
        nonlocal faults, refusals
        if is_waited_for(state):
            refusals += 1
        elif not isinstance(_error(state), AdaptedError):
            faults += 1

    def is_waited_for(state: RetryCallState) -> bool:
        return waits_if_busy and isinstance(_error(state), BusyError)

    def pause(state: RetryCallState) -> float:
        own = min(FIRST_PAUSE * 2 ** (faults + refusals - 1), LONGEST_PAUSE) + random.uniform(0, JITTER)
        if (asked := _error(state).retry_after) is None:
            return own
        # A server that keeps asking for short pauses has been wrong about them, and is not asked that often.
        return max(asked, own) if is_waited_for(state) and refusals >= TRIES else asked

    def enough(state: RetryCallState) -> bool:
        if is_waited_for(state):
            return refusals >= TRIES and state.idle_for >= BUSY_WAIT
        tries = TRIES_IF_UNREACHABLE if isinstance(_error(state), UnreachableError) else TRIES
        return faults >= tries or state.attempt_number - faults - refusals > MAX_ADAPTATIONS

    def announce(state: RetryCallState) -> None:
        when = f" in {state.upcoming_sleep:.1f} s" if state.upcoming_sleep else ""
        tell(f"{_error(state).cause} Trying again{when}.")

    passing = retry_if_exception_type(PassingError)
    return AsyncRetrying(retry=passing, after=count, wait=pause, stop=enough, before_sleep=announce, reraise=True)


def _error(state: RetryCallState) -> PassingError:
    error = state.outcome and state.outcome.exception()
    assert isinstance(error, PassingError)
    return error
