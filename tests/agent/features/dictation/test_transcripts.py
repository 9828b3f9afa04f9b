import asyncio

import pytest

from galley.agent.config.project import Project, ProjectDecisions
from support.editor import PATIENCE
from support.files import put
from support.galley import KEY, in_process
from support.model import call, error, text
from support.speech import STALL, audio, wav

ONE, TWO = audio(wav(b"\1\0")), audio(wav(b"\2\0"))
HEARING = "[providers.mock.models.hearing]\naudio = true\n"


def said(request):
    return "\n".join(request.user_texts)


def has_audio(request):
    return ONE["data"] in request.raw.decode()


async def choose(editor, model):
    await editor.request("session/set_config_option", sessionId=editor.session, configId="model", value=model)


async def test_the_words_take_the_place_of_the_audio(editor, model, ears):
    ears.answers.append("Fix the typo.")
    model.replies(text("Done."))
    turn = await editor.prompt([{"type": "text", "text": "Before."}, ONE, {"type": "text", "text": "After."}])
    prompt = said(model.requests[0])
    assert prompt.index("Before.") < prompt.index("Fix the typo.") < prompt.index("After.")
    assert ("left out" in prompt, has_audio(model.requests[0])) == (False, False)
    assert "ears/whisper heard in the audio: `Fix the typo.`" in turn.text
    assert "not known to take" not in turn.text


async def test_the_words_are_paid_for_once_and_the_audio_is_kept(editor, home, model, ears, project):
    home.configure(ears.config() + HEARING)
    ears.answers.append(f"The key is {KEY}.")
    model.replies(call("glob", pattern="*"), *[text("Done.")] * 4)
    await editor.prompt([ONE])
    await editor.prompt("/undo")
    await editor.prompt([ONE])
    assert model.requests[1].history[:2] == model.requests[0].history[:2]
    await editor.request("session/close", sessionId=editor.session)

    home.configure(HEARING)
    async with in_process(project) as later:
        await later.initialize()
        shown = await later.load(editor.session)
        assert [it["content"] for it in shown.updates("user_message_chunk")][-1] == ONE
        await later.prompt("Again.")
        await choose(later, "mock/hearing")
        await later.prompt("Listen.")
    assert all("The key is [key hidden by Galley]." in said(it) for it in model.requests[:4])
    assert (has_audio(model.requests[4]), "The key is" in said(model.requests[4])) == (True, False)
    assert (len(ears.uploads), KEY in home.logs[0].read_text()) == (1, False)


async def test_earlier_audio_is_transcribed_only_after_a_switch(editor, home, model, ears):
    home.configure(ears.config() + HEARING)
    ears.answers.append("Fix the typo.")
    model.replies(text("Heard."), text("Read."))
    await editor.new_session()
    await choose(editor, "mock/hearing")
    await editor.prompt([ONE])
    assert (has_audio(model.requests[0]), ears.uploads) == (True, [])
    await choose(editor, "mock/m")
    await editor.prompt("Go on.")
    assert "Fix the typo." in said(model.requests[1])


async def test_audio_is_transcribed_before_a_switch_to_a_small_window_summarises_it(editor, home, model, ears):
    home.configure(ears.config() + HEARING + "context_window = 100000", facts="context_window = 8000")
    ears.answers.append("Fix the typo.")
    model.replies(text("Many words. " * 3000), text("Done."), text("A summary."), text("Done."))
    await editor.new_session()
    await choose(editor, "mock/hearing")
    await editor.prompt([ONE])
    await editor.prompt("More.")
    await choose(editor, "mock/m")
    await editor.prompt("Go on.")
    assert ("A summary." in said(model.requests[-1]), len(ears.uploads)) == (True, 1)


async def test_a_fallback_model_gets_the_words(editor, home, model, ears):
    home.configure('fallback = ["mock/deaf"]\n' + ears.config(), facts="audio = true")
    ears.answers.append("Fix the typo.")
    model.replies(error(403, "not for you"), text("Done."))
    await editor.prompt([ONE])
    assert (has_audio(model.requests[0]), "Fix the typo." in said(model.requests[1])) == (True, True)


async def test_a_model_that_takes_audio_gets_the_words_of_a_browsers_format(editor, home, model, ears):
    home.configure(ears.config(), facts="audio = true")
    ears.answers.append("Fix the typo.")
    model.replies(text("Done."))
    await editor.prompt([audio(b"\x1a\x45\xdf\xa3", "audio/webm;codecs=opus")])
    assert "Fix the typo." in said(model.requests[0])


async def steer_with_audio(editor, model):
    async def steer_then_allow(question):
        await editor.request("_session/steering", sessionId=editor.session, prompt=[ONE])
        return {"outcome": {"outcome": "selected", "optionId": "allow"}}

    model.replies(call("write", path="a.txt", content="a"), text("Done."))
    return await editor.prompt(answer=steer_then_allow)


async def test_a_steering_message_is_transcribed(editor, model, ears):
    ears.answers.append("Stop there.")
    await steer_with_audio(editor, model)
    assert "Stop there." in model.requests[1].user_texts[-1]


