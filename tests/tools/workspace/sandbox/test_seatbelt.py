"""What Galley asks of macOS. These tests read the profile, and nothing confines their commands."""

import sys
from pathlib import Path

import pytest

from galley.tools.patterns import PathPattern
from galley.tools.shell.refusals import refusal_note
from galley.tools.workspace import sandbox
from galley.tools.workspace.base import Command
from galley.tools.workspace.sandbox import ports, seatbelt
from support.box import Box
from support.files import put, script
from support.seatbelt import PretendMac

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the stand-ins are shell scripts")


@pytest.fixture
def mac(tmp_path, monkeypatch):
    return PretendMac(tmp_path / "mac", monkeypatch)


@pytest.fixture
def profile_of(mac, box):
    async def run(**changes):
        await box.output("true", **changes)
        return mac.profiles[-1]

    return run


async def test_a_path_cannot_add_a_rule(mac, home):
    box = Box(put(home / '")) (allow default) ; {0}/file').parent)
    await box.output("true")
    await box.workspace.close()
    assert "allow default" not in mac.profiles[0].text
    assert [mac.profiles[0].access(it / "new") for it in (box.root, home)] == ["rw", "r"]


async def test_the_deepest_entry_decides(profile_of, box, home):
    put(box.root / "lib/.git/config")
    profile = await profile_of(hidden=(PathPattern(home), PathPattern(box.root / ".env")))
    expected = {"a": "rw", "ci/jobs/new": "r", "ci/other": "rw", "lib/.git/config": "r", ".env": "", "../a": ""}
    assert {name: profile.access((box.root / name).resolve()) for name in expected} == expected
    assert not profile.allows("file-clone", box.root / ".env")
    assert not profile.allows("file-clone", box.root, "DIRECTORY")
    assert not profile.allows("system-fcntl", 80)


async def test_secrets_in_the_home_folder_are_hidden(profile_of, home):
    profile = await profile_of()
    names = (".ssh/id", "Library/Keychains/login", "Library/Application Support/Google/Chrome/Default", "notes")
    assert [profile.access(home / name) for name in names] == ["", "", "", "r"]
    assert not profile.allows("file-read-metadata", home / ".m2/settings.xml")


async def test_a_folder_cannot_be_moved_away_from_its_rule(profile_of, box):
    put(box.root / "lib/deep/.git/config")
    profile = await profile_of()
    movable = {name: profile.allows("file-write-unlink", box.root / name) for name in ("lib", "lib/deep", "ci", "src")}
    assert movable == {"lib": False, "lib/deep": False, "ci": False, "src": True}
    assert not profile.allows("file-write-unlink", await box.output('printf %s "$TMPDIR"'))


async def test_a_new_project_can_get_a_repository_but_no_other_protected_path(profile_of, box):
    read_only = (PathPattern(box.root / ".git"), PathPattern(box.root / ".vscode"))
    profile = await profile_of(read_only=read_only)
    assert [profile.access(it.base / "file") for it in read_only] == ["rw", "r"]
    (box.root / ".git").mkdir()
    assert (await profile_of(read_only=read_only)).access(box.root / ".git/config") == "r"


async def test_a_writable_tmp_opens_neither_sessions_folders_nor_galleys_python(profile_of, box):
    python = Path(sys.base_prefix).resolve()
    profile = await profile_of(writable=(Path("/private/tmp"), Path("/tmp"), python.parent))
    temp = Path(await box.output('printf %s "$TMPDIR"'))
    paths = ["/private/tmp/a", "/private/tmp/galley-sandbox-other/tmp/a", temp / "a", temp.parent / "bin/mktemp"]
    assert [profile.access(it) for it in (*paths, python / "bin/python")] == ["rw", "", "rw", "r", "r"]


async def test_other_processes_and_the_keychain_are_closed(profile_of):
    profile = await profile_of(network=True)
    names = ("kern.procargs2.1", "kern.proc.all", "hw.ncpu", "kern.osrelease", "machdep.cpu.brand_string")
    assert [profile.allows("sysctl-read", name) for name in names] == [False, False, True, True, True]
    assert "(deny process-info-pidinfo)" in profile.text
    assert [profile.allows("process-info-pidinfo", it) for it in ("others", "same-sandbox")] == [False, True]
    for service in ("SecurityServer", "coreservices.launchservicesd", "coreservices.appleevents", "pasteboard.1"):
        assert not profile.allows("mach-lookup", f"com.apple.{service}")


async def test_only_a_terminal_of_its_own_can_be_opened(profile_of):
    profile = await profile_of(writable=(Path("/dev"),))
    assert profile.access("/dev/ttys003") == ""
    for operation in ("file-read-data", "file-write-data", "file-ioctl"):
        assert profile.allows(operation, "/dev/ttys003", "com.apple.sandbox.pty")


