"""Shares an encrypted session through Nostr relays, and imports one from its link."""

from ...core.feature import Feature

FEATURE = Feature(
    methods={"session/share/nostr": ".methods:share", "session/import": ".methods:import_"},
    unavailable=".sharing:unavailable",
)
