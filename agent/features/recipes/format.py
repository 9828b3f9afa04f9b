"""What a recipe holds, in goose's format, and how it is read from YAML or JSON within limits."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal, Self, cast

import yaml
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from ...base.errors import UsageError
from ...config.settings import plain_reason

Text = Annotated[str, BeforeValidator(lambda it: json.dumps(it) if isinstance(it, int | float) else it)]
AnyAsText = Annotated[str, BeforeValidator(lambda it: it if isinstance(it, str) else json.dumps(it))]

SERVER_TYPES = ("stdio", "streamable_http", "sse")
RETRY_NUMBERS = ("max_retries", "timeout_seconds", "on_failure_timeout_seconds")
MAX_DEPTH = 50  # For a recipe that is to be scanned or converted.
MAX_BYTES = 256 << 10
MAX_EXPANDED = 4 * MAX_BYTES  # Characters, once every YAML alias is expanded.

_TAG = "tag:yaml.org,2002:"
_TEMPLATE_ADVICE = "A value that starts with {{ needs quotes, and {% %} works only inside a value"


class _Fields(BaseModel):
    model_config = ConfigDict(frozen=True, extra="allow", defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, values: object) -> object:
        if not isinstance(values, dict):
            raise ValueError("This should be a mapping of fields")
        return {key: value for key, value in cast(dict[str, object], values).items() if value is not None}

    def ignored(self) -> Iterator[str]:
        """The names of the fields that Galley has no use for."""
        yield from self.model_extra or ()
        for name in type(self).model_fields:
            value: Any = getattr(self, name)
            for part in cast(list[object], value if isinstance(value, list) else [value]):
                if isinstance(part, _Fields):
                    yield from (f"{name}.{inner}" for inner in part.ignored())


def _check_key(key: str) -> str:
    if not key or not f"_{key.replace('-', '_')}".isidentifier():  # Unlike \w, this takes combining marks too.
        raise ValueError("Use only letters, digits, `-` and `_` in a key")
    return key


class Parameter(_Fields):
    key: Annotated[str, AfterValidator(_check_key)]
    input_type: Literal["string", "number", "boolean", "date", "file", "select"] = "string"
    requirement: Literal["required", "optional", "user_prompt"] = "required"
    description: Text = ""
    default: Text | None = None
    options: list[Text] = []

    @model_validator(mode="after")
    def _reads_no_file_unasked(self) -> Self:
        if self.input_type == "file" and self.default:
            raise ValueError("A file parameter cannot have a default, since it would be read unasked. Remove it")
        return self

    @property
    def is_needed(self) -> bool:
        return self.default is None and self.requirement != "optional"


class Extension(_Fields):
    type: str
    name: Text
    cmd: Text | None = None
    args: list[Text] = []
    envs: dict[str, Text] = {}
    env_keys: list[str] = []
    uri: Text | None = None
    headers: dict[str, Text] = {}
    available_tools: list[Text] = []  # If it is empty, all are available.

    def ignored(self) -> Iterator[str]:
        if self.type in SERVER_TYPES:
            yield from super().ignored()
        elif self.name != "developer":  # That is goose's file and shell tools, which Galley has built in.
            yield f"{self.name} ({self.type})"


class ModelChoice(_Fields):
    goose_provider: Text = ""
    goose_model: Text = ""
    temperature: Text = ""
    max_turns: Text = ""


class Response(_Fields):
    json_schema: dict[str, Any] | None = None


class Check(_Fields):
    type: Literal["shell", "Shell"] = "shell"
    command: Text


class Retry(_Fields):
    checks: list[Check] = []
    max_retries: Text = ""
    timeout_seconds: Text = ""
    on_failure: Text = ""
    on_failure_timeout_seconds: Text = ""


class SubRecipe(_Fields):
    name: Text = ""
    path: Text = ""
    description: Text = ""
    values: dict[str, AnyAsText | None] = {}
    sequential_when_repeated: bool = False


class Recipe(_Fields):
    """A recipe as it was written. Its texts and its numbers are templates that have not been filled in yet."""

    version: Text = "1.0.0"
    title: Text
    description: Text = ""
    instructions: Text = ""
    prompt: Text = ""
    parameters: list[Parameter] = []
    extensions: list[Extension] = []
    settings: ModelChoice = Field(default_factory=ModelChoice)
    response: Response = Field(default_factory=Response)
    retry: Retry = Field(default_factory=Retry)
    sub_recipes: list[SubRecipe] = []

    @model_validator(mode="after")
    def _says_what_to_do(self) -> Self:
        if not (self.prompt.strip() or self.instructions.strip()):
            unknown = ", ".join(list(self.model_extra or ())[:5])
            raise ValueError(
                "Give it a prompt or instructions" + (unknown and f". These fields are unknown: {unknown}")
            )
        return self


def parse(data: bytes, source: str | Path) -> Recipe:
    """Raises a UsageError that names the `source`."""
    try:
        fields: Any = load(data)
        if isinstance(fields, dict) and isinstance((outer := cast(dict[str, Any], fields)).get("recipe"), dict):
            fields = outer.pop("recipe") | outer  # goose's desktop app wraps the recipe in this field.
        return Recipe.model_validate(fields)
    except ValidationError as error:
        field = ".".join(map(str, error.errors()[0]["loc"]))
        raise UsageError(": ".join(filter(None, [str(source), field, f"{plain_reason(error)}."]))) from None
    except ValueError as error:
        raise UsageError(f"{source}: {error}.") from None


def plain_fields(recipe: Recipe, exclude_unset: bool = False) -> dict[str, Any]:
    """The recipe as JSON values."""
    try:
        return recipe.model_dump(mode="json", exclude_unset=exclude_unset)
    except (ValueError, TypeError):
        raise UsageError("The recipe is nested too deeply, or has a value that JSON cannot hold.") from None


def members(value: object) -> Iterable[tuple[object, object]]:
    """The keys or the indexes of a loaded value, each with its item."""
    if isinstance(value, dict):
        return cast(dict[object, object], value).items()
    return enumerate(cast(list[object], value)) if isinstance(value, list | tuple | set) else ()


def require_shallow(value: object) -> None:
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        level = [item for outer in level for _, item in members(outer)]
    if level:
        raise UsageError(f"The recipe is nested more than {MAX_DEPTH} deep. Make it simpler.")


def load(data: bytes) -> object:
    """Raises a ValueError that says what is wrong."""
    if len(data) > MAX_BYTES:
        raise ValueError(f"It is over the limit of {MAX_BYTES >> 10} KB")
    try:
        text = data.decode("utf-8-sig")
        with suppress(json.JSONDecodeError):
            return json.loads(text)  # PyYAML refuses some JSON, such as that indented with tabs.
        loader: Any = yaml.SafeLoader(text)
        if (root := loader.get_single_node()) is None:
            return None
        _prepare(root, MAX_EXPANDED, in_schema=False)
        return loader.construct_document(root)
    except UnicodeDecodeError:
        raise ValueError("It is not in UTF-8. Save it as UTF-8") from None
    except RecursionError:
        raise ValueError("It is nested too deeply, or an alias holds itself") from None
    except (OverflowError, IndexError):  # PyYAML raises these for "\UFFFFFFFF" and for `!!int ""`.
        raise ValueError("It has an escape or a number that is not valid YAML") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line if error.problem_mark else 0
        has_template = any(b"{{" in it or b"{%" in it for it in data.splitlines()[line : line + 1])
        advice = _TEMPLATE_ADVICE if has_template else "Correct it"
        raise ValueError(f"Line {line + 1} is not valid YAML: {error.problem}. {advice}") from None
    except yaml.YAMLError as error:
        raise ValueError(f"It is not valid YAML: {str(error).splitlines()[0]}") from None


def _prepare(node: Any, room: int, in_schema: bool) -> int:
    """Mark scalars as text, so that `1.10` and `no` stay as written. Returns `room` less the node's expanded size."""
    if (room := room - 4) < 0:
        raise ValueError(f"Its aliases expand past the limit of {MAX_EXPANDED:,} characters")
    if node.id == "scalar":
        kind = node.tag.removeprefix(_TAG)
        is_number = kind in ("int", "float") and ":" not in node.value  # PyYAML reads 12:30 as 750, in base 60.
        is_json = is_number or (kind == "bool" and node.value.lower() in ("true", "false"))
        if kind not in ("null", "merge") and not (in_schema and is_json):
            node.tag = f"{_TAG}str"
        return room - len(node.value)
    if node.id == "sequence":
        for item in node.value:
            room = _prepare(item, room, in_schema)
        return room
    keys: set[str] = set()
    for key, value in node.value:
        room = _prepare(value, _prepare(key, room, False), in_schema or key.value == "json_schema")
        if key.id == "scalar":
            if key.value in keys:
                raise ValueError(f'Line {key.start_mark.line + 1} gives "{key.value}" a second time. Remove one')
            keys.add(key.value)
    return room
