"""A vendor's own web search: which servers have one, and what the reply to a search request holds."""

from dataclasses import dataclass

from ..messages import AssistantMessage, JsonObject
from ..model import Endpoint
from .quirks import vendor_at, vendor_name

# The vendors that search, by dialect. A server that is merely compatible with one of them does not, nor does Bedrock.
SEARCHING_VENDORS = {
    "anthropic": ("anthropic", "vertex"),
    "openai-responses": ("openai", "azure"),
    "openai-chat": ("openrouter",),
}


def can_search(endpoint: Endpoint) -> bool:
    if vendor_name(endpoint) == "chatgpt":  # It has OpenAI's address, but whether it searches depends on the account.
        return False
    by_cloud = {"aws": "bedrock", "google": "vertex", "azure": "azure"}.get(endpoint.cloud or "")
    vendor = by_cloud or vendor_at(endpoint.base_url) or endpoint.like or endpoint.name
    return vendor in SEARCHING_VENDORS.get(endpoint.api, ())


@dataclass(frozen=True, slots=True)
class Source:
    url: str
    title: str = ""
    text: str = ""


@dataclass(frozen=True, slots=True)
class SearchReply(AssistantMessage):
    """The reply to a request with `web_search`. It is never stored, or sent as a part of the conversation."""

    sources: tuple[Source, ...] = ()  # those that the text cites come first
    searches: int = 0  # how many searches the vendor charges for
    errors: tuple[str, ...] = ()  # the vendor's word for each search that failed
    # If the vendor has paused, the reply as it was sent. A request that ends with this message goes on from there.
    paused: tuple[JsonObject, ...] = ()
