"""Shares an encrypted session through Nostr relays."""

from ...core.feature import Feature

FEATURE = Feature()
