"""In the sandbox too, a rule that refuses covers a name in each case and each Unicode form."""

import unicodedata

import pytest

from galley.tools.patterns import PathPattern
from galley.tools.workspace import sandbox
from support.files import put
from support.outside import missing

if problem := sandbox.problem():
    missing(problem)

COMPOSED = "privé"
DECOMPOSED = unicodedata.normalize("NFD", COMPOSED)
RULES = [f"{COMPOSED}/**", f"./{COMPOSED.upper()}/key", COMPOSED, f"**/{COMPOSED}/k*"]


@pytest.mark.parametrize("rule", RULES)
async def test_a_decomposed_name_is_hidden_under_a_composed_rule(box, rule):
    put(box.root / DECOMPOSED / "key")
    put(box.root / "other", "public")
    _, output = await box.run("cat */key other", hidden=(PathPattern.parse(rule, box.root, ignore_case=True),))
    assert ("precious" in output, "public" in output) == (False, True)


@pytest.mark.parametrize("rule", RULES)
async def test_a_decomposed_name_is_read_only_under_a_composed_rule(box, rule):
    key = put(box.root / DECOMPOSED / "key")
    await box.run(f"echo > {key}; echo > other", read_only=(PathPattern.parse(rule, box.root, ignore_case=True),))
    assert (key.read_text(), (box.root / "other").exists()) == ("precious", True)


async def test_a_folder_that_is_usually_skipped_is_searched_if_a_rule_names_it_in_another_case(box):
    put(box.root / "node_modules/a/key")
    _, output = await box.run("cat */a/key", hidden=(PathPattern.parse("Node_Modules/*/key", box.root, True),))
    assert "precious" not in output
