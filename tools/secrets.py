"""Keeps keys away from child processes, from logs and from the model."""

import os
import threading

HIDDEN = "[key hidden by Galley]"
# Local servers take placeholders such as "ollama" for a key. Those are not secret, and occur in ordinary text.
SHORTEST_KEY = 12


class Secrets:
    """The keys of the process, or those of one session. A session's also covers all that its `parent` has or gets."""

    def __init__(self, parent: "Secrets | None" = None) -> None:
        self._parent = parent
        self._own_variables: set[str] = set()
        self._own_values: list[str] = []
        self._lock = threading.Lock()  # Keys are looked up in threads too.

    @property
    def _variables(self) -> set[str]:
        return self._own_variables | self._parent._variables if self._parent else self._own_variables

    @property
    def _values(self) -> list[str]:
        """The longest come first, since one key may contain another."""
        inherited = self._parent._values if self._parent else []
        if inherited and self._own_values:
            return sorted({*inherited, *self._own_values}, key=len, reverse=True)
        return inherited or self._own_values

    def add(self, variable: str | None, value: str | None) -> None:
        """Register a key, and the environment variable that it is looked for in."""
        if variable:
            self._own_variables.add(variable)
        if value and len(value := value.strip()) >= SHORTEST_KEY:
            with self._lock:
                self._own_values = sorted({*self._own_values, value}, key=len, reverse=True)

    def hide(self, text: str) -> str:
        for value in self._values:
            text = text.replace(value, HIDDEN)
        return text

    def split_unfinished(self, text: str) -> tuple[str, str]:
        """Split off the longest ending that the next piece of a stream could complete to a key."""
        split = len(text)
        for value in self._values:
            start = text.find(value[0], max(0, len(text) - len(value)))
            while start >= 0 and not value.startswith(text[start:]):
                start = text.find(value[0], start + 1)
            if start >= 0:
                split = min(split, start)
        return text[:split], text[split:]

    def environment(self) -> dict[str, str]:
        """This process's environment, without any variable that is meant for a key or holds one."""
        names = self._variables
        return {name: value for name, value in os.environ.items() if name not in names and self.hide(value) == value}
