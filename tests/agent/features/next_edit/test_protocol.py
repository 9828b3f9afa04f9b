"""What is advertised, the shapes of the messages, and the life of a session of suggestions."""

from pkgutil import resolve_name
from typing import get_args, get_type_hints

import pytest
from acp.experimental.v2 import schema as sdk
from pydantic import BaseModel

from galley.agent.features.next_edit import reason
from galley.agent.wiring import Wiring, load_feature
from support import transports, v2
from support.editor import Refused
from support.galley import in_process, spawned
from support.suggestions import SET_UP, Typist, applied, replacing

SDK_MODELS = {
    "nes/start": sdk.StartNesRequest,
    "nes/suggest": sdk.SuggestNesRequest,
    "nes/accept": sdk.AcceptNesNotification,
    "nes/reject": sdk.RejectNesNotification,
    "nes/close": sdk.CloseNesRequest,
    "document/didOpen": sdk.DidOpenDocumentNotification,
    "document/didChange": sdk.DidChangeDocumentNotification,
    "document/didSave": sdk.DidSaveDocumentNotification,
    "document/didFocus": sdk.DidFocusDocumentNotification,
    "document/didClose": sdk.DidCloseDocumentNotification,
}


def fields(annotation, path=""):
    """The wire path of each field in a type, at any depth, and whether it is required."""
    if not (isinstance(annotation, type) and issubclass(annotation, BaseModel)):
        return {name: it for inner in get_args(annotation) for name, it in fields(inner, path).items()}
    annotation.model_rebuild()
    found = {}
    for key, field in annotation.model_fields.items():
        name = f"{path}.{field.alias or key}"
        found |= {name: field.is_required()} | fields(field.annotation, name)
    return found


def test_the_parameters_are_those_of_the_sdk_and_no_more_of_them_are_required():
    handlers = load_feature("next_edit").unprefixed_methods
    assert handlers.keys() == SDK_MODELS.keys()
    for method, handler in handlers.items():
        ours, theirs = fields(get_type_hints(resolve_name(handler))["request"]), fields(SDK_MODELS[method])
        assert ours and ours.keys() <= theirs.keys(), method
        assert all(theirs[name] for name, is_required in ours.items() if is_required), method


async def test_version_2_takes_each_message_as_the_sdk_writes_it_with_every_field(model, project):
    uri, place = (project / "a.py").as_uri(), {"line": 0, "character": 0, "_meta": {}}
    span = {"start": place, "end": place}
    entry = {"uri": uri, "languageId": "python", "text": "", "diff": "", "excerpts": [], "range": span}
    entry |= {"action": "a", "position": place, "timestampMs": 1, "severity": "hint", "message": "m"}
    lists = ("recentFiles", "relatedSnippets", "editHistory", "userActions", "openFiles", "diagnostics")
    values = entry | {"text": "b = 1", "version": 1, "visibleRange": span, "selection": span, "_meta": {"a": 1}}
    values |= {"workspaceFolders": [{"uri": project.as_uri(), "name": "p"}], "triggerKind": "manual"}
    values |= {"repository": {"name": "n", "owner": "o", "remoteUrl": "u"}, "reason": "ignored"}
    values |= {"context": {name: [entry] for name in lists}, "contentChanges": [{"range": span, "text": "a"}]}

    async with v2.connected(project, positionEncodings=["utf-32"]) as editor:

        def send(method, **more):  # Notifications too go as requests, so that a refusal shows.
            values.update(more)
            params = SDK_MODELS[method].model_validate(values).model_dump(mode="json", by_alias=True)
            return editor.request(method, **params)

        offered = sdk.InitializeResponse.model_validate(editor.greeting).capabilities
        assert (offered.position_encoding, offered.nes.events.document.did_change.sync_kind) == (
            "utf-32",
            "incremental",
        )
        assert offered.nes.model_dump(by_alias=True, exclude_none=True) == editor.greeting["capabilities"]["nes"]
        await send("document/didOpen", **await send("nes/start"))
        await send("document/didChange", version=2)
        model.replies(replacing("1", "2"))
        [suggestion] = sdk.SuggestNesResponse.model_validate(await send("nes/suggest")).suggestions
        assert isinstance(suggestion, sdk.NesEditSuggestionVariant)
        assert (suggestion.edits[0].range.start.character, suggestion.edits[0].new_text) == (5, "2")
        for method in ("nes/reject", "nes/accept", "document/didFocus", "document/didSave", "document/didClose"):
            assert await send(method, suggestionId=suggestion.suggestion_id) == {}
        assert await send("nes/close") == {}


