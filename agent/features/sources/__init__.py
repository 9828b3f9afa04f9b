"""Lets a client list, read, save and delete skills, agents and commands."""

from ...core.feature import Feature

FEATURE = Feature()
