import json

import pytest


class Record:
    """A command that stores each input that it gets."""

    def __init__(self, path):
        self.path, self.command = path, f"cat >>{path}"

    def __call__(self):
        return [json.loads(line) for line in self.path.read_text().splitlines()] if self.path.exists() else []


@pytest.fixture
def record(tmp_path):
    return Record(tmp_path / "inputs.jsonl")
