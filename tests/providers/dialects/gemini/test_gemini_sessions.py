import json

import pytest

from support import gemini
from support.galley import DIALECTS, KEY, run
from support.model import call, finish, text, thought, usage
from support.replies import raw_events


@pytest.mark.slow
def test_a_session_of_the_real_command_only_ever_extends_its_request(home, model, project):
    home.configure(api="gemini")
    (project / "a.txt").write_text("apple")
    reads = thought("Private.") + call("read", path="a.txt") + call("read", path="gone.txt")
    model.replies(finish("MALFORMED_FUNCTION_CALL"), reads, text("An apple.") + usage(cache_read=900), text("Yes."))
    first = run("run", "Read it.", cwd=project)
    second = run("run", "--continue", "Sure?", cwd=project)
    assert (first.stdout, second.stdout) == ("An apple.\n", "Yes.\n")
    assert "could not be parsed" in first.stderr
    for before, after in zip(model.requests, model.requests[1:], strict=False):
        gemini.check(after.body)
        assert after.raw.startswith(before.raw.removesuffix(b"]}"))
    last = model.requests[-1]
    assert (last.headers["x-goog-api-key"], last.user_texts) == (KEY, ["Read it.", "Sure?"])
    assert [[*it["functionResponse"]["response"]] for it in last.history[2]["parts"]] == [["output"], ["error"]]
    assert last.history[1]["parts"][0]["thoughtSignature"] == "secret_2_0"
    assert last.history[3]["parts"] == [{"text": "An apple."}, {"text": "", "thoughtSignature": "secret_3_0"}]


@pytest.mark.parametrize("api", DIALECTS)
async def test_a_session_goes_to_another_dialect_and_back(editor, home, model, project, api):
    url = model.url if api == "anthropic" else f"{model.url}/v1"
    home.configure(f'[providers.other]\napi = "{api}"\nbase_url = "{url}"', api="gemini")
    (project / "a.txt").write_text("apple")
    model.replies(*[thought("Private.") + call("read", path="a.txt"), text("Read.")] * 2, text("Done."))
    await editor.prompt()
    for chosen in ("other/n", "mock/m"):
        await editor.request("session/set_model", sessionId=editor.session, modelId=chosen)
        assert (await editor.prompt()).stop_reason == "end_turn"
    away, back = model.requests[2], model.requests[4]
    assert (away.tool_results, b"secret_" in away.raw) == (["1\tapple"], False)
    gemini.check(back.body)
    signatures = [part.get("thoughtSignature") for it in back.history if it["role"] == "model" for part in it["parts"]]
    assert signatures == ["secret_1_0", None, "secret_2_0", gemini.PLACEHOLDER, None]
    assert "Private." not in json.dumps(back.history)


RATINGS = [{"category": "HARASSMENT"}, {"category": "DANGEROUS_CONTENT", "blocked": True}]
WRITE = {"functionCall": {"name": "write", "args": {"path": "a.txt", "content": "a"}}}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("last", "told"),
    [
        ({"promptFeedback": {"blockReason": "SAFETY", "safetyRatings": RATINGS}}, "for SAFETY: DANGEROUS_CONTENT."),
        (gemini.event(WRITE, finishReason="NEW_FILTER", finishMessage="Not\x1b this."), "for NEW_FILTER: Not this."),
    ],
)
def test_a_refusal_tells_its_reason_and_runs_no_call(home, model, project, last, told):
    home.configure(api="gemini")
    model.replies(raw_events(last))
    done = run("run", "--mode", "edit", "Hi.", cwd=project)
    assert (done.returncode, list(project.iterdir())) == (1, [])
    assert told in done.stderr
