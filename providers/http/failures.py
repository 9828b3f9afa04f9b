"""Turn what went wrong, in any dialect, into a typed error that says what to do."""

import json
import re
import time
from email.utils import parsedate_to_datetime
from typing import Any, cast

import httpx2

from ..errors import (
    AdaptedError,
    AuthError,
    ContextOverflowError,
    ModelError,
    PassingError,
    RejectedError,
    UnreachableError,
)
from ..messages import JsonObject
from ..model import Endpoint, Model

MAX_REASON = 600
MAX_EVIDENCE = 4000
MAX_WAIT = 120  # seconds of Retry-After that are worth sitting through

# An error inside a stream has no HTTP status, so its code stands for one.
STATUS_OF_CODE = {
    "authentication_error": 401,
    "invalid_api_key": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "request_too_large": 413,
    "rate_limit_error": 429,
    "rate_limit_exceeded": 429,
    # Bedrock's. Its modelStreamErrorException is a 424, but asks for another try.
    "validationException": 400,
    "modelTimeoutException": 408,
    "throttlingException": 429,
    "internalServerException": 500,
    "modelStreamErrorException": 500,
    "serviceUnavailableException": 503,
}
BAD_REQUEST_CODE = re.compile(r"invalid|bad.?request|policy|image|mismatch|content_filter", re.IGNORECASE)
BAD_KEY = re.compile(r"api.key.not.valid|(invalid|incorrect).api.key", re.IGNORECASE)
SPENT_QUOTA = re.compile(
    r"insufficient.(quota|balance|credits)|credit balance is too low|exceeded_current_quota|usage.limit"
    r"|spending limit|(out of|no) credits",
    re.IGNORECASE,
)
QUOTA = re.compile(r"exceeded your current quota|per.day|daily", re.IGNORECASE)  # spent, unless a wait is named
THROTTLE = re.compile(r"rate.limit|throttl|too many requests|tokens per (min|day)|please wait", re.IGNORECASE)
OVERFLOW = re.compile(
    r"context.(length|window|size|limit|overflow)|(prompt|input|request) (is )?too (long|large)|maximum prompt length"
    r"|input token count.{0,40}exceeds|reduce the length of the (messages|prompt)|exceeded model token limit"
    r"|prompt token count.{0,40}exceeds|input tokens exceed|range of input length|maximum model length"
    r"|prompt exceeds max|too many (input )?tokens|token limit exceeded|tokens \+ .?max_new_tokens"
    r"|input length.{0,40}exceeds|total message size|input.{0,20}exceeds the max",
    re.IGNORECASE,
)
OUTPUT_LIMIT = re.compile(r"max_(completion_)?tokens.? must be less than or equal", re.IGNORECASE)  # names the window
# Refusals that some servers send as a 404 or a 500.
MISFILED = re.compile(
    r"support image input|(image|audio) input is not supported|failed to (load|decode|process) image"
    r"|missing data required for image|roles must alternate",
    re.IGNORECASE,
)
STATED_WAIT = re.compile(r"(?:try again|retry) (?:in|after) ((?:\d{1,9}(?:\.\d+)? ?(?:ms|h|m|s))+)", re.IGNORECASE)
SECONDS = {"h": 3600, "m": 60, "s": 1, "ms": 0.001}


def from_response(endpoint: Endpoint, response: httpx2.Response, body: str) -> ModelError:
    """The error of a response that is not an event stream."""
    if response.is_redirect:
        target = _quote(endpoint, response.headers.get("location", "another address"))
        return ModelError(f"{endpoint.name} redirects to {target} If you trust it, change {_setting(endpoint)}.")
    try:
        document = json.loads(body)
    except (ValueError, RecursionError):
        document = body
    if not response.is_success:
        return classify(endpoint, document or response.reason_phrase, response.status_code, _wait(response.headers))
    if isinstance(document, dict) and cast(JsonObject, document).get("error"):
        return classify(endpoint, document)
    kind = _quote(endpoint, response.headers.get("content-type", "no content type"))
    return ModelError(f"{endpoint.name} did not answer with an event stream, but {kind} Check {_setting(endpoint)}.")


def from_network(endpoint: Endpoint, error: Exception) -> ModelError:
    if isinstance(error.__cause__, httpx2.RequestError):  # wrapped by an SDK
        error = error.__cause__
    reason = _quote(endpoint, str(error) or type(error).__name__)
    if isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError):
        return UnreachableError(
            f"Cannot reach {endpoint.name} at {_address(endpoint)}: {reason}",
            advice=f"Check that the server is running, and {_setting(endpoint)}.",
        )
    return PassingError(f"The connection to {endpoint.name} broke: {reason}")


def from_silence(endpoint: Endpoint, setting: str) -> ModelError:
    return PassingError(
        f"{endpoint.name} was silent for {getattr(endpoint, setting):g} seconds.",
        advice=f"Try again, or raise {_setting(endpoint, setting)}.",
    )


def from_malformed(endpoint: Endpoint, event: str) -> ModelError:
    return PassingError(
        f"{endpoint.name} sent an event that is not {endpoint.api}: {_quote(endpoint, event)}",
        advice=f"Try again, or check {_setting(endpoint, 'api')}.",
    )


