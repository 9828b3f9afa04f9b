"""Galley from Python. These names, as docs/reference/python.md describes them, are all that is public."""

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
