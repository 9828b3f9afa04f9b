"""Galley's Python API. Only the names below are public, and docs/reference/python.md describes them."""

from ...providers.scripted import ScriptedProvider, call
from ..base.errors import GalleyError, UsageError
from .functions import tool
from .session import Session, open_session
from .values import Event, PermissionRequest, Result

__all__ = [
    "Event",
    "GalleyError",
    "PermissionRequest",
    "Result",
    "ScriptedProvider",
    "Session",
    "UsageError",
    "call",
    "open_session",
    "tool",
]
