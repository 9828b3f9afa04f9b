"""Unusual values in a recipe are read as they are written, or refused with the cause."""

import pytest

from galley.agent.base.errors import UsageError
from galley.agent.features.recipes.format import parse
from galley.agent.features.recipes.template import Templates, fill_command


def schema_with(value):
    recipe = parse(f"title: T\nprompt: P\nresponse:\n  json_schema:\n    default: {value}".encode(), "r.yaml")
    return recipe.response.json_schema


@pytest.mark.parametrize("value", ["12:30", "1:" * 200 + "1.5"], ids=["time", "long"])
def test_digits_with_colons_stay_text_in_a_schema(value):
    assert schema_with(value) == {"default": value}


@pytest.mark.parametrize("value", ['!!int ""', '!!float ""', r'"\UFFFFFFFF"'])
def test_a_bad_number_or_escape_is_refused(value):
    with pytest.raises(UsageError, match="not valid YAML"):
        schema_with(value)


@pytest.mark.parametrize("command", ["echo \ud800", r"echo {{ '\ud800' }}"], ids=["written", "filled in"])
def test_a_command_with_half_a_character_is_refused(command):
    with pytest.raises(UsageError, match="half of a character"):
        fill_command(Templates({}), command, "retry.checks")


def test_a_long_command_that_names_many_shells_is_filled_in():
    assert fill_command(Templates({"v": "a b"}), "echo " + "sh " * 40_000 + "{{ v }}", "retry.checks").endswith('}"')


def test_a_number_with_a_digit_of_another_script_is_no_valid_template():
    template = "{{ 1e9\u0663 }}"
    assert Templates({}).strings(template) == []
    with pytest.raises(UsageError, match="Correct the template"):
        Templates({}).fill(template, "prompt")


def test_a_recipe_with_no_prompt_names_the_field_that_may_be_meant():
    with pytest.raises(UsageError, match=r"These fields are unknown: promt\.$"):
        parse(b"title: T\npromt: P", "r.yaml")
