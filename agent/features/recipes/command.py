"""Runs a recipe as a slash command. Its checks, its MCP servers and its sub-recipes last for that one turn."""

from functools import partial

from ....providers.messages import UserMessage
from ...base.errors import UsageError
from ...base.events import CommandsChanged
from ...base.outcome import Outcome
from ...base.text import shorten
from ...core.feature import Command, Turn
from ...core.parts import GoalChecker, ToolServers
from ...core.user import Dialogs
from .command_files import CommandFile, CommandFiles
from .services import RecipeTools, Services


class RecipeRunner(RecipeTools):
    def __init__(self, services: Services, dialogs: Dialogs, of_project: CommandFiles) -> None:
        super().__init__()
        self._services, self._dialogs, self._of_project = services, dialogs, of_project
        self._started_servers: set[str] = set()
        self._names: list[str] = []
        self._read_at = 0.0

    def set_commands(self, own: CommandFiles) -> list[str]:
        """Offer the user's recipes and the project's, which win. Returns what the user should be warned of."""
        parts, warnings = self._services.parts, own.warnings + self._of_project.warnings
        while self._names:
            parts.remove_users_command(self._names.pop())
        for name, file in sorted((own.files | self._of_project.files).items()):
            if file and parts.add_users_command(self._command(name, file)):
                self._names.append(name)
            elif file:
                warnings.append(f"`/{name}` is another command. Rename your recipe's file to use it.")
        self._read_at = own.read_at
        return warnings

    def update_commands(self, own: CommandFiles) -> None:
        if own.read_at >= self._read_at:  # Of two changes at one time, the earlier may be the last to arrive.
            self.set_commands(own)
            self._services.emit(CommandsChanged())

    def _command(self, name: str, file: CommandFile) -> Command:
        recipe = file.recipe
        hint = " ".join(f"{it.key}=" if it.is_needed else f"[{it.key}=]" for it in recipe.parameters)
        return Command(name, shorten(recipe.description or recipe.title), partial(self._run, file), hint or None)

    async def after_turn(self, turn: Turn, outcome: Outcome) -> None:
        self.added, self.withheld = (), ()
        started, self._started_servers = self._started_servers, set[str]()
        if started and (servers := self._services.parts.find(ToolServers)):
            for name in started.intersection(servers.server_names()):
                await servers.remove(name)

    async def _run(self, file: CommandFile, turn: Turn, arguments: str) -> UserMessage | str:
        from .filling import fill
        from .form import ask_for_parameters
        from .sub_recipes import SubRecipes

        services, recipe = self._services, file.recipe
        if (given := await ask_for_parameters(recipe, arguments, self._dialogs, services.secrets.hide)) is None:
            return "The recipe was not run."
        servers = services.parts.find(ToolServers)
        taken = servers.server_names() if servers else ()
        filled = fill(recipe, file.path, given, services.cwd, services.models, taken, file.project)
        if not (text := f"{filled.instructions}\n\n{filled.prompt}".strip()):
            raise UsageError("With these parameters the recipe's prompt is empty. Give others.")
        services.require_features(filled)
        if unused := [f"settings.{name}" for name, value in recipe.settings if value]:
            filled.notices.append(f"A slash command keeps the session's settings, and ignores {', '.join(unused)}.")
        for notice in filled.notices:
            services.tell(notice)

        if servers:
            for name, config in filled.settings["mcp_servers"].items():
                servers.add(name, config)
                self._started_servers.add(name)
        if checker := services.parts.find(GoalChecker):
            checker.add_goal(turn, filled.goal(services.check))
        self.added, self.withheld = SubRecipes(services, may_choose_model=False).tools(filled), filled.withheld
        return turn.prompt_with_text(services.secrets.hide(text))
