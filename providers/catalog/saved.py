"""The saved copies of model lists: one file for each provider's own list, and one for its part of models.dev.

So a start reads two small files for a provider. A file that is missing or damaged counts as an empty list.
"""

import hashlib
import stat
from functools import lru_cache
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict

from ...system.stamp import Stamp, stamp_from
from ..model import Endpoint
from .inventory import Inventory, ModelList
from .presets import vendor_of

MAX_FILE_BYTES = 16 << 20


class _File(BaseModel):
    model_config = ConfigDict(defer_build=True, allow_inf_nan=False)

    version: Literal[1]
    models: ModelList


def as_text(models: ModelList) -> str:
    return _File(version=1, models=models).model_dump_json(exclude_defaults=True) + "\n"


class SavedLists:
    """The folder of the saved lists."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def own_file(self, endpoint: Endpoint) -> Path:
        """The name depends on the address, so that one server's list is never taken for another's."""
        digest = hashlib.sha256(ascii((endpoint.name, endpoint.base_url)).encode()).hexdigest()
        return self.folder / f"provider-{digest[:32]}.json"

    def models_dev_file(self, provider_id: str) -> Path:
        return self.folder / f"models.dev-{provider_id}.json"

    def warnings(self) -> list[str]:
        """A warning for each file that exists but cannot be used."""
        advice = "Delete it, and run `galley models --refresh`."
        damaged = (path for path in sorted(self.folder.glob("*.json")) if _read(path) is None)
        return [f"{path} is ignored, because it is damaged or from a newer Galley. {advice}" for path in damaged]

    def of(self, endpoint: Endpoint) -> Inventory:
        vendor = vendor_of(endpoint)
        public = _read(self.models_dev_file(vendor.models_dev)) if vendor and vendor.models_dev else None
        return Inventory(endpoint, _read(self.own_file(endpoint)) or {}, public or {})


def _read(path: Path) -> ModelList | None:
    """None if the file is damaged. It is parsed again only if it has changed, because every step calls this."""
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode) or status.st_size > MAX_FILE_BYTES:
            return None
        return _parse(path, stamp_from(status))
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except OSError:
        return None


@lru_cache(maxsize=128)
def _parse(path: Path, stamp: Stamp) -> ModelList | None:
    try:
        return _File.model_validate_json(path.read_bytes()).models
    except ValueError:
        return None
