"""Galley from Python. These names, as docs/reference/python.md describes them, are all that is public."""

from ...providers.scripted import ScriptedProvider, call
from ..base.errors import GalleyError, UsageError
from .events import Event
from .functions import tool
from .requests import PermissionRequest
from .result import Result
from .session import Session, open_session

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
