"""Lets a client browse the providers, store their keys, and add providers of its own."""

from ...core.feature import Feature

FEATURE = Feature(
    methods={
        "providers/catalog/list": ".catalog:list_providers",
        "providers/canonical-model-info": ".catalog:describe_model",
        "providers/inventory/refresh": ".catalog:refresh",
        "providers/secrets/list": ".keys:list_keys",
        "providers/secrets/set": ".keys:set_key",
        "providers/secrets/delete": ".keys:delete_key",
        "providers/custom/save": ".custom:save",
        "providers/custom/delete": ".custom:delete",
    }
)
