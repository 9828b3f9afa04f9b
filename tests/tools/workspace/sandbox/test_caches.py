import os
import resource
import sys
import tempfile
import zipfile
from subprocess import run

import pytest

from galley.tools.patterns import PathPattern
from support.box import Box, names
from support.files import put
from support.outside import missing, program

if sys.platform != "linux":
    missing("needs Linux")
program("bwrap")


@pytest.fixture(autouse=True)
def overlays(tmp_path):
    folders = [tempfile.mkdtemp(dir=tmp_path) for _ in range(4)]
    mount = ["--overlay-src", folders[0], "--overlay", *folders[1:]]
    if run(["bwrap", "--unshare-user", "--dev-bind", "/", "/", *mount, "true"], capture_output=True).returncode:
        missing("needs bubblewrap 0.11, and a temp folder that can hold an overlay")


async def test_caches_are_warm_and_changes_stay_in_the_session(box, other, home):
    files = [put(home / cache / "old/file") for cache in (".cache", ".npm", ".m2", ".cargo", "go")]
    each = "for cache in ~/.cache ~/.npm ~/.m2 ~/.cargo ~/go; do cd $cache; {}; done"
    await box.output(each.format("printf ' changed' >> old/file && touch new || exit"))
    assert await box.output(each.format("cat old/file new"), network=True) == "precious changed" * 5
    assert await other.output(each.format("cat old/file; test ! -e new || exit")) == "precious" * 5
    assert {(file.read_text(), *names(file.parents[1])) for file in files} == {("precious", "old")}
    assert box.supervision.take_notes() == []


@pytest.mark.parametrize("variable", ["XDG_CACHE_HOME", "UV_CACHE_DIR", "npm_config_cache", "CARGO_HOME", "GOPATH"])
async def test_a_cache_that_a_variable_moves_is_warm_too(box, home, tmp_path, monkeypatch, variable):
    file = put(tmp_path / "elsewhere/file")
    (home / "link").symlink_to(file.parent)
    monkeypatch.setenv(variable, str(home / "link"))
    assert await box.output(f"cd ${variable} && cat file && rm file") == "precious"
    assert file.exists()


async def test_the_home_folder_is_no_cache_even_if_a_variable_names_it(box, home, monkeypatch):
    monkeypatch.setenv("GOPATH", str(home))
    put(home / "pkg/mod/file")
    assert (
        await box.output("! touch ~/notes 2>/dev/null && touch $GOMODCACHE/new && cat $GOMODCACHE/file") == "precious"
    )
    assert names(home / "pkg/mod") == ["file"]


async def test_a_missing_cache_is_private_and_is_not_created(box, home):
    await box.output("for it in $UV_CACHE_DIR $npm_config_cache $CARGO_HOME $GOPATH; do mkdir $it || exit; done")
    assert names(home) == ["project"]


async def test_programs_in_a_cache_run(box, home, monkeypatch):
    for folder, name in ((".cargo/bin", "one"), ("go/bin", "two")):
        put(home / folder / name, f"#!/bin/sh\necho {name}").chmod(0o755)
        monkeypatch.setenv("PATH", f"{home / folder}:{os.environ['PATH']}")
    assert await box.output("one; two; touch ~/.cargo/.package-cache") == "one\ntwo\n"


async def test_secrets_in_a_cache_stay_hidden(box, home, monkeypatch):
    monkeypatch.setenv("CARGO_HOME", str(home / "rust"))
    secrets = [".m2/settings.xml", "rust/credentials.toml", ".cache/huggingface/token", ".cache/galley/keys"]
    files = [put(home / name) for name in secrets]
    script = (
        f"cd; mv .cache/huggingface .cache/moved; cat {' '.join(secrets)} .cache/moved/token; grep -r prec $TMPDIR/.."
    )
    for _ in range(2):
        _, output = await box.run(script, hidden=(PathPattern(home / ".cache/galley"),))
        assert "precious" not in output
        assert "<settings/>" in output
    files[1].unlink()
    assert "precious" not in (await box.run("cat ~/rust/credentials.toml"))[1]


async def test_a_hidden_cache_gets_no_view(box, home):
    put(home / ".npm/file")
    await box.output("test ! -e ~/.npm/file && mkdir $npm_config_cache", hidden=(PathPattern(home / ".npm"),))


async def test_a_link_in_the_view_does_not_move_a_mount(box, home):
    put(home / ".cache/kept/file")
    put(home / "tools/file", "real")
    await box.output("rm -r ~/.cache/kept && ln -s ../tools ~/.cache/kept", writable=())
    assert await box.output("cat ~/tools/file", writable=(box.root, home / ".cache/kept")) == "real"


