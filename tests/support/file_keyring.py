"""A keyring in the JSON file that KEYRING_FILE names, so that several processes can share it."""

import json
import os
from pathlib import Path

from keyring.backend import KeyringBackend


class FileKeyring(KeyringBackend):
    priority = 5

    def get_password(self, service, username):
        return json.loads(Path(os.environ["KEYRING_FILE"]).read_text()).get(f"{service} {username}")

    def set_password(self, service, username, password):
        Path(os.environ["KEYRING_FILE"]).write_text(json.dumps({f"{service} {username}": password}))
