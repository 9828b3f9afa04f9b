"""A name's spelling is looked up on a disk that ignores case and Unicode form, and left alone on one that does not."""

import unicodedata

import pytest

from galley.tools.durable import is_behind_link
from galley.tools.spelling import is_stored_name_of, real_path
from support.caseless_disk import mounted
from support.files import put

COMPOSED = "\ud55c"  # A Korean syllable, which has two Unicode forms and no letter case.


@pytest.fixture
def caseless(tmp_path):
    with mounted(tmp_path.resolve() / "disk", tmp_path / "backing") as disk:
        yield disk


def test_each_name_that_exists_gets_the_disks_spelling(caseless):
    (caseless / "Src" / COMPOSED).mkdir(parents=True)
    written = caseless / "sRC" / unicodedata.normalize("NFD", COMPOSED) / "New"
    assert real_path(written) == caseless / "Src" / COMPOSED / "New"


def test_names_that_differ_in_case_stay_apart_on_a_disk_that_tells_them_apart(project):
    paths = [put(project / "both", ""), put(project / "BOTH", ""), project / "one"]
    put(project / "ONE", "")
    assert [real_path(it) for it in paths] == paths


def test_what_is_stored_for_one_folder_is_not_taken_for_another_that_differs_in_case(project):
    for name in ("work", "WORK"):
        (project / name).mkdir()
    assert not is_stored_name_of(str(project / "WORK"), project / "work")


def test_a_link_that_differs_from_its_target_only_in_case_is_a_link(project):
    (project / "src").mkdir()
    (project / "Src").symlink_to("src")
    assert is_behind_link(project / "Src/a") and not is_behind_link(project / "src/a")
