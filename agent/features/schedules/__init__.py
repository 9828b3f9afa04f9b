"""Runs recipes at the times of a cron expression, with nobody to ask."""

from ...core.feature import Feature

FEATURE = Feature()
