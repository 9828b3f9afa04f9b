"""Turns speech into text, for a client and for a model that takes no audio."""

from ...core.feature import Feature

FEATURE = Feature()