@pytest.mark.parametrize(
    ("offered", "chosen"),
    [(None, "utf-16"), (["utf-7", {}, "utf-8", "utf-16"], "utf-8"), (["utf-32"], "utf-32"), ("utf-8", "utf-16")],
)
async def test_the_first_encoding_that_galley_knows_is_chosen(project, offered, chosen):
    async with in_process(project) as editor:
        assert (await editor.initialize(positionEncodings=offered))["agentCapabilities"]["positionEncoding"] == chosen


@pytest.mark.parametrize("config", ["", SET_UP + "["], ids=["no model", "broken config"])
async def test_unless_it_is_set_up_nothing_is_advertised(home, project, config):
    home.configure(config)
    async with in_process(project) as editor, v2.connected(project) as second:
        advertised = (await editor.initialize())["agentCapabilities"] | second.greeting["capabilities"]
    assert not advertised.keys() & {"nes", "positionEncoding"}


async def test_without_a_model_a_start_says_which_setting_is_missing(home, editor):
    backend = (wiring := Wiring()).backend(wiring.manager())
    assert resolve_name(load_feature("next_edit").unavailable) is reason and not reason(backend.settings())
    home.configure()
    assert "[suggestions]" in reason(backend.settings())
    with pytest.raises(Refused, match=r"\[suggestions\]"):
        await Typist.start(editor)


@pytest.mark.parametrize(
    ("uri", "cause"),
    [(None, "Give workspaceUri"), ("ssh://box/app", "file:///"), ("file:///no/such/folder", "existing folder")],
)
async def test_a_start_needs_a_folder_of_this_machine(editor, uri, cause):
    with pytest.raises(Refused, match=cause) as refusal:
        await Typist.start(editor, workspaceUri=uri)
    assert refusal.value.code == -32602


async def test_a_connection_has_sixteen_sessions_and_a_closed_one_is_gone(editor):
    first, *_ = [await Typist.start(editor) for _ in range(16)]
    with pytest.raises(Refused, match="16 sessions"):
        await Typist.start(editor)
    await editor.request("nes/close", sessionId=first.session)
    with pytest.raises(Refused, match="nes/start"):
        await first.suggest("a.py")
    await Typist.start(editor)


@pytest.mark.parametrize("transport", transports.WIRES)
async def test_over_the_network_a_session_belongs_to_its_connection(transport, home, model, project):
    with transports.served(home.path) as address:
        async with transports.connected(transport, address, project) as editor:
            await editor.initialize()
            typist = await Typist.start(editor)
            typist.open("a.py", "a = 1\n")
            model.replies(replacing("1", "2"))
            assert applied("a = 1\n", (await typist.suggest("a.py"))["edits"]) == "a = 2\n"
            async with transports.connected(transport, address, project) as other:
                await other.initialize()
                with pytest.raises(Refused, match="not known here"):
                    await Typist(other, typist.session).suggest("a.py")
            assert await editor.request("nes/close", sessionId=typist.session) == {}


@pytest.mark.slow
async def test_the_real_command_writes_nothing(home, model, project):
    async with spawned(project) as editor:
        await editor.initialize()
        typist = await Typist.start(editor)
        typist.open("a.py", "a = 1\n")
        model.replies(replacing("1", "2"))
        typist.tell("nes/accept", id=(await typist.suggest("a.py"))["id"])
        typist.tell("document/didSave", uri=typist.uri("a.py"))
    assert (list(project.iterdir()), list(home.path.iterdir()), editor.stderr.read_text()) == ([], [home.config], "")
