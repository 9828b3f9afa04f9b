"""Every setting, with its type and its default, and how to show settings without the credentials in them."""

import re
from collections.abc import Collection
from typing import Annotated, Any, Literal, Self, cast, get_args
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    ValidationError,
    model_validator,
)

from ...providers.base import ThoughtLevel
from ...providers.catalog import BUILT_IN_ENDPOINTS
from ...providers.registry import BUILT_IN_DIALECTS, all_dialects
from ...tools.secrets import HIDDEN, Secrets
from ..base.errors import suggest
from ..permissions.rules import Rule
from ..permissions.verdict import MODES, Mode

MIN_CONTEXT = 8000  # Tokens. The system prompt and the tools alone take about 2,000.
MAX_RELAYS = 10
# Any value in these, for a provider or a server, could be a key.
PRIVATE_FIELDS = ("headers", "env", "args", "body", "oauth")
# ${NAME} or ${NAME:-default}. The default may hold one more level of braces, as in ${A:-${B}}.
VARIABLE = re.compile(r"\$\{([A-Za-z_]\w*)(?::-((?:[^{}]|\{[^{}]*\})*+))?\}", re.ASCII)


def _one_of(choices: Collection[str]) -> BeforeValidator:
    def check(value: object) -> object:
        if isinstance(value, str) and value not in choices:
            raise ValueError(f'"{value}" is not known. {suggest(value, choices)}')
        return value

    return BeforeValidator(check)


def _check_dialect(value: str) -> str:
    if value not in BUILT_IN_DIALECTS and value not in (choices := all_dialects()):  # Finding plugins is slow.
        raise ValueError(f'"{value}" is not known. {suggest(value, choices)}')
    return value


def _check_header_names(headers: dict[str, str]) -> dict[str, str]:
    if not all(re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name, re.ASCII) for name in headers):
        raise ValueError('A header name cannot contain a space or a colon. Write headers like { X-Team = "tools" }.')
    return headers


def _check_model_id(value: str, example: str = '"ollama/qwen3-coder"') -> str:
    provider, _, name = value.partition("/")
    if not (provider and name):
        raise ValueError(f'"{value}" is not of the form provider/model, such as {example}.')
    return value


def _check_speech_model_id(value: str) -> str:
    return _check_model_id(value, '"openai/gpt-transcribe", or "local/tiny" for the Whisper model tiny')


def _check_variable_name(value: str) -> str:
    if not re.fullmatch(r"[A-Za-z_]\w{0,39}|[A-Z_][A-Z0-9_]*", value):
        raise ValueError("Give the name of an environment variable here, not the key itself.")
    return value


def check_url(value: str) -> str:
    parts = urlsplit(value)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError('Give a whole URL, such as "http://127.0.0.1:8080/v1".')
    return value


def check_relay(value: str) -> str:
    parts = urlsplit(value)
    if parts.scheme not in ("ws", "wss") or not parts.hostname or parts.port == 0:
        raise ValueError('Give the whole URL of a Nostr relay, such as "wss://relay.example.test".')
    if "@" in parts.netloc or parts.query:
        raise ValueError(
            "A relay's URL cannot have a login or a query, because each link to a session names the relay."
        )
    return value


def _check_url_once_known(value: str) -> str:
    """A URL with a variable in it is checked when the variable has been replaced."""
    return value if VARIABLE.search(value) else check_url(value)


def _matching(pattern: str, advice: str) -> AfterValidator:
    """Pydantic's own `pattern` shows the user the regular expression."""

    def check(value: str) -> str:
        if not re.fullmatch(pattern, value):
            raise ValueError(advice)
        return value

    return AfterValidator(check)


def _language_code(value: str) -> str:
    """Speech models take no region, so `en-US` stands for `en`."""
    if not (found := re.fullmatch(r"([a-z]{2,3})(?:[-_][a-z0-9]+)*", value.lower())):
        raise ValueError('Give the code of a language, such as "en" or "de". Leave it out to have it detected.')
    return found[1]


def _check_pattern(value: str) -> str:
    try:
        re.compile(value)
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"This is not a regular expression: {error}.") from None
    return value