async def test_a_read_only_command_has_what_tools_need_to_start(profile_of):
    profile = await profile_of(writable=())
    assert [profile.access(f"/private/var/tmp/{name}") for name in ("sh-thd-12", "other")] == ["rw", "r"]
    assert profile.allows("user-preference-read")
    assert profile.allows("iokit-open", "RootDomainUserClient")
    assert [profile.allows("sysctl-write", f"kern.{it}") for it in ("grade_cputype", "tcsm_enable", "hostname")] == [
        True,
        True,
        False,
    ]


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"writable": ()}, []),
        ({}, ["tcp localhost:3000", "com.apple.trustd.agent"]),
        (
            {"network": True},
            ["tcp localhost:3000", "tcp localhost:5432", "udp localhost:53", "tcp far:443", "com.apple.trustd.agent"],
        ),
    ],
)
async def test_what_each_kind_of_command_can_reach(mac, profile_of, changes, expected):
    mac.listen_on(5432)
    profile = await profile_of(**changes)
    places = ["tcp localhost:3000", "tcp localhost:5432", "udp localhost:53", "tcp far:443", "/var/run/docker.sock"]
    reached = [it for it in places if profile.allows("network-outbound", it)]
    assert reached + [it for it in ["com.apple.trustd.agent"] if profile.allows("mach-lookup", it)] == expected


async def test_a_jobs_server_can_be_reached_and_the_users_cannot(mac, profile_of, box):
    def reached(profile):
        return [port for port in (5432, 3000) if profile.allows("network-outbound", f"tcp localhost:{port}")]

    mac.listen_on(5432)
    async with box.background("echo ready; exec sleep 60"):
        mac.listen_on(5432, 3000)
        assert reached(await profile_of()) == [3000]
    assert reached(await profile_of()) == []


def test_ports_come_from_netstat_or_else_from_lsof(mac):
    script(mac.folder / "lsof", r"printf 'p71\nf4\nn*:7000\nf5\nn[::1]:631\n'")
    assert ports.listening_ports() == {7000, 631}
    rows = """Proto Recv-Q Send-Q  Local Address          Foreign Address        (state)
tcp46      0      0  *.8809                 *.*                    LISTEN
tcp6       0      0  fe80::1%lo0.80         *.*                    LISTEN
tcp4       0      0  127.0.0.1.50123        127.0.0.1.8809         ESTABLISHED"""
    script(mac.folder / "netstat", f"echo '{rows}'")
    assert ports.listening_ports() == {8809, 80}


async def test_nothing_runs_if_the_ports_cannot_be_listed(mac, box):
    (mac.folder / "netstat").unlink()
    with pytest.raises(OSError, match="could not list this machine's ports"):
        await box.run("true")
    assert mac.profiles == []


async def test_temp_files_go_to_a_folder_with_a_short_name(mac, box, monkeypatch, tmp_path):
    monkeypatch.setattr("tempfile.tempdir", str(put(tmp_path / ("long" * 20) / "file").parent))
    monkeypatch.setenv("JAVA_TOOL_OPTIONS", "-Xmx1g")
    output = await box.output('printf "%s\\n" "$TMPDIR" "$TMPPREFIX" "$xcrun_db" "$JAVA_TOOL_OPTIONS"')
    temp, zsh, xcrun, java = output.splitlines()
    assert len(f"{temp}/pymp-12345678/listener-12345678") < 104
    assert [str(Path(it).parent) for it in (zsh, xcrun)] == [temp, temp]
    assert java.startswith(f"-Djava.io.tmpdir={temp} ")
    assert java.endswith(" -Xmx1g")


@pytest.mark.parametrize(
    ("given", "passed_on"),
    [
        ("", "-- T/tmp.XXXXXXXXXX"),
        ("-dq", "-d -q -- T/tmp.XXXXXXXXXX"),
        ("-d -t 'my name'", "-d -- T/my name.XXXXXXXXXX"),
        ("-d here.XXXX", "-d here.XXXX"),
        ("-p folder", "-p folder"),
        ("-t", "-t"),
    ],
)
async def test_mktemp_gets_a_template_if_it_has_none(mac, box, monkeypatch, given, passed_on):
    apples = str(script(mac.folder / "bin/mktemp", 'printf %s "$*" | sed "s|$TMPDIR|T|"'))
    monkeypatch.setattr(seatbelt, "MKTEMP", seatbelt.MKTEMP.replace(seatbelt.APPLES_MKTEMP, apples))
    assert await box.output(f"mktemp {given}") == passed_on


async def test_the_file_tools_find_hidden_files_closed_in_any_spelling(mac, box, home, monkeypatch):
    monkeypatch.setattr(sandbox, "problem", lambda: None)
    view = await box.workspace.sandbox_view(box.confinement)
    others = Path("/tmp").resolve() / "galley-sandbox-other/tmp/a"
    assert [view.can_read(it) for it in (home / ".SSH/id", others, home / "notes")] == [False, False, True]


def test_a_refused_write_to_tmp_names_the_way_out(mac, box):
    command = Command("make", box.root, box.confinement)
    assert "use $TMPDIR" in refusal_note("bash: /tmp/a: Operation not permitted", command)
    note = refusal_note("cat: .env: Operation not permitted", command)
    assert ("refused an operation" in note, "TMPDIR" in note) == (True, False)
