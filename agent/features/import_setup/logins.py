"""Recognises the keys of models, which are never copied, and hides every other credential in what is shown."""

import os
import re
from collections.abc import Iterable

from ....providers.catalog.presets import PRESETS
from ....providers.model import CREDENTIAL_HEADER
from ....tools.secrets import HIDDEN, SHORTEST_KEY, Secrets
from ...config.other_agents.translation import Table
from ...config.settings import VARIABLE, redact_text

KEY_VARIABLES = {
    *(preset.key_variable for preset in PRESETS.values() if preset.key_variable and not preset.key_has_other_uses),
    *("ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN", "CODEX_API_KEY", "CURSOR_API_KEY", "OPENCODE_API_KEY"),
}
# The keys of Anthropic, OpenAI, OpenRouter, Google, Groq and xAI.
_VENDORS_KEY = re.compile(r"\b(?:sk-(?:ant|proj|svcacct|or)-|sk-(?=[^\W_]{32})|AIza|gsk_|xai-(?=[^\W_]{32}))[\w-]{32,}")
_FEWEST_CHARACTERS = 13  # A key has at least this many different ones. An example such as sk-ant-xxxx… does not.
_LABELLED_CREDENTIAL = re.compile(
    rf"""(bearer +|(?:key|token|secret|password)["']?[=: ] *["']?)(?=[\w.+=-]{{0,200}}\d)[\w.+=-]{{{SHORTEST_KEY},}}""",
    re.IGNORECASE,
)


def holds_login(text: str) -> bool:
    if any(len(set(key)) >= _FEWEST_CHARACTERS for key in _VENDORS_KEY.findall(text)):
        return True
    return any(len(key := os.environ.get(name, "").strip()) >= SHORTEST_KEY and key in text for name in KEY_VARIABLES)


def is_login(name: str, value: str) -> bool:
    """For an environment variable of a server. A placeholder such as "ollama" is no login."""
    is_long = len(VARIABLE.sub(r"\2", value)) >= SHORTEST_KEY
    return holds_login(value) or (name in KEY_VARIABLES and is_long)


class CredentialHider:
    """Hides the servers' tokens, and what looks like a token, wherever a rule or a hook repeats it."""

    def __init__(self, servers: Iterable[Table]) -> None:
        self._secrets = Secrets()
        for name in KEY_VARIABLES:
            self._secrets.add(None, os.environ.get(name))
        for server in servers:
            for name, value in (*server.get("env", {}).items(), *server.get("headers", {}).items()):
                if CREDENTIAL_HEADER.search(name) and not VARIABLE.search(value):
                    self._secrets.add(None, value.strip().rpartition(" ")[2])  # without a scheme, such as Bearer

    def hide(self, text: str) -> str:
        text = _LABELLED_CREDENTIAL.sub(rf"\1{HIDDEN}", _VENDORS_KEY.sub(HIDDEN, text))
        return redact_text(text, self._secrets)
