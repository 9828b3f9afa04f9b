"""Real tools fetch from a mirror: by name over TLS and plain HTTP, and on the machine's loopback."""

import json
import os
import subprocess
import sys
import tarfile
import zipfile

import pytest

from support.files import put
from support.galley import run
from support.model import call, text
from support.outside import program

TRUST = "export {SSL_CERT_FILE,REQUESTS_CA_BUNDLE,GIT_SSL_CAINFO,NODE_EXTRA_CA_CERTS}=$PWD/ca.pem"


def publish_repository(folder, url):
    def git(*arguments):
        subprocess.run(["git", "-C", folder / "source", *arguments], check=True, capture_output=True)

    put(folder / "source/tiny.txt", "tiny")
    git("init")
    git("add", ".")
    git("-c", "user.name=A", "-c", "user.email=a@example.test", "commit", "-m", "Start")
    git("update-server-info")


def publish_wheel(folder, url):
    (folder / "simple/tiny").mkdir(parents=True)
    with zipfile.ZipFile(folder / "simple/tiny/tiny-1.0-py3-none-any.whl", "w") as wheel:
        wheel.writestr("tiny.txt", "tiny")
        wheel.writestr("tiny-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 1.0\n")
        wheel.writestr("tiny-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr("tiny-1.0.dist-info/RECORD", "tiny.txt,,\n")


def publish_package(folder, url):
    package = {"name": "tiny", "version": "1.0.0"}
    put(folder / "package/package.json", json.dumps(package))
    put(folder / "package/tiny.txt", "tiny")
    with tarfile.open(folder / "tiny.tgz", "w:gz") as archive:
        archive.add(folder / "package", "package")
    versions = {"1.0.0": package | {"dist": {"tarball": f"{url}/tiny.tgz"}}}
    put(folder / "tiny", json.dumps({"name": "tiny", "dist-tags": {"latest": "1.0.0"}, "versions": versions}))


TOOLS = {
    "git": (publish_repository, "git clone -q URL/source/.git got"),
    "pip": (publish_wheel, "pip install --disable-pip-version-check -i URL/simple -t got tiny"),
    "uv": (publish_wheel, "uv pip install --no-config --python python3 --index-url URL/simple --target got tiny"),
    "npm": (publish_package, "npm install --no-audit --no-update-notifier --registry URL --prefix got tiny"),
}


@pytest.mark.parametrize("way", ["https", "http", "loopback"])
@pytest.mark.parametrize("tool", TOOLS)
async def test_a_real_tool_fetches_from_a_mirror(shell, rules, site, secure_site, project, tool, way):
    program(tool)
    publish, command = TOOLS[tool]
    port = secure_site.port if way == "https" else site.port
    url = f"http://127.0.0.1:{port}" if way == "loopback" else f"{way}://mirror.example.test:{port}"
    if way == "loopback":
        rules(f"network(localhost:{port})", address=False)
    publish(site.folder, url)
    trusted = " PIP_TRUSTED_HOST=mirror.example.test" if way == "http" else ""
    turn = await shell(f"{TRUST} PIP_CONFIG_FILE=/dev/null{trusted}; {command.replace('URL', url)}")
    assert [path.read_text() for path in project.glob("got/**/tiny.txt")] == ["tiny"], turn.result
    assert len(turn.questions) == (way != "loopback")


PYPROJECT = '[project]\nname = "app"\nversion = "1"\nrequires-python = ">=3.11"\n'
HAS_TINY = "python -c 'import importlib.metadata as m; m.version(\"tiny\")'"
PROJECTS = {
    "uv": (
        "pyproject.toml",
        PYPROJECT,
        ["uv add --python PYTHON --default-index URL/simple tiny", f"uv run --frozen {HAS_TINY}"],
    ),
    "pip": (
        "requirements.txt",
        "",
        [
            "echo tiny >> requirements.txt && PYTHON -m venv .venv",
            "PIP_CONFIG_FILE=/dev/null .venv/bin/pip install -qi URL/simple -r requirements.txt",
            f". .venv/bin/activate && {HAS_TINY}",
        ],
    ),
    "npm": (
        "package.json",
        json.dumps({"name": "app", "scripts": {"test": "test -f node_modules/tiny/tiny.txt"}}),
        ["npm install --no-audit --no-update-notifier --registry URL tiny", "npm test --no-update-notifier"],
    ),
}


@pytest.mark.parametrize("tool", PROJECTS)
def test_a_headless_run_takes_a_project_from_a_clone_to_a_commit(home, model, site, project, monkeypatch, tool):
    program(tool)
    url, (manifest, content, commands) = f"http://127.0.0.1:{site.port}", PROJECTS[tool]
    put(site.folder / "source" / manifest, content)
    put(site.folder / "source/.gitignore", ".venv\nnode_modules\n")
    publish_repository(site.folder, url)
    TOOLS[tool][0](site.folder, url)
    for name in ("AUTHOR_NAME", "AUTHOR_EMAIL", "COMMITTER_NAME", "COMMITTER_EMAIL"):
        monkeypatch.setenv(f"GIT_{name}", "test")
    steps = ["git switch -c add-tiny", *commands, "git add -A && git commit -m 'Add tiny'"]
    lines = ["git clone URL/source/.git app", *(f"cd app && {step}" for step in steps)]
    python = os.path.realpath(sys.executable)
    model.replies(
        *(call("shell", command=it.replace("URL", url).replace("PYTHON", python)) for it in lines), text("Done.")
    )
    rules = ["--allow", f"network(localhost:{site.port})", "--deny", "shell(git push *)"]
    done = run("run", "--mode", "auto", *rules, "Add tiny.", cwd=project)
    assert (done.returncode, [it for it in model.requests[-1].tool_results if "[Exit code" in it]) == (0, [])
    committed = subprocess.run(["git", "show", f"add-tiny:{manifest}"], cwd=project / "app", capture_output=True)
    assert b"tiny" in committed.stdout.replace(b"node_modules/tiny/tiny", b"")
