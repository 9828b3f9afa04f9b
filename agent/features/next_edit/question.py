"""Writes the request to the model. All that leaves this machine is chosen here."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from difflib import unified_diff

from ....prompts.builder import render
from ....providers.base import ModelRequest
from ....providers.messages import UserMessage
from ....providers.model import Model
from ....providers.tokens import clip
from ....tools.secrets import Secrets
from ....tools.text import replace_surrogates
from ...base.errors import UsageError
from ...config.models import Models
from ...sessions.backend import Backend
from . import NO_MODEL, RECENT_EDITS
from .access import ReadAccess
from .buffers import RecentEdit
from .document import Document, common_ends, content, split_lines
from .excerpt import CONTEXT_LINES, Excerpt
from .wire import Context, Diagnostic, HistoryEntry, Suggest

MAX_OUTPUT_TOKENS = 1024
MAX_DIFF_TOKENS = 400  # Of each recent edit.
MAX_DIFF_LINES = 200  # Only so many are compared, since comparing takes quadratic time.
DIFF_CONTEXT = 2  # Lines.
MAX_DIAGNOSTICS = 10
MAX_DIAGNOSTIC_TOKENS = 100


def chosen_model(backend: Backend, access: ReadAccess) -> Model:
    """This also registers the providers' keys as secrets."""
    if not (name := access.settings.suggestions.model):
        raise UsageError(NO_MODEL)
    model = Models(access.settings, backend.secrets, backend.keys).resolve(name)
    limits = (MAX_OUTPUT_TOKENS, model.max_output_tokens, model.facts.output_limit)
    return replace(model, max_output_tokens=min(filter(None, limits)))


def question(
    model: Model, access: ReadAccess, request: Suggest, document: Document, edits: Sequence[RecentEdit]
) -> tuple[ModelRequest, Excerpt] | None:
    """None if the model may not see the document, or could not edit it at the cursor."""
    secrets, context = access.secrets, request.context or Context()
    if not ((name := access.name(request.uri)) and (excerpt := Excerpt.around(document, request.position, secrets))):
        return None
    prompt = render(
        "question",
        __file__,
        edits="\n\n".join(_recent_edits(access, edits, context.edit_history or [])) or "None.",
        diagnostics="\n".join(_diagnostics(secrets, request, context.diagnostics or [])) or "None.",
        name=name,
        language=document.language,
        line=excerpt.first_line + 1,
        excerpt=excerpt.shown,
    )
    message = UserMessage.of(replace_surrogates(secrets.hide(prompt)))
    return ModelRequest(model, render("system", __file__), [message], thought_level="off"), excerpt


def _recent_edits(access: ReadAccess, own: Sequence[RecentEdit], given: Sequence[HistoryEntry]) -> Iterator[str]:
    """The client's entries count only for documents of which Galley has seen no edit, so that none comes twice."""
    followed = {edit.uri for edit in own}
    diffs = [(it.uri, access.secrets.hide(it.diff)) for it in given[-RECENT_EDITS:] if it.uri not in followed]
    diffs += [(edit.uri, _diff(edit, access.secrets)) for edit in own]
    for uri, diff in diffs:
        if diff and (name := access.name(uri)):
            yield f"{name}:\n{clip(diff, MAX_DIFF_TOKENS)}"


def _diff(edit: RecentEdit, secrets: Secrets) -> str:
    old, new = ([*map(content, split_lines(secrets.hide(it.text)))] for it in (edit.before, edit.after))
    head, tail = (max(count - DIFF_CONTEXT, 0) for count in common_ends(old, new))
    old, new = (lines[head : len(lines) - tail][:MAX_DIFF_LINES] for lines in (old, new))
    _, _, hunks = "\n".join(unified_diff(old, new, n=DIFF_CONTEXT, lineterm="")).partition("@@\n")
    return hunks


def _diagnostics(secrets: Secrets, request: Suggest, given: Sequence[Diagnostic]) -> Iterator[str]:
    def distance(diagnostic: Diagnostic) -> int:
        return abs(diagnostic.range.start.line - request.position.line)

    near = (it for it in given if it.uri == request.uri and distance(it) <= CONTEXT_LINES)
    for it in sorted(near, key=distance)[:MAX_DIAGNOSTICS]:
        yield f"Line {it.range.start.line + 1}, {it.severity}: {clip(secrets.hide(it.message), MAX_DIAGNOSTIC_TOKENS)}"