def from_lesson(model: Model, error: RejectedError, change: str) -> ModelError:
    reason = _quote(model.endpoint, error.words)
    return AdaptedError(f"{model.id} refused the request: {reason} It will be asked {change}.", retry_after=0)


def classify(endpoint: Endpoint, document: Any, status: int | None = None, wait: float | None = None) -> ModelError:
    """The error that a vendor reports, in a response's body or, with no status, in an event."""
    reason, codes = _reason_and_codes(document)
    evidence = " ".join([reason, *codes])
    said = f"{endpoint.name} answered {status}" if status else f"{endpoint.name} reported an error"
    said = f"{said}: {_quote(endpoint, reason)}"
    status = status or next(filter(None, map(_status_of, codes)), 500)
    wait = _stated_wait(reason) if wait is None else wait
    throttled = status == 429 or THROTTLE.search(evidence)
    if status == 401 or BAD_KEY.search(evidence):
        return AuthError(f"{said} {endpoint.key_advice}")
    if status == 402 or SPENT_QUOTA.search(evidence) or (throttled and wait is None and QUOTA.search(evidence)):
        return ModelError(f"{said} Add credit to the account, or choose another model.")
    if throttled and "request too large" in reason.lower():  # no wait makes room for it
        return ModelError(f"{said} Raise the account's rate limit, or choose another model.")
    if not throttled and (status == 413 or (OVERFLOW.search(evidence) and not OUTPUT_LIMIT.search(reason))):
        return ContextOverflowError(f"{said} Start a new session, or choose a model with a larger window.")
    if MISFILED.search(reason):
        status = 400
    if wait and wait > MAX_WAIT:
        until = time.strftime("%Y-%m-%d %H:%M %Z", time.localtime(time.time() + wait))
        return ModelError(f"{said} It asks to wait until {until}. Come back then, or choose another model.")
    if throttled or status in (408, 409) or (status >= 500 and status != 501):
        return PassingError(said, wait, advice="Try again later.")
    if status == 403:
        return ModelError(f"{said} Check that the account may use this model.")
    if status in (404, 405, 501):
        return ModelError(f"{said} Check the model's name, and {_setting(endpoint)}.")
    return RejectedError(f"{said} Check the model's name and settings, or choose another model.", _words(reason, codes))


def _reason_and_codes(document: Any) -> tuple[str, list[str]]:
    match document:
        case [inner] | {"error": dict() as inner}:  # pyright: ignore[reportUnknownVariableType]
            return _reason_and_codes(inner)
        case dict():
            fields = cast(JsonObject, document)
            reason = fields.get("message") or fields.get("error") or fields.get("detail") or fields
            match fields:
                case {"metadata": {"raw": str(upstream)}}:  # OpenRouter's own message is "Provider returned error"
                    reason = f"{reason}: {upstream}"
                case _:
                    pass
            names = ("status_code", "code", "type", "param")
            return str(reason)[:MAX_EVIDENCE], [str(fields[name]) for name in names if fields.get(name)]
        case _:
            return str(document), []


def _words(reason: str, codes: list[str]) -> str:
    """A code or a parameter's name may be all that tells what was refused."""
    telling = [code for code in codes if code not in reason and not code.isdigit() and code != "invalid_request_error"]
    return f"{reason} ({', '.join(telling)})" if telling else reason


def _status_of(code: str) -> int | None:
    if re.fullmatch(r"[45]\d\d", code):
        return int(code)
    return STATUS_OF_CODE.get(code) or (400 if BAD_REQUEST_CODE.search(code) else None)


def _stated_wait(reason: str) -> float | None:
    if not (stated := STATED_WAIT.search(reason)):
        return None
    return sum(float(number) * SECONDS[unit] for number, unit in re.findall(r"([\d.]+) ?(ms|h|m|s)", stated[1].lower()))


def _wait(headers: httpx2.Headers) -> float | None:
    if re.fullmatch(r"\d{1,12}", milliseconds := headers.get("retry-after-ms", "")):
        return int(milliseconds) / 1000
    value = headers.get("retry-after", "")
    if re.fullmatch(r"\d{1,9}(\.\d+)?", value):
        return float(value)
    try:
        return max(0, parsedate_to_datetime(value).timestamp() - time.time())
    except (ValueError, OverflowError):
        return None


def _quote(endpoint: Endpoint, text: str) -> str:
    """A server's words as one short, printable sentence without any credential."""
    text = endpoint.without_secrets(text)
    text = " ".join("".join(letter if letter.isprintable() else " " for letter in text[:MAX_REASON]).split())
    return text if text.endswith((".", "!", "?")) else f"{text}."


def _address(endpoint: Endpoint) -> str:
    url = httpx2.URL(endpoint.base_url.strip())
    return f"{url.scheme}://{url.netloc.decode()}{url.path}"  # without a password or a query, which may hold a key


def _setting(endpoint: Endpoint, name: str = "base_url") -> str:
    return f"{name} in [providers.{endpoint.name}]"
