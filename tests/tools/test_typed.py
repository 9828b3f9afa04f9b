import pytest
from pydantic import BaseModel

from galley.tools.files.edit import EDIT
from galley.tools.typed import TypedTool


class Args(BaseModel):
    title: str
    count: int | None = None
    loud: bool = False


async def echo(args, context):
    return args


TOOL = TypedTool("say", "other", Args, echo, "Say it.")


def test_a_schema_holds_only_what_a_model_needs():
    assert TOOL.spec.parameters == {
        "type": "object",
        "properties": {
            "title": {"type": "string"},
            "count": {"type": "integer"},
            "loud": {"type": "boolean", "default": False},
        },
        "required": ["title"],
    }


def test_a_description_comes_from_the_file_beside_the_tool():
    assert EDIT.spec.description.startswith("Replace old_string")


async def test_null_stands_for_an_optional_argument_left_out(rig):
    assert await rig.prepare(TOOL, title="a", count=None, loud=None) == Args(title="a")


@pytest.mark.parametrize(
    ("args", "problem"),
    [
        ({}, "title: Field required"),
        ({"title": None}, "title: Input should be a valid string"),
        ({"title": "a", "count": "many"}, "count: Input should be a valid integer"),
        ({"title": "a", "lowd": True}, "lowd: There is no such argument"),
        ({"title": "a", "\ud800": True}, "Invalid arguments"),
    ],
)
async def test_a_wrong_argument_is_named_beside_the_right_ones(rig, args, problem):
    message = await rig.refusal(TOOL, **args)
    assert problem in message
    assert message.endswith("say takes: title, count (optional), loud (optional).")
