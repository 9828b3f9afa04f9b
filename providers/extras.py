"""The extras of the package. The agent has extras too, and takes its advice from here."""

import json
import shlex
import sys
from importlib.util import find_spec

from ..system.installation import is_uv_tool

# The modules that each extra of the package installs.
EXTRAS = {
    "bedrock": ("boto3",),
    "dictation": ("av", "pywhispercpp"),
    "nostr": ("nostr_sdk",),
    "serve": ("hypercorn", "starlette"),
    "vertex": ("google.auth", "requests"),
}


def has_extra(extra: str) -> bool:
    try:
        return all(map(find_spec, EXTRAS[extra]))
    except ModuleNotFoundError:  # The parent of a dotted name is missing.
        return False


def install_advice(extra: str) -> str:
    """The command also names the extras that are installed, since uv removes those that it is not given."""
    wanted = ",".join(it for it in EXTRAS if it == extra or has_extra(it))
    from importlib import metadata  # It is slow to load.

    package = metadata.distribution("galley-acp")
    origin = json.loads(package.read_text("direct_url.json") or "{}")  # The installer records the source here.
    if not origin or origin.get("dir_info", {}).get("editable"):
        return f"In Galley's clone, run: uv tool install '.[{wanted}]'"
    source = origin["url"]
    if vcs := origin.get("vcs_info"):
        source = "@".join(filter(None, [f"{vcs['vcs']}+{source}", vcs.get("requested_revision")]))
    installer = _installer((package.read_text("INSTALLER") or "").strip())
    return f"Run: {shlex.join([*installer, f'galley-acp[{wanted}] @ {source}'])}"


def _installer(name: str) -> list[str]:
    if name == "pip":
        return [sys.executable, "-m", "pip", "install"]
    if is_uv_tool():
        return ["uv", "tool", "install"]
    return ["uv", "pip", "install", "--python", sys.executable]