Command = Annotated[str, _matching(r"(?s)\s*\S.*", "The command is empty.")]
_REGION = r"^[a-z0-9-]+$"
Region = Annotated[
    str,
    _matching(_REGION, 'Give the name of a region, such as "us-east-1".'),
    Field(json_schema_extra={"pattern": _REGION}),
]
ModelId = Annotated[str, AfterValidator(_check_model_id)]
RuleText = Annotated[str, AfterValidator(lambda text: str(Rule.parse(text)))]
Count = Annotated[int, Field(gt=0)]
Positive = Annotated[float, Field(gt=0)]
Amount = Annotated[float, Field(ge=0)]


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, strict=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, values: Any) -> Any:
        for key in cast(dict[str, Any], values) if isinstance(values, dict) else ():
            if key not in cls.model_fields:
                raise ValueError(f'There is no setting "{key}". {suggest(key, cls.model_fields)}')
        return cast(Any, values)


class PriceSettings(Section):
    input: Amount
    output: Amount
    cache_read: Amount | None = None
    cache_write: Amount | None = None


class ModelSettings(Section):
    context_window: Count | None = None
    max_output_tokens: Count | None = None
    temperature: Amount | None = None
    images: bool | None = None
    audio: bool | None = None
    apply_patch: bool | None = None
    price: PriceSettings | None = None


class ProviderSettings(Section):
    """A field that is None keeps the value of the built-in provider with the same name."""

    api: Annotated[str, AfterValidator(_check_dialect)] | None = None
    base_url: Annotated[str, AfterValidator(check_url)] | None = None
    api_key_env: Annotated[str, AfterValidator(_check_variable_name)] | None = None
    like: Annotated[str, _one_of(BUILT_IN_ENDPOINTS)] | None = None
    region: Region | None = None
    project: str | None = None
    headers: Annotated[dict[str, str], AfterValidator(_check_header_names)] | None = Field(default=None, repr=False)
    body: dict[str, JsonValue] | None = None
    idle_timeout: Positive | None = None
    first_token_timeout: Positive | None = None
    reply_timeout: Positive | None = None
    cache_ttl: Annotated[Literal["5m", "1h"], _one_of(("5m", "1h"))] | None = None
    models: dict[str, ModelSettings] = {}


class Limits(Section):
    max_steps: Count = 200
    max_cost: Positive | None = None
    max_time: Positive | None = None


class Context(Section):
    max_tokens: Annotated[int, Field(ge=MIN_CONTEXT)] | None = None


class Permissions(Section):
    allow: list[RuleText] = []
    ask: list[RuleText] = []
    deny: list[RuleText] = []


class Sandbox(Section):
    writable: list[str] = []
    network: bool = False


class Check(Section):
    commands: list[Command] = []
    retries: Annotated[int, Field(ge=0)] = 3
    timeout: Positive = 600


ServerUrl = Annotated[str, AfterValidator(_check_url_once_known)]
OAuthGrant = Literal["authorization_code", "client_credentials", "token_exchange"]


class McpIdentityProvider(Section):
    issuer: ServerUrl
    client_id: str
    client_secret: str | None = Field(default=None, repr=False)
    id_token: str = Field(repr=False)


class McpOAuth(Section):
    scopes: list[Annotated[str, _matching(r"\S+", "Give one scope in each item, with no spaces.")]] | None = None
    client_id: str | None = None
    client_secret: str | None = Field(default=None, repr=False)
    private_key: str | None = Field(default=None, repr=False)
    signing_algorithm: Annotated[Literal["RS256", "ES256"], _one_of(("RS256", "ES256"))] = "RS256"
    client_metadata_url: ServerUrl | None = None
    callback_port: Annotated[int, Field(gt=0, lt=1 << 16)] | None = None
    issuer: ServerUrl | None = None
    skip_issuer_check: bool = False
    grant: Annotated[OAuthGrant, _one_of(get_args(OAuthGrant))] = "authorization_code"
    identity_provider: McpIdentityProvider | None = None

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if self.client_secret and self.private_key:
            raise ValueError("Give either a client_secret or a private_key.")
        if (self.client_secret or self.private_key) and not self.client_id:
            raise ValueError("A client_secret or a private_key needs a client_id.")
        if self.grant != "authorization_code" and not (self.client_id and self.issuer):
            raise ValueError(f"The grant {self.grant} needs a client_id and an issuer.")
        if (self.grant == "token_exchange") != bool(self.identity_provider):
            raise ValueError("The grant token_exchange needs an identity_provider, and no other grant takes one.")
        return self


