"""The spelling of paths on Linux, macOS and Windows. It is pure, so all of it runs on each."""

import ntpath
import unicodedata
from pathlib import PureWindowsPath

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from galley.tools.spelling import fold, is_on_known_share, spell, spell_resolved

seeded = settings(derandomize=True, max_examples=150, deadline=None, database=None)
names = st.lists(st.from_regex(r"\.?[a-bé$~ ]{0,3}[x-zÅ1]", fullmatch=True), min_size=1, max_size=4)
anything = st.lists(st.sampled_from([*"\\/\\/..: ?$aC", "..", "C:", "UNC", "nul", "localhost", "\\\\?\\"])).map("".join)
STARTS = [
    "C:\\",
    "c:/",
    "\\",
    "/c/",
    "\\\\?\\C:\\",
    "//./c:/",
    "\\??\\C:\\",
    "//LOCALHOST/c$/",
    "//?/unc/127.0.0.1/C$/",
]


def on_windows(text):
    return spell("C:\\proj", text, "win32")


@seeded
@given(names, st.sampled_from([*STARTS, "../"]), st.data())
def test_every_way_to_write_a_windows_path_gives_one_spelling(names, start, data):
    endings = st.sampled_from(["", ".", " ", ". ."])
    separators = st.sampled_from(["/", "\\", "//", "/./", "\\other\\..\\"])
    written = start + "".join(name + data.draw(endings) + data.draw(separators) for name in ["top", *names])
    assert on_windows(written) == "\\".join(["C:", "top", *names])


@seeded
@given(anything)
def test_what_is_not_refused_on_windows_is_a_plain_path_that_stays_as_it_is(text):
    try:
        path = on_windows(text)
    except ValueError:
        return
    assert on_windows(path) == path == ntpath.normpath(path) == spell_resolved(path, "win32")
    assert PureWindowsPath(path).is_absolute() and not path.startswith(("\\\\?", "\\\\."))
    for name in PureWindowsPath(path).parts[1:]:
        assert name == name.rstrip(". ") and ":" not in name and name.split(".")[0].rstrip() != "nul"


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        *((name, "stream") for name in (".env::$DATA", ".env:x", ".git::$INDEX_ALLOCATION/hooks/a")),
        *((name, "device") for name in ("NUL", "a/con.txt", "aux .c", "COM¹", "lpt1.", "CONOUT$", "prn/a")),
        *((name, "device or a volume") for name in (r"\\.\pipe\a", r"\\?\Volume{1}\a", r"\\?\GLOBALROOT\a", r"\\.\C:")),
        *((name, "top of a drive") for name in ("D:a.txt", r"\\server")),
        *((name, "can be named") for name in ("a<", "a|b", "...", ".. /a", "a\tb")),
    ],
)
def test_a_windows_path_that_names_no_ordinary_file_is_refused(text, reason):
    with pytest.raises(ValueError, match=reason):
        on_windows(text)


@pytest.mark.parametrize("name", ["console.py", "nullable", "com10", ".nul", "a b", "GIT~1", "$a"])
def test_a_name_that_only_looks_special_is_kept(name):
    assert on_windows(name) == f"C:\\proj\\{name}"


def test_only_the_shares_of_the_sessions_folders_are_known():
    root = PureWindowsPath(r"\\Server\Work\proj")
    paths = ["//server/work/a", r"\\?\UNC\SERVER\work\..\..\a", "D:/a", "//server/other/a", "//elsewhere/work/a"]
    assert [is_on_known_share(PureWindowsPath(on_windows(it)), [root]) for it in paths] == [True] * 3 + [False] * 2


@seeded
@given(anything.filter(lambda text: not text.startswith("/")), st.sampled_from(["linux", "darwin"]))
def test_what_is_special_on_windows_is_an_ordinary_name_elsewhere(text, system):
    assert spell("/proj", text, system) == f"/proj/{text}"


@seeded
@given(names)
def test_the_data_volume_of_macos_is_no_second_name(names):
    path = "/".join(["/Users", *names])
    assert spell_resolved(f"/System/Volumes/Data{path}", "darwin") == path == spell_resolved(path, "darwin")
    assert spell_resolved(f"/System/Volumes/Data{path}", "linux") != path


@pytest.mark.parametrize("text", ["/.vol/16777220/2", ".env/..namedfork/data", "/.nofollow/Users/me/.env"])
def test_a_macos_path_that_goes_round_a_files_name_is_refused(text):
    with pytest.raises(ValueError, match="another way"):
        spell("/proj", text, "darwin")


@seeded
@given(st.text("aAéÉÅåßǅΣςᾳ한\u0301\u0323\u212b/"), st.sampled_from(["NFC", "NFD"]), st.sampled_from([str, str.lower]))
def test_names_that_a_disk_takes_for_one_fold_alike(name, form, case):
    assert fold(unicodedata.normalize(form, case(name))) == fold(name) == fold(fold(name))


def test_folding_keeps_other_names_apart():
    assert fold(".G\u200cit") == ".git" and fold("é") != fold("e")
