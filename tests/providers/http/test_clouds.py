import json
import os
import socket
import sys
import threading
from dataclasses import replace

import google.auth
import pytest
from google.auth.exceptions import RefreshError

from galley.providers.base import ModelRequest, ToolDefinition
from galley.providers.catalog import built_in_endpoints
from galley.providers.errors import (
    AuthError,
    ContextOverflowError,
    ModelError,
    PassingError,
    RejectedError,
    UnreachableError,
)
from galley.providers.model import Model
from galley.providers.registry import open_provider
from support.clouds import Cloud, aws_frame, aws_frames
from support.providers import HELLO, ask, collect
from support.replies import call, chat, messages, responses, sse, text

REPLY = text("a", "b") + call("read", path="x")
FRAMES = "application/vnd.amazon.eventstream"
CLOUDS = built_in_endpoints({"AZURE_OPENAI_ENDPOINT": "https://work.openai.azure.com"})


@pytest.fixture(autouse=True)
def no_credentials_of_the_machine(monkeypatch, tmp_path):
    """Neither SDK gets as far as asking a metadata server."""
    for name in list(os.environ):
        if name.startswith(("AWS_", "GOOGLE_", "CLOUD_ML_", "ANTHROPIC_", "AZURE_")):
            monkeypatch.delenv(name)
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG", "GOOGLE_APPLICATION_CREDENTIALS"):
        monkeypatch.setenv(name, str(tmp_path / name))
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")


def on(name, **settings):
    return Model(replace(CLOUDS[name], **settings), "coder")


def streaming(dialect):
    return Cloud("text/event-stream", b"".join(sse(event) for part in dialect(REPLY, 1) for event in part))


async def request_to(cloud, model):
    answer = await ask(model, client=cloud.client())
    assert (answer.text, [call.name for call in answer.message.tool_calls]) == ("ab", ["read"])
    return cloud.requests[0]


@pytest.mark.parametrize(
    ("api", "dialect", "path"),
    [("openai-responses", responses, "responses"), ("openai-chat", chat, "chat/completions")],
)
async def test_azure_is_asked_for_a_deployment_with_its_own_key_header(api, dialect, path):
    request = await request_to(streaming(dialect), on("azure", api=api, api_key="dummy"))
    assert request.url == f"https://work.openai.azure.com/openai/v1/{path}?api-version=v1"
    assert (request.headers["api-key"], request.headers.get("authorization")) == ("dummy", None)
    assert json.loads(request.content)["model"] == "coder"


async def test_a_key_is_enough_for_bedrock():
    request = await request_to(Cloud(FRAMES, aws_frames(REPLY)), on("bedrock", api_key="dummy"))
    assert request.url == "https://bedrock-runtime.us-east-1.amazonaws.com/model/coder/invoke-with-response-stream"
    assert request.headers["authorization"] == "Bearer dummy"
    assert {"anthropic_version", "model", "stream"} & json.loads(request.content).keys() == {"anthropic_version"}


async def test_bedrock_gets_the_version_and_the_beta_that_all_its_models_take():
    cloud, model = Cloud(FRAMES, aws_frames(REPLY)), on("bedrock", api_key="dummy", headers={"anthropic-beta": "mine"})
    await ask(model, client=cloud.client(), tools=[ToolDefinition("write", "", {})])
    body = json.loads(cloud.requests[0].content)
    assert body["anthropic_version"] == "bedrock-2023-05-31"
    assert body["anthropic_beta"] == ["fine-grained-tool-streaming-2025-05-14", "mine"]
    assert "eager_input_streaming" not in body["tools"][0]


@pytest.mark.parametrize(("body", "sent"), [({}, "vertex-2023-10-16"), ({"anthropic_version": "mine"}, "mine")])
async def test_vertex_gets_its_own_version_unless_the_user_gives_one(body, sent):
    request = await request_to(streaming(messages), on("vertex", api_key="dummy", project="work", body=body))
    assert json.loads(request.content)["anthropic_version"] == sent


async def test_bedrock_signs_with_the_profile_in_its_region(tmp_path):
    (tmp_path / "AWS_CONFIG_FILE").write_text(
        "[default]\nregion = eu-west-1\naws_access_key_id = DUMMY\naws_secret_access_key = dummy\n"
    )
    request = await request_to(Cloud(FRAMES, aws_frames(REPLY)), on("bedrock", headers={"X-Team": "tools"}))
    assert (request.url.host, request.headers["x-team"]) == ("bedrock-runtime.eu-west-1.amazonaws.com", "tools")
    assert request.headers["authorization"].startswith("AWS4-HMAC-SHA256 Credential=DUMMY/")


