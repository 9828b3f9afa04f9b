import pytest

from support.files import put
from support.galley import KEY
from support.model import call, text


async def diff_of_edit(editor, model, project, content):
    put(project / "a", content)
    model.replies(call("edit", path="a", old_string="old", new_string="new"), text("Done."))
    [diff] = (await editor.prompt()).cards[0].diffs
    return diff["oldText"], diff["newText"]


async def test_the_diff_of_a_long_file_has_three_lines_on_each_side(editor, model, project):
    content = "".join(f"{number}\n" for number in range(400)).replace("\n200\n", "\nan old line\n")
    around = "197\n198\n199\nan {} line\n201\n202\n203".format
    assert await diff_of_edit(editor, model, project, content) == (around("old"), around("new"))


@pytest.mark.parametrize("padding", ["", "12345678901"])
async def test_the_diff_of_a_huge_line_is_short_and_stores_no_part_of_a_key(editor, home, model, project, padding):
    keys = f'"{KEY}",' * 10_000
    old, new = await diff_of_edit(editor, model, project, f"{keys}{padding} old {padding}{keys}")
    assert (len(old) < 10_000, new) == (True, old.replace(" old ", " new "))
    assert not any(part in home.logs[0].read_text() for part in (KEY[:5], KEY[-8:]))


@pytest.mark.parametrize("places", [2, 10, 60])
async def test_changes_that_are_far_apart_get_a_diff_each_unless_they_are_many(editor, model, project, places):
    put(project / "a", "old\n".join("".join(f"{n} {m}\n" for m in range(5000)) for n in range(places + 1)))
    model.replies(call("edit", path="a", old_string="old", new_string="newer", replace_all=True), text("Done."))
    diffs = (await editor.prompt()).cards[0].diffs
    assert len(diffs) == (places if places < 50 else 1)
    assert sum(diff["oldText"].count("old") for diff in diffs) == places
    assert all(diff["oldText"].replace("old", "newer") == diff["newText"] for diff in diffs)
