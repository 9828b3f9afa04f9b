"""Searches, downloads, lists and removes models that run on this machine."""

from ...core.feature import Feature

FEATURE = Feature()
