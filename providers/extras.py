"""The extras of the package. The agent has extras too, and takes its advice from here."""

from importlib.util import find_spec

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
    return f"In Galley's clone, run: uv tool install '.[{wanted}]'"
