"""The Agent Client Protocol (ACP). No other package imports its SDK."""

from typing import Any

Message = dict[str, Any]  # A JSON-RPC message, or an object inside one.
