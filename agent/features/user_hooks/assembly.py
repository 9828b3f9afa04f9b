"""Builds the parts of a session that has hooks."""

from ...core.confirmation import Confirmations
from ...core.feature import Part, SessionContext
from ...sessions.prompts import PromptKeeper
from .calls import CallHooks, SubagentCalls
from .changes import HookChanges
from .configured import ConfiguredHook
from .process import HookProcesses
from .prompts import PromptHooks
from .runner import HookRunner
from .scripts import protect
from .stop import StopHooks
from .waiting import WaitingHooks


def assemble(context: SessionContext) -> list[Part]:
    if not (keeper := context.parts.find(PromptKeeper)):  # This is a subagent, whose calls its parent's hooks see.
        return [SubagentCalls()]
    policy, log, emit = context.access.policy, context.log, context.emit
    hooks = [
        ConfiguredHook.of(setting, context.config.hook_folders.get(setting), policy, context.secrets)
        for setting in dict.fromkeys(context.config.settings.hooks)
    ]
    protect([script for hook in hooks for script in hook.scripts], policy)
    context.warnings.extend(filter(None, (hook.warning for hook in hooks)))

    processes = HookProcesses(context.local_workspace, context.cwd)
    runner = HookRunner(hooks, processes, context.access, context.local_workspace, log, context.secrets, emit)
    changes = HookChanges(context.cwd, context.workspace, context.parts.hooks)
    calls = CallHooks(context.cwd, runner, changes, Confirmations(context.calls, context.dialogs), emit)
    prompts = PromptHooks(runner, log)
    parts: list[Part] = [processes, calls, prompts, StopHooks(runner, changes, log, context.secrets, emit)]
    if runner.hooks_for("prompt"):
        keeper.check_steering = prompts.check
    if runner.hooks_for("waiting"):
        parts.append(waiting := WaitingHooks(runner))
        context.dialogs.watch(waiting.while_asking)
        context.resources.push_async_callback(waiting.close)
    return parts
