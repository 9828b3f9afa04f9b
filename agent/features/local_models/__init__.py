"""Searches, downloads, lists and removes models that run on this machine."""

from ...core.feature import Feature

FEATURE = Feature(
    methods={
        "local-inference/models/list": ".methods:list_models",
        "local-inference/models/download": ".methods:download",
        "local-inference/models/delete": ".methods:delete",
        "local-inference/huggingface/search": ".methods:search",
        "local-inference/chat-templates/builtin/list": ".methods:list_templates",
    },
    notifications={"downloads/progress": ".methods:Progress"},
)
