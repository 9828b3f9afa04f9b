"""The generated tables are current, and the hand-written text in them matches the code."""

import re
import runpy
from difflib import unified_diff
from types import SimpleNamespace

import pytest

from galley.agent.config.settings import Section
from support.docs import name_of
from support.outside import ROOT

SCRIPT = "scripts/generate_reference.py"


@pytest.fixture(scope="module")
def generator():
    return SimpleNamespace(**runpy.run_path(str(ROOT / SCRIPT)))


def test_the_generated_tables_are_current(generator):
    changes = [
        line
        for page, text in generator.generate(generator.read_descriptions()).items()
        for line in unified_diff(page.read_text("utf-8").split("\n"), text.split("\n"), name_of(page), n=0, lineterm="")
    ]
    if changes:
        pytest.fail("\n".join([f"The docs are out of date. Run: uv run python {SCRIPT}", *changes]), pytrace=False)


@pytest.mark.parametrize(
    ("section", "name"),
    [("settings", "limits.max_cost"), ("methods", "side_chat"), ("tools", "apply_patch"), ("phases", "FIT")],
)
def test_a_missing_description_and_a_leftover_one_are_both_named(generator, section, name):
    descriptions = generator.read_descriptions()
    descriptions[section]["gone"] = descriptions[section].pop(name)
    with pytest.raises(generator.MismatchError) as raised:
        generator.generate(descriptions)
    assert str(raised.value).split("\n")[1:] == [
        f"Describe {name} under [{section}].",
        f"Remove gone from [{section}]: the code has none.",
    ]


def test_the_configuration_page_names_every_setting():
    page = (ROOT / "docs/reference/configuration.md").read_text(encoding="utf-8")
    named = set(re.findall(r"\w+", " ".join(re.findall(r"(?<!`)`([^`\n]+)`", page))))
    assert {key for section in Section.__subclasses__() for key in section.model_fields} - named == set()
