"""Finds stored sessions by their text, for `galley sessions search` and for clients."""

from ...core.feature import Feature

FEATURE = Feature(methods={"session/search": ".methods:search"})
