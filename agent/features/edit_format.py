"""Offers each model the way of editing that it was trained on: `edit` or `apply_patch`."""

from ...providers.catalog import prefers_patches
from ...providers.errors import ModelError
from ...tools.base import Tool
from ...tools.files.edit import EDIT
from ..base.errors import GalleyError
from ..core.feature import Feature, Hook, ModelAccess, Phase


class EditFormat(Hook):
    phase = Phase.CONTEXT

    def __init__(self, model: ModelAccess) -> None:
        self._model = model

    async def offer_tools(self, tools: list[Tool]) -> list[Tool]:
        try:
            wants_patches = prefers_patches(self._model.current)
        except (GalleyError, ModelError):  # A client may list and call tools while no model is set up.
            return tools
        if EDIT in tools and not wants_patches:
            return tools
        from ...tools.files.apply_patch import APPLY_PATCH

        wanted = APPLY_PATCH if wants_patches else EDIT
        return [wanted if tool in (EDIT, APPLY_PATCH) else tool for tool in tools]


FEATURE = Feature(lambda context: [EditFormat(context.model)], in_subagents=True)