class McpServer(Section):
    command: str | None = None
    args: list[str] = []
    env: dict[str, str] = Field({}, repr=False)
    url: ServerUrl | None = None
    headers: dict[str, str] = Field({}, repr=False)
    transport: Annotated[Literal["http", "sse"], _one_of(("http", "sse"))] = "http"  # used only with a url
    tools: list[str] | None = None
    roots: bool | None = None
    expand_variables: bool = True
    oauth: McpOAuth | None = None

    @model_validator(mode="after")
    def _has_one_address(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("Give either a command or a url.")
        return self


class Editor(Section):
    terminal: bool = False  # run commands in the client's own terminal


HookEvent = Literal["before_tool", "after_tool", "prompt", "stop", "session_start", "waiting"]


class UserHook(Section):
    event: Annotated[HookEvent, _one_of(get_args(HookEvent))]
    match: RuleText | None = None
    tool: Annotated[str, Field(max_length=500), AfterValidator(_check_pattern)] | None = None
    command: Command
    timeout: Positive = 60
    like: Annotated[Literal["claude"], _one_of(("claude",))] | None = None

    @model_validator(mode="after")
    def _matches_only_calls(self) -> Self:
        if (self.match or self.tool) and self.event not in ("before_tool", "after_tool"):
            raise ValueError(
                f"Only a before_tool or an after_tool hook can have a {'match' if self.match else 'tool'}."
            )
        return self


class LanguageServer(Section):
    """A field that is None keeps the value of the known server for the language with the same name."""

    command: Annotated[list[str], Field(min_length=1)] | None = None
    files: Annotated[list[str], Field(min_length=1)] | None = None
    enabled: bool = True


class Search(Section):
    searxng_url: Annotated[str, AfterValidator(check_url)] | None = None


class Dictation(Section):
    model: Annotated[str, AfterValidator(_check_speech_model_id)] | None = None
    language: Annotated[str, AfterValidator(_language_code)] | None = None


class Suggestions(Section):
    model: ModelId | None = None


class Share(Section):
    relays: Annotated[list[Annotated[str, AfterValidator(check_relay)]], Field(max_length=MAX_RELAYS)] = []


class Settings(Section):
    model: ModelId | None = None
    fallback: list[ModelId] = []
    thought_level: Annotated[ThoughtLevel, _one_of(get_args(ThoughtLevel))] = "default"
    mode: Annotated[Mode, _one_of(MODES)] = "ask"
    shell: Annotated[str, Field(min_length=1)] | None = None
    providers: dict[str, ProviderSettings] = {}
    permissions: Permissions = Field(default_factory=Permissions)
    sandbox: Sandbox = Field(default_factory=Sandbox)
    mcp_servers: dict[str, McpServer] = {}
    editor: Editor = Field(default_factory=Editor)
    check: Check = Field(default_factory=Check)
    limits: Limits = Field(default_factory=Limits)
    context: Context = Field(default_factory=Context)
    hooks: list[UserHook] = []
    lsp: dict[str, LanguageServer] = {}
    search: Search = Field(default_factory=Search)
    dictation: Dictation = Field(default_factory=Dictation)
    suggestions: Suggestions = Field(default_factory=Suggestions)
    share: Share = Field(default_factory=Share)


def plain_reason(error: ValidationError) -> str:
    """What is wrong with the first wrong value, without pydantic's own terms."""
    return error.errors()[0]["msg"].removeprefix("Value error, ").replace("Field required", "This is missing")


def redact(value: Any, secrets: Secrets, path: tuple[str, ...] = ()) -> Any:
    if isinstance(value, dict):
        return {key: redact(item, secrets, (*path, key)) for key, item in cast(dict[str, Any], value).items()}
    if isinstance(value, list):
        return [redact(item, secrets, path) for item in cast(list[Any], value)]
    if value is not None and len(path) > 2 and path[2] in PRIVATE_FIELDS:
        return HIDDEN
    return redact_text(value, secrets) if isinstance(value, str) else value


def redact_text(text: str, secrets: Secrets) -> str:
    """Hides the known keys, and the user, password and query of every URL."""
    text = re.sub(r"(://[^\s?]*+)(\?\S+)?", lambda url: f"{url[1]}?{HIDDEN}" if url[2] else url[0], text)
    return secrets.hide(re.sub(r"://[^/]*@", f"://{HIDDEN}@", text))
