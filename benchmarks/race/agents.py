"""The agents of agents.toml: how each is installed, configured and started."""

import os
import subprocess
import sys
import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from string import Template
from tempfile import TemporaryDirectory
from typing import Any

from . import CHECKOUT, RIG, Figures, Json

DIALECTS = {
    "galley": {"api": "openai-chat", "base": "$url/v1"},
    "galley-responses": {"api": "openai-responses", "base": "$url/v1"},
    "galley-anthropic": {"api": "anthropic", "base": "$url"},
}
PEERS = ("goose", "pi", "codex", "fast-agent")
NAMES = (*DIALECTS, *PEERS, "floor")
BASELINE = "baseline-"  # Before the name of a dialect, this stands for the other Galley that --baseline gives.


def fill(value: Any, **names: object) -> Any:
    """Substitute $name in every string of a nested value."""
    if isinstance(value, list):
        return [fill(item, **names) for item in value]
    if isinstance(value, dict):
        return {key: fill(item, **names) for key, item in value.items()}
    return Template(value).safe_substitute(names)


@dataclass(frozen=True)
class Agent:
    name: str
    peers: Path
    folder: Path
    command: list[str]
    tools: dict[str, Json]
    npm: list[str] = field(default_factory=list)
    pypi: list[str] = field(default_factory=list)
    env: dict[str, str] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)

    def prepare(self, home: Path, url: str) -> tuple[list[str], dict[str, str]]:
        """Write the agent's configuration. Returns its command and its whole environment."""
        names = {"home": home, "url": url, "peers": self.peers, "rig": RIG, "python": sys.executable}
        (home / "tmp").mkdir(parents=True, exist_ok=True)
        for name, text in self.files.items():
            (home / name).parent.mkdir(parents=True, exist_ok=True)
            (home / name).write_text(fill(text, **names))
        own = [self.folder / "node_modules/.bin", self.folder / "bin"]
        path = os.pathsep.join(map(str, [*own, self.peers / "node/bin", self.peers / "utils/bin", os.defpath]))
        env = {"PATH": path, "HOME": str(home), "TMPDIR": str(home / "tmp"), "LANG": "C.UTF-8"}
        return fill(self.command, **names), env | fill(self.env, **names)

    def install(self) -> None:
        if self.npm:
            self._run("npm", "install", "--prefix", self.folder, "--ignore-scripts", "--no-audit", *self.npm)
        else:
            self._install_python(*self.pypi)

    def install_checkout(self) -> None:
        with TemporaryDirectory() as built:
            # By way of the sdist, so that no stale file of build/ gets into the wheel.
            self._run("uv", "build", "--quiet", "--out-dir", built, CHECKOUT)
            self._install_python(*Path(built).glob("*.whl"))

    def sizes(self) -> Figures:
        found = [(path.suffix, path.lstat()) for path in self.folder.rglob("*")]
        files = {status.st_ino: (suffix, status.st_blocks * 512 / 2**20) for suffix, status in found}.values()
        return {
            "install_mb": sum(size for _, size in files),
            "install_without_bytecode_mb": sum(size for suffix, size in files if suffix != ".pyc"),
        }

    def _install_python(self, *packages: str | Path) -> None:
        self._run("uv", "venv", "--quiet", "--clear", "-p", self.peers / "python/bin/python3", self.folder)
        options = ["--quiet", "--compile-bytecode", "--link-mode=copy"]
        self._run("uv", "pip", "install", *options, "-p", self.folder, *packages)

    def _run(self, *command: str | Path) -> None:
        path = os.pathsep.join([str(self.peers / "node/bin"), str(self.peers / "python/bin"), os.environ["PATH"]])
        subprocess.run(command, env=os.environ | {"PATH": path}, stdout=sys.stderr, check=True)


def load(name: str, peers: Path, galley: Path, baseline: Path) -> Agent:
    tables = tomllib.loads((RIG / "agents.toml").read_text())
    if (dialect := name.removeprefix(BASELINE)) in DIALECTS:
        return Agent(
            name, peers, galley if name == dialect else baseline, **fill(tables["galley"], **DIALECTS[dialect])
        )
    return Agent(name, peers, peers / name, **tables[name])
