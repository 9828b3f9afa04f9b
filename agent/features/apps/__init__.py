"""Gives a client what it needs to show the user interfaces of MCP Apps servers."""

from ...core.feature import Feature

FEATURE = Feature()
