"""Galley as users get it: built, installed with its dependencies, and run away from the checkout."""

import ast
import os
import re
import shutil
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions
from zipfile import ZipFile

import pytest

from support.outside import ROOT, missing, program

pytestmark = pytest.mark.timeout(300)  # A first install downloads the dependencies.


def output(*command, **options):
    return subprocess.check_output(command, stdin=subprocess.DEVNULL, text=True, **options)


@pytest.fixture(scope="module")
def files():
    """What git tracks, or would with the next `git add`."""
    if not (ROOT / ".git").exists():
        missing("needs a git checkout")
    names = output(program("git"), "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    return {name for name in names.split("\0") if (ROOT / name).is_file()}


@pytest.fixture(scope="module")
def source(files, tmp_path_factory):
    """A copy, since setuptools leaves files where it builds, and puts them into later wheels."""
    copy = tmp_path_factory.mktemp("source")
    for name in files:
        (copy / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, copy / name)
    return copy


@pytest.fixture(scope="module")
def wheel(source, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    output(program("uv"), "build", "--python", sys.executable, "--out-dir", folder, cwd=source)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def git_url(source):
    git = [program("git"), "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for arguments in (["init"], ["add", "."], ["commit", "--message", "Snapshot"]):
        output(*git, *arguments, cwd=source, env={"GIT_CONFIG_GLOBAL": os.devnull})
    return f"git+{source.as_uri()}"


def test_the_wheel_holds_every_file_of_every_package_and_no_other(files, wheel):
    packages = tuple(f"{marker.parent.name}/" for marker in ROOT.glob("*/__init__.py"))
    with ZipFile(wheel) as archive:
        shipped = {name for name in archive.namelist() if ".dist-info/" not in name}
    assert shipped == {f"galley/{name}" for name in files if name.startswith(packages)}


def imported_by(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module.split(".")[0]


def test_the_declared_dependencies_are_those_that_the_source_imports():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    required = [*project["dependencies"], *(it for extra in project["optional-dependencies"].values() for it in extra)]
    sources = (path for marker in ROOT.glob("*/__init__.py") for path in marker.parent.rglob("*.py"))
    modules = {module for path in sources for module in imported_by(path)} - sys.stdlib_module_names
    providing = packages_distributions() | {it: ["pywin32"] for it in modules if re.match("(py)?win(32|types)", it)}
    imported = {name.lower().replace("_", "-") for module in modules for name in providing[module]}
    only_capped = {"cryptography"}
    assert imported == {re.match(r"[\w-]+", requirement)[0] for requirement in required} - only_capped


@pytest.mark.parametrize("python", ["3.11", "3.14"])
@pytest.mark.parametrize("platform", ["x86_64-pc-windows-msvc", "aarch64-apple-darwin", "x86_64-apple-darwin"])
def test_the_lock_has_a_wheel_of_every_dependency(platform, python, tmp_path):
    # whisper.cpp has no wheel for an Intel Mac, and PyAV has none for an ARM Mac before macOS 14.
    extras = ["--all-extras", *["--no-extra=dictation"] * (platform == "x86_64-apple-darwin")]
    pins = output(program("uv"), "export", "--locked", "--no-emit-project", "--no-default-groups", *extras, cwd=ROOT)
    (tmp_path / "pins.txt").write_text(pins)
    target = [f"--python-platform={platform}", f"--python-version={python}", f"--target={tmp_path / 'site'}"]
    install = [program("uv"), "pip", "install", "--dry-run", "--only-binary=:all:", "--requirements=pins.txt", *target]
    environment = os.environ | {"MACOSX_DEPLOYMENT_TARGET": "14.0"}
    assert "pydantic-core==" in output(*install, cwd=tmp_path, env=environment, stderr=subprocess.STDOUT)


@pytest.mark.parametrize("origin", ["wheel", "git_url"])
def test_an_install_runs_the_demo_even_among_packages_named_like_ours(origin, request, project, tmp_path):
    places = {"UV_TOOL_DIR": str(tmp_path / "installed"), "UV_TOOL_BIN_DIR": str(tmp_path / "bin")}
    install = [program("uv"), "tool", "install", "--python", sys.executable, request.getfixturevalue(origin)]
    output(*install, cwd=project, env=os.environ | places)
    demo = [tmp_path / "bin/galley", "demo"]
    assert "Both tests pass." in output(*demo, cwd=project)

    for name in ("agent", "prompts", "providers", "system", "tools"):
        (project / name).mkdir()
        (project / name / "__init__.py").write_text(f"raise SystemExit('The {name} of the project was imported.')")
    assert "Both tests pass." in output(*demo, cwd=project, env=os.environ | {"PYTHONPATH": str(project)})