async def test_a_cache_that_the_user_made_writable_is_the_real_one(box, home):
    put(home / ".cache/uv/old")
    put(home / ".npm/old")
    script = "touch $UV_CACHE_DIR/new $npm_config_cache/new ~/.cache/new"
    await box.output(script, writable=(home / ".cache/uv", home / ".npm"))
    assert [names(home / it) for it in (".cache/uv", ".npm", ".cache")] == [["new", "old"], ["new", "old"], ["uv"]]


@pytest.mark.parametrize(("root", "beside"), [("go/src/app", "go/src/other"), (".cache/repo/app", ".cache/repo/.git")])
async def test_a_project_in_a_cache_is_real_and_no_write_beside_it_is_lost(home, root, beside):
    box = Box(put(home / root / "old").parent)
    put(home / beside / "file")
    await box.output(f"touch new && ! touch ~/{beside}/file && ! touch .galley/x")
    await box.output("! touch planned", writable=())
    await box.workspace.close()
    assert names(box.root) == ["new", "old"]


async def test_galleys_own_code_in_a_cache_is_read_only(box, home, monkeypatch):
    monkeypatch.setattr("sys.prefix", str(put(home / ".cache/uv/galley/code").parent))
    await box.output("touch ~/.cache/uv/new && ! touch ~/.cache/uv/galley/code")


async def test_a_cache_that_can_have_no_overlay_is_empty_and_that_is_said_once(box, home, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(put(home / ".cache/tmp/file").parent))
    put(home / ".npm/file")
    await box.output("mkdir $UV_CACHE_DIR && ! touch ~/.cache/new && rm $npm_config_cache/file")
    (note,) = box.supervision.take_notes()
    assert f"overlay on {home}/.cache. " in note
    await box.output("test -d $UV_CACHE_DIR")
    assert box.supervision.take_notes() == []
    assert (names(home / ".cache"), names(home / ".npm")) == (["tmp"], ["file"])


def link(source, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.hardlink_to(source)
    return path


async def test_no_write_reaches_a_cache_through_a_hard_link(box, home):
    cached = put(home / "store/file")
    cached.chmod(0o750)
    put(box.root / "env/pyvenv.cfg")
    for name in ("env/lib/a.py", "env/lib/later.py", "web/node_modules/.pnpm/a/index.js"):
        installed = link(cached, box.root / name)
        await box.output("true", writable=())
        assert installed.samefile(cached)
        await box.output("true")
        assert (installed.stat().st_mode, installed.stat().st_mtime_ns) == (0o100750, cached.stat().st_mtime_ns)
        await box.output(f"printf ' changed' >> {name}")
        assert (cached.read_text(), installed.read_text()) == ("precious", "precious changed")
    assert names(box.root / "env/lib") == ["a.py", "later.py"]


async def test_other_hard_links_are_kept(box, home):
    own = put(box.root / "own")
    links = [link(own, box.root / "src/own"), link(own, home / "outside/file")]
    (box.root / "node_modules").mkdir()
    (box.root / "node_modules/linked").symlink_to(home / "outside")
    await box.output("true")
    assert all(path.samefile(own) for path in links)
    assert box.supervision.take_notes() == []


async def test_packages_that_cannot_be_copied_are_read_only(box, home):
    cached = put(home / "store/file", "x" * 2_000_000)
    link(cached, box.root / "node_modules/a/file")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1_000_000, limits[1]))
    try:
        await box.output("touch made && ! true > node_modules/a/file")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert "node_modules is read-only" in box.supervision.take_notes()[0]
    assert (cached.stat().st_size, names(box.root / "node_modules/a")) == (2_000_000, ["file"])


async def test_uv_installs_from_the_users_cache_and_leaves_it_unchanged(box, home):
    with zipfile.ZipFile(home / "demo-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("demo.py", "precious = 1\n")
        wheel.writestr("demo-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: demo\nVersion: 1\n")
        wheel.writestr("demo-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr("demo-1.dist-info/RECORD", "")
    uv = f"{program('uv')} --offline --no-config"
    install = f"{uv} venv -q -p {sys.executable} $0 && {uv} pip install -p $0 {wheel.filename}"
    run(["sh", "-c", install, "./outside"], cwd=box.root, check=True, capture_output=True)
    output = await box.output(f"echo changed >> outside/lib/*/site-packages/demo.py; sh -c '{install}' ./inside")
    assert "Installed 1 package" in output
    assert "Prepared" not in output
    assert "hardlink" not in output
    assert [file.read_text() for file in home.glob(".cache/uv/archive-*/*/demo.py")] == ["precious = 1\n"]
