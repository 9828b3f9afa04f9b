import pytest

from galley.agent.config.load import load_settings
from galley.agent.wiring import FEATURES, load_feature
from galley.tools.secrets import HIDDEN
from galley.tools.trash import Trash
from support.editor import Refused
from support.files import put
from support.galley import KEY, in_process
from support.model import call, text

BUILT_IN = "You are Galley"
# For each prompt, what the user sends to have it used.
USES = {
    "system": ["Go."],
    "subagent": ["@explore the code"],
    "summary": ["Go. " * 3000, "Go on. " * 3000, "/compact tests"],
    "side-question": ["/btw why?"],
    "plan-mode": ["/mode plan", "Go."],
    "init": ["/init"],
    "review": ["/review"],
}


@pytest.fixture
def ask(editor):
    return lambda method, **params: editor.request(f"_galley/config/prompts/{method}", **params)


async def customized(ask):
    return [it["name"] for it in (await ask("list"))["prompts"] if it["customized"]]


async def test_each_prompt_is_tried_here(ask):
    assert [it["name"] for it in (await ask("list"))["prompts"]] == [*USES]


@pytest.mark.parametrize("name", USES)
async def test_a_saved_prompt_reaches_the_model(ask, editor, model, name):
    await editor.new_session()
    before = await ask("get", name=name)
    await ask("save", name=name, text="Speak like a pirate. " + " ".join(f"${it}" for it in before["placeholders"]))
    model.replies(*[text("Aye. " * 500)] * 4)
    for prompt in USES[name]:
        await editor.prompt(prompt)
    sent = "".join(str(it.body) for it in model.requests)
    assert "Speak like a pirate." in sent
    assert before["text"][:20] not in sent
    assert not any(f"${it}" in sent for it in before["placeholders"])


async def test_a_subagent_gets_the_changed_prompts_too(ask, editor, model):
    await ask("save", name="plan-mode", text="Only look.")
    await editor.prompt("/mode plan")
    model.replies(call("task", prompt="Look."), text("Seen."), text("Done."))
    await editor.prompt()
    assert "Only look." in str(model.requests[1].user_texts)


async def test_a_reset_brings_the_built_in_text_back_and_loses_none(ask, editor, model, home):
    assert await ask("save", name="System", text="First.") == {"trashId": None}
    replaced = await ask("save", name="system", text="Second.")
    got = await ask("get", name="system")
    assert (got["text"], got["defaultText"][:14], await customized(ask)) == ("Second.", BUILT_IN, ["system"])
    reset = await ask("reset", name="system")
    assert (await ask("reset", name="system"), await customized(ask)) == ({"trashId": None}, [])
    model.replies(text("Hello."))
    await editor.prompt()
    assert model.requests[0].system.startswith(BUILT_IN)
    kept = [Trash(home.path).find(it["trashId"]).files / "system.md" for it in (replaced, reset)]
    assert [path.read_text() for path in kept] == ["First.", "Second."]


async def test_a_file_that_was_written_by_hand_works_and_its_keys_are_hidden(ask, editor, model, home, tmp_path):
    real = put(tmp_path / "dotfiles/mine.md", f"\ufeffIt costs $5 in $$HOME.\r\nUse {KEY}.\r\n")
    put(home.path / "prompts/README.md", "Notes.").with_name("SYSTEM.md").symlink_to(real)
    model.replies(text("Hello."))
    assert (await editor.prompt()).text == "Hello."
    assert model.requests[0].system.startswith(f"It costs $5 in $HOME.\nUse {HIDDEN}.\n\nOS:")
    assert KEY not in (await ask("get", name="system"))["text"]
    await ask("save", name="system", text="New.\n")
    assert real.read_bytes().decode() == "\ufeffNew.\r\n"


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("system", "Work in $cwd.", r"\$cwd is not known.*write \$\$"),
        ("summary", "In ${words} words.", r"lacks \$focus"),
        ("system", " \n", "empty"),
        ("system", "a\0", "NUL"),
        ("system", f"Use {HIDDEN}.", "would replace a key"),
        ("../config", "Hello.", "no prompt"),
    ],
    ids=ascii,
)
async def test_a_wrong_text_or_name_is_refused(ask, home, name, content, cause):
    with pytest.raises(Refused, match=cause) as refused:
        await ask("save", name=name, text=content)
    assert refused.value.code == -32602
    assert not (home.path / "prompts").exists()


@pytest.mark.parametrize("content", [b"Work in $cwd.", "Hello.".encode("utf-16"), b"a" * 100_001], ids=len)
async def test_a_broken_file_gives_one_warning_and_the_built_in_text(ask, editor, model, home, content):
    put(home.path / "prompts/system.md", content)
    put(home.path / "prompts/sumary.md", "Be brief.")
    put(home.path / "prompts/init.md", "No wishes.")
    model.replies(text("One."), text("Two."))
    said = (await editor.prompt()).text
    assert (said.count("uses its built-in prompt"), said.count('Did you mean "summary"?')) == (2, 1)
    assert (await editor.prompt()).text == "Two."
    assert model.requests[0].system.startswith(BUILT_IN)
    assert "system.md" in (await ask("get", name="system"))["error"]


@pytest.mark.parametrize("how", ["settings", "features"])
async def test_given_settings_or_the_lack_of_the_feature_leave_the_files_unused(home, project, model, how):
    put(home.path / "prompts/system.md", "Speak like a pirate.")
    wiring = {
        "settings": load_settings({}),
        "features": [load_feature(it) for it in FEATURES if it != "custom_prompts"],
    }
    model.replies(text("Hello."))
    async with in_process(project, **{how: wiring[how]}) as editor:
        await editor.initialize()
        await editor.prompt()
    assert model.requests[0].system.startswith(BUILT_IN)


async def test_a_file_with_a_wrong_ending_gets_a_notice(editor, model, home):
    for name in ("system.txt", "system.md.txt", "system", "system.md~", "README.txt", "old/system.md"):
        put(home.path / "prompts" / name, "Speak like a pirate.")
    model.replies(text("Hello."))
    said = (await editor.prompt()).text
    assert said.count("is not used") == said.count("name it system.md.") == 3
