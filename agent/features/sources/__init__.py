"""Lets a client list, read, save and delete skills, agents and commands."""

from ...core.feature import Feature

FEATURE = Feature(
    methods={
        "sources/list": ".methods:list_sources",
        "sources/read": ".methods:read",
        "sources/save": ".methods:save",
        "sources/delete": ".methods:delete",
    }
)
