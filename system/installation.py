"""How Galley itself was installed."""

import sys
from pathlib import Path


def is_uv_tool() -> bool:
    """These files mark an environment that `uv tool install` made, and one in the cache of uvx."""
    own = Path(sys.prefix)
    return (own / "uv-receipt.toml").exists() or (own.parent.parent / "CACHEDIR.TAG").exists()