async def test_attached_recordings_are_transcribed_unless_a_rule_denies_them(editor, home, model, ears, project):
    home.configure('[permissions]\ndeny = ["read(private.wav)"]\n' + ears.config())
    for name in ("note.wav", "private.wav"):
        (project / name).write_bytes(wav(name.encode() * 2))
    links = [{"type": "resource_link", "name": it.name, "uri": it.as_uri()} for it in sorted(project.iterdir())]
    embedded = {"type": "resource", "resource": {"uri": "memo:2", "mimeType": "audio/wav", "blob": TWO["data"]}}
    ears.answers += ["From the file.", ""]
    model.replies(text("Done."))
    turn = await editor.prompt([*links, embedded])
    prompt = said(model.requests[0])
    assert prompt.index("`note.wav`") < prompt.index("From the file.") < prompt.index("found no words")
    assert ("heard no speech" in turn.text, "not known to take" in turn.text, len(ears.uploads)) == (True, False, 2)


async def test_a_summary_is_made_from_the_words(editor, model, ears):
    ears.answers.append("Fix the typo.")
    model.replies(text("Done."), text("Done."), call("glob", pattern="*"), text("A summary."), text("Done."))
    await editor.prompt([ONE])
    await editor.prompt("More.")
    await editor.prompt("/compact")
    await editor.prompt("Go on.")
    cached_way, plain_way, after = map(said, model.requests[2:])
    assert ("Fix the typo." in cached_way, "Fix the typo." in plain_way) == (True, True)
    assert ("A summary." in after, "Fix the typo." in after) == (True, True)


async def test_a_failure_is_told_once_and_tried_again_with_the_next_prompt(editor, model, ears):
    ears.answers += [(402, "no credit", {}), "One.", "Two."]
    model.replies(call("glob", pattern="*"), text("Hm."), text("Done."))
    turn = await editor.prompt([ONE, TWO])
    assert turn.text.count("ears/whisper could not transcribe the audio") == turn.text.count("no credit") == 1
    assert "left out" in said(model.requests[0])
    await editor.prompt("I have paid.")
    assert "One." in said(model.requests[2]) and "Two." in said(model.requests[2])


async def test_a_bad_recording_is_tried_again_only_if_it_is_sent_again(editor, model, ears):
    ears.answers += [(400, "Invalid file format", {}), "Two.", "One."]
    model.replies(*[text("Done.")] * 3)
    turn = await editor.prompt([ONE, audio(b""), TWO])
    assert all(words in turn.text for words in ("Invalid file format", "is empty", "`Two.`"))
    assert (await editor.prompt("Go on.")).text == "Done."
    assert "`One.`" in (await editor.prompt([ONE])).text


async def test_a_cancel_stops_the_transcription_and_loses_nothing(editor, model, ears):
    ears.answers += [STALL, "Fix the typo."]
    await editor.new_session()
    turn = editor.begin([ONE])
    assert await asyncio.to_thread(ears.stalled.wait, PATIENCE)
    editor.cancel()
    assert ((await turn).stop_reason, model.requests) == ("cancelled", [])
    model.replies(text("Done."))
    await editor.prompt("Go on.")
    assert "Fix the typo." in said(model.requests[0])


async def test_without_a_dictation_model_the_warning_says_how_to_set_one(editor, model):
    model.replies(text("Hm."))
    turn = await editor.prompt([ONE])
    assert turn.text.count("[dictation]") == 1
    assert (await steer_with_audio(editor, model)).text.count("[dictation]") == 1
    assert "could not transcribe" not in turn.text


@pytest.mark.parametrize("is_trusted", [False, True])
async def test_a_project_can_name_the_model_only_if_it_is_trusted(editor, home, model, ears, project, is_trusted):
    home.configure(ears.provider())
    put(project / ".galley/config.toml", '[dictation]\nmodel = "ears/whisper"')
    with ProjectDecisions(home.path, project).edit() as decisions:
        decisions.trusted = Project.find(project).digest if is_trusted else None
    ears.answers.append("Hello.")
    model.replies(text("Done."))
    await editor.prompt([ONE])
    assert len(ears.uploads) == is_trusted


async def test_a_memo_of_the_wrong_shape_is_ignored(editor, home, model, ears):
    ears.answers += ["First.", "Second."]
    model.replies(text("Done."), text("Done."))
    await editor.prompt([ONE])
    await editor.request("session/close", sessionId=editor.session)
    home.logs[0].write_text(home.logs[0].read_text().replace('"text":"First."', '"text":["First."]'))
    await editor.load(editor.session)
    await editor.prompt()
    assert "Second." in said(model.requests[1])


@pytest.mark.parametrize("start", ["let ftype = 1;", "ID3 tags", "OggS is the signature", "fLaC too"])
async def test_an_attached_text_is_never_taken_for_audio(editor, model, ears, project, start):
    put(project / "a.txt", start)
    model.replies(text("Done."))
    await editor.prompt([{"type": "resource_link", "name": "a.txt", "uri": (project / "a.txt").as_uri()}])
    assert (start in said(model.requests[0]), ears.uploads) == (True, [])
