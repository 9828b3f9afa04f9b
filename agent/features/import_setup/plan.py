"""Compares what other agents have with what Galley has, and works out what to add. Nothing of Galley's is replaced."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Literal, cast

from ....tools.base import ToolError
from ....tools.secrets import Secrets
from ...base.text import code
from ...config.credentials import Keys
from ...config.edit import add_to_config, stored_config
from ...config.load import Layer
from ...config.models import Models
from ...config.places import config_file
from ...config.settings import McpServer, Settings
from ...config.user_files import reason_of
from .files import current_folder, short_path
from .found import Found
from .logins import CredentialHider
from .new_files import NewFiles, Status
from .scan import scan
from .servers import describe

Kind = Literal["model", "mode", "server", "deny", "ask", "allow", "hook", "instructions", "command", "agent", "skill"]


@dataclass(frozen=True)
class Item:
    kind: Kind
    name: str
    status: Status
    detail: str = ""


@dataclass(frozen=True)
class Summary:
    """What is shown of one agent. It holds no credential."""

    agent: str
    title: str
    folder: str
    items: list[Item]
    notes: list[str]
    left_out: list[str]
    warnings: list[str]
    errors: list[str]


@dataclass
class Plan:
    files: NewFiles
    settings: dict[tuple[str, ...], object] = field(default_factory=dict[tuple[str, ...], object], repr=False)
    summaries: list[Summary] = field(default_factory=list[Summary])

    @property
    def additions(self) -> int:
        return sum(item.status == "new" for summary in self.summaries for item in summary.items)


def make_plan(agents: Sequence[str] | None = None, cwd: Path | None = None) -> Plan:
    """By default, for all the agents that this user has, in the current folder. It changes nothing."""
    cwd = cwd or current_folder()
    results = scan(agents, cwd)
    planner = _Planner(stored_config(), results, cwd)
    hide = CredentialHider(server for found in results for server in found.servers.values()).hide
    for found in results:
        items = [replace(it, name=hide(it.name), detail=hide(it.detail)) for it in planner.add(found)]
        sentences = (found.notes, found.left_out, found.warnings, found.errors)
        shown = ([*dict.fromkeys(map(hide, it))] for it in sentences)
        planner.plan.summaries.append(Summary(found.agent, found.title, short_path(found.folder), items, *shown))
    return planner.plan


class _Planner:
    def __init__(self, stored: Layer, results: list[Found], cwd: Path) -> None:
        self.plan = Plan(NewFiles(config_file().parent, cwd))
        settings = Settings.model_validate(stored)
        self._models = Models(settings, Secrets(), Keys())
        self._ready = self._models.ready()
        self._has_ready_model = any(map(self._is_ready, (model for found in results for model in found.models)))
        # These hold what Galley has, together with what the plan has added so far.
        self._values: dict[str, str] = {key: stored[key] for key in ("model", "mode") if key in stored}
        self._servers = dict(settings.mcp_servers)
        self._rules = {(effect, rule) for effect, rules in settings.permissions for rule in rules}
        self._hooks = {(it.event, it.command, it.tool, it.match) for it in settings.hooks}

    def add(self, found: Found) -> list[Item]:
        mode = [self._value("mode", found.mode)] if found.mode else []
        servers = [self._server(name, server) for name, server in found.servers.items()]
        shared = {it.name for it in servers if it.status != "different"}
        rules = self._permissions(found, others={name.lower() for name in self._servers.keys() - shared})
        return [*self._model(found), *mode, *servers, *rules, *map(self._hook, found.hooks), *self._files(found)]

    def _value(self, key: Literal["model", "mode"], value: str) -> Item:
        if key in self._values:
            return Item(key, value, "same" if self._values[key] == value else "different")
        self._values[key] = self.plan.settings[key,] = value
        return Item(key, value, "new")

    def _is_ready(self, model: str) -> bool:
        return model.partition("/")[0] in self._ready

    def _model(self, found: Found) -> list[Item]:
        """A model without a key does not take the place of one that works, nor is its provider guessed."""
        if not found.models:
            return []
        model = min(found.models, key=lambda it: (it != self._values.get("model"), not self._is_ready(it)))
        if "model" not in self._values and not self._is_ready(model):
            login = " or ".join(code(f"galley login {it.partition('/')[0]}") for it in found.models)
            if self._has_ready_model or self._models.default() or len(found.models) > 1:
                found.left_out.append(f"The model {code(model)}, as Galley has no key for it. Run {login} first.")
                return []
            found.notes.append(f"No login is copied. Run {login}.")
        return [self._value("model", model)]

    def _server(self, name: str, given: Layer) -> Item:
        server = McpServer.model_validate(given)
        if name in self._servers:
            return Item("server", name, "same" if self._servers[name] == server else "different", describe(given))
        self._servers[name], self.plan.settings["mcp_servers", name] = server, given
        return Item("server", name, "new", describe(given))

    def _permissions(self, found: Found, others: set[str]) -> list[Item]:
        """`others` are the names that stand for another server in Galley, which these rules must not come to allow."""
        items: list[Item] = []
        misdirected: list[str] = []
        for effect, rule in dict.fromkeys(found.rules):
            if (effect, str(rule)) in self._rules:
                items.append(Item(effect, str(rule), "same"))
            elif (effect, rule.kind) == ("allow", "mcp") and str(rule.pattern).lower().partition("__")[0] in others:
                misdirected.append(str(rule))
            else:
                self._rules.add((effect, str(rule)))
                self._append(("permissions", effect), str(rule))
                items.append(Item(effect, str(rule), "new"))
        found.name_left_out("These allow rules, as Galley's server of that name is another", misdirected)
        return items

    def _hook(self, hook: Layer) -> Item:
        identity = (hook["event"], hook["command"], hook.get("tool"), hook.get("match"))
        if is_new := identity not in self._hooks:
            self._hooks.add(identity)
            self._append(("hooks",), hook)
        when = ", ".join(filter(None, [hook["event"], *identity[2:]]))
        return Item("hook", when, "new" if is_new else "same", hook["command"])

    def _append(self, path: tuple[str, ...], value: object) -> None:
        cast(list[object], self.plan.settings.setdefault(path, [])).append(value)

    def _files(self, found: Found) -> list[Item]:
        files, items = self.plan.files, list[Item]()

        def attempt(kind: Kind, name: str, add: Callable[[], tuple[str, Status]]) -> None:
            try:
                items.append(Item(kind, *add()))
            except (ToolError, OSError) as error:
                found.left_out.append(f"The {kind} {code(name)}: {reason_of(error)}.")

        if texts := [text for text in found.instructions if text.strip()]:
            attempt("instructions", "AGENTS.md", partial(files.add_instructions, found, texts))
        for name, text in found.commands.items():
            attempt("command", name, partial(files.add_command, found, name, text))
        for name, text in found.agents.items():
            attempt("agent", name, partial(files.add_agent, name, text))
        for folder in found.skills:
            attempt("skill", folder.name, partial(files.add_skill, folder))
        return items


def carry_out(plan: Plan) -> None:
    """The config comes first, so that no command or agent arrives without the rules that restricted it."""
    if plan.settings:
        add_to_config(plan.settings)
    plan.files.write()
