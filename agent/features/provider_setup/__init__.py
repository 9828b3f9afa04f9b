"""Lets a client browse the providers, store their keys, and add providers of its own."""

from ...core.feature import Feature

FEATURE = Feature()
