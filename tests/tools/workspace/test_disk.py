import errno
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest

from galley.tools.workspace import disk
from galley.tools.workspace.base import ChangedError
from support.files import room_for


@pytest.fixture(params=["one name", "hard linked"])
def path(request, tmp_path):
    """A file that is replaced by a rename, and one that must be written in place."""
    path = tmp_path / "project" / "a.txt"
    path.parent.mkdir()
    path.write_bytes(b"old")
    if request.param == "hard linked":
        (tmp_path / "twin").hardlink_to(path)
    return path


def save(path, data):
    return disk.write(path, data, disk.read(path).version)


def test_a_write_keeps_mode_owner_and_links(path):
    if os.geteuid() == 0:
        os.chown(path, 1234, 5678)
    path.chmod(0o2751)
    before = path.stat()
    assert save(path, b"n") == disk.read(path).version
    for field in ("st_mode", "st_uid", "st_gid", "st_nlink"):
        assert getattr(path.stat(), field) == getattr(before, field)
    assert path.read_bytes() == b"n"
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.skipif(sys.platform != "linux", reason="Python sets extended attributes only on Linux")
def test_a_write_keeps_extended_attributes(path):
    os.setxattr(path, "user.tag", b"red")
    save(path, b"new")
    assert os.getxattr(path, "user.tag") == b"red"


def test_a_new_file_gets_the_usual_mode(tmp_path):
    (tmp_path / "usual").touch()
    disk.write(tmp_path / "new", b"", None)
    assert (tmp_path / "new").stat().st_mode == (tmp_path / "usual").stat().st_mode


def test_a_read_only_file_is_left_alone(path):
    path.chmod(0o444)
    with pytest.raises(PermissionError, match="read-only"):
        save(path, b"new")
    assert path.read_bytes() == b"old"


def test_running_out_of_room_keeps_the_old_content(path):
    with pytest.raises(OSError, match=os.strerror(errno.EFBIG)), room_for(2**20):
        save(path, bytes(2**21))
    assert path.read_bytes() == b"old"
    assert list(path.parent.iterdir()) == [path]


def test_a_crash_in_the_middle_of_a_write_leaves_the_old_content_in_the_folder(path):
    script = """
import pathlib, resource, signal, sys
from galley.tools.workspace import disk
path = pathlib.Path(sys.argv[1])
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
disk.write(path, bytes(200), disk.read(path).version)
"""
    assert subprocess.run([sys.executable, "-c", script, path], check=False).returncode < 0
    [survivor] = list(path.parent.glob(".a.txt.*.backup")) or [path]
    assert survivor.read_bytes() == b"old"


def test_only_the_expected_version_is_replaced_or_removed(path):
    old = disk.read(path).version
    new = save(path, b"new")
    for expected in (old, None):
        with pytest.raises(ChangedError):
            disk.write(path, b"other", expected)
    with pytest.raises(ChangedError):
        disk.remove(path, old)
    disk.remove(path, new)
    with pytest.raises(ChangedError, match="removed"):
        disk.write(path, b"other", new)
    assert not path.exists()


def test_of_writers_that_race_exactly_one_wins(path):
    old = disk.read(path).version

    def attempt(data):
        with suppress(ChangedError):
            return disk.write(path, data, old)

    with ThreadPoolExecutor(6) as pool:
        winners = list(filter(None, pool.map(attempt, [b"1", b"2", b"3", b"4", b"5", b"6"])))
    assert winners == [disk.read(path).version]


def test_a_folder_that_has_become_a_link_is_not_written_through(tmp_path):
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "folder").symlink_to("elsewhere")
    with pytest.raises(ChangedError, match="symbolic link"):
        disk.write(tmp_path / "folder" / "a.txt", b"new", None)
    assert not list((tmp_path / "elsewhere").iterdir())


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_a_file_is_read_whole_even_if_its_size_says_less():
    path = Path("/proc/version")
    assert path.stat().st_size == 0
    assert disk.read(path).data == path.read_bytes()


def test_the_advice_on_a_huge_file_suits_a_user_as_well_as_the_model(path):
    os.truncate(path, disk.MAX_FILE_BYTES + 1)
    with pytest.raises(OSError, match=r"limit of 64 MiB\. Use a part of it, or another program\.$"):
        disk.read(path)
