"""Follows the editor's open documents, and suggests the next edit near the cursor."""

from ...core.feature import Feature

FEATURE = Feature()
