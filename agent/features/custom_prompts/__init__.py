"""Lets the user change and reset Galley's own prompts."""

from ...core.feature import Feature

FEATURE = Feature()