def exception(name, message):
    return aws_frame({"message": message}, message_type="exception", exception_type=name)


THROTTLED = exception("throttlingException", "Slow down")


@pytest.mark.parametrize(
    ("cloud", "kind", "words"),
    [
        (Cloud(FRAMES, exception("validationException", "Malformed")), RejectedError, "Malformed"),
        (Cloud(FRAMES, exception("validationException", "Input is too long")), ContextOverflowError, "too long"),
        (Cloud(FRAMES, exception("modelStreamErrorException", "Lost")), PassingError, "Lost"),
        (Cloud(FRAMES, THROTTLED), PassingError, "Slow down"),
        (Cloud(FRAMES, THROTTLED.replace(b"Slow", b"Flow")), PassingError, "broke"),
        (Cloud("application/json", b'{"message": "No access"}', 403), ModelError, "403: No access"),
    ],
)
async def test_bedrocks_failures_are_explained(cloud, kind, words):
    with pytest.raises(kind, match=words):
        await ask(on("bedrock", api_key="dummy"), client=cloud.client())


async def test_an_address_that_the_client_chose_is_named_when_it_is_unreachable(monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("ANTHROPIC_BEDROCK_BASE_URL", url := f"http://127.0.0.1:{closed.getsockname()[1]}")
        with pytest.raises(UnreachableError, match=url):
            await ask(on("bedrock", api_key="dummy"))


class Credentials:
    token, expired, refused = None, False, False

    def refresh(self, request):
        if self.refused:
            raise RefreshError("Sign in again.")
        self.token, self.thread = "fresh", threading.current_thread()


@pytest.fixture
def credentials(monkeypatch):
    found = Credentials()
    monkeypatch.setattr(google.auth, "default", lambda scopes: (found, "mine"))
    return found


async def test_vertex_refreshes_the_default_credentials_beside_the_event_loop(credentials):
    request = await request_to(streaming(messages), on("vertex"))
    place = "projects/mine/locations/global/publishers/anthropic/models/coder"
    assert request.url == f"https://aiplatform.googleapis.com/v1/{place}:streamRawPredict"
    assert request.headers["authorization"] == "Bearer fresh"
    assert credentials.thread is not threading.current_thread()


async def test_vertex_gets_its_beta_header_only_with_a_web_search(credentials):
    cloud = streaming(messages)
    for web_search in (False, True):
        await ask(on("vertex"), client=cloud.client(), web_search=web_search)
    assert [request.headers.get("anthropic-beta") for request in cloud.requests] == [None, "web-search-2025-03-05"]


async def test_vertex_says_how_to_renew_credentials(credentials):
    credentials.refused = True
    with pytest.raises(AuthError, match=r"Sign in again\. Run `gcloud"):
        await ask(on("vertex"), client=streaming(messages).client())


async def test_vertex_reads_the_credentials_again_after_a_new_login(credentials, monkeypatch):
    credentials.refused = True
    request = ModelRequest(on("vertex"), "", HELLO)
    provider = open_provider(request.model.endpoint, streaming(messages).client())
    with pytest.raises(AuthError):
        await collect(provider.stream(request))
    monkeypatch.setattr(google.auth, "default", lambda scopes: (Credentials(), "mine"))
    assert (await collect(provider.stream(request))).text == "ab"


async def test_vertex_takes_a_token_a_project_and_a_region():
    request = await request_to(streaming(messages), on("vertex", api_key="dummy", project="work", region="us-east5"))
    assert str(request.url).startswith("https://us-east5-aiplatform.googleapis.com/v1/projects/work/")
    assert request.headers["authorization"] == "Bearer dummy"


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (on("azure", api_key="dummy", base_url=""), "Set AZURE_OPENAI_ENDPOINT"),
        (on("bedrock"), "no usable credentials.*Set AWS_BEARER_TOKEN_BEDROCK"),
        (on("vertex"), "no usable credentials.*gcloud auth"),
        (on("vertex", api_key="dummy"), "Set GOOGLE_CLOUD_PROJECT"),
    ],
)
async def test_what_is_missing_is_named(model, words):
    with pytest.raises(ModelError, match=words):
        await ask(model, client=streaming(messages).client())


@pytest.mark.parametrize(("name", "module"), [("bedrock", "boto3"), ("vertex", "google.auth")])
async def test_a_missing_extra_is_named(monkeypatch, name, module):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ModelError, match=rf"^{name} needs .*uv tool install .*{name}"):
        await ask(on(name), client=streaming(messages).client())
