import pytest

from galley.agent.base.errors import UsageError
from galley.agent.config.load import load_settings
from support.editor import Refused
from support.model import text


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ('modle = "a/b"', 'There is no setting "modle". Did you mean "model"?'),
        ('Mode = "ask"', 'Did you mean "mode"?'),
        ('mode = "Edit"', 'mode: "Edit" is not known. Did you mean "edit"?'),
        ('model = "gpt-5"', "provider/model"),
        ('[providers.a]\napi = "openai-chatt"', 'providers.a.api: "openai-chatt" is not known. Did you mean'),
        ('[providers.a]\nbase_url = "localhost:8080"', "providers.a.base_url: Give a whole URL"),
        ('[providers.a]\napi_key = "sk-secret"', 'Did you mean "api_key_env"?'),
        ('[providers.a]\napi_key_env = "sk-secret"', "not the key itself"),
        ('[limits]\nmax_steps = "many"', "limits.max_steps: Input should be a valid integer."),
        ("limits = 3", "limits: This should be a table."),
        ('[hooks]\nevent = "stop"', "hooks: Write [[hooks]], with double brackets"),
        ("model = ", "not valid TOML"),
        ("a = " + "[" * 5000, "not valid TOML"),
    ],
    ids=lambda value: value[:40],
)
def test_a_mistake_names_the_file_the_key_and_the_cure(home, content, said):
    home.config.write_text(content)
    with pytest.raises(UsageError) as failure:
        load_settings({})
    assert str(home.config) in str(failure.value)
    assert said in str(failure.value)
    assert "sk-secret" not in str(failure.value)


def test_a_file_as_notepad_saves_it_works(home):
    home.config.write_bytes(b'\xef\xbb\xbf\r\nmode = "edit"\r\n\r\n[limits]\r\nmax_cost = 2\r\n')
    assert (load_settings({}).mode, load_settings({}).limits.max_cost) == ("edit", 2)


@pytest.mark.parametrize("path", [r"C:\Users\me", r"C:\Git\bash.exe", r"C:\udeadbeef"])
def test_a_windows_path_in_double_quotes_is_refused_with_the_cure(home, path):
    home.config.write_text(f'shell = "{path}"')
    with pytest.raises(UsageError, match="Put a path in single quotes"):
        load_settings({})


def test_utf16_is_refused_with_the_cure(home):
    home.config.write_text('mode = "edit"', encoding="utf-16")
    with pytest.raises(UsageError, match="Save it as UTF-8"):
        load_settings({})


def test_flags_beat_the_environment_which_beats_the_file(home, monkeypatch):
    home.config.write_text('model = "a/file"\nmode = "edit"\nlimits = { max_steps = 7, max_time = 9 }')
    monkeypatch.setenv("GALLEY_MODEL", "a/environment")
    monkeypatch.setenv("GALLEY_MODE", "ask")
    settings = load_settings({"model": "a/flag", "limits": {"max_time": 1}})
    assert (settings.model, settings.mode) == ("a/flag", "ask")
    assert (settings.limits.max_steps, settings.limits.max_time) == (7, 1)


async def test_a_mended_file_needs_no_restart(editor, home, model):
    home.config.write_text('model = "antropic/claude"')
    with pytest.raises(Refused, match='Did you mean "anthropic"'):
        await editor.new_session()
    home.configure()
    model.replies(text("Hello."))
    assert (await editor.prompt()).text == "Hello."


async def test_with_no_model_the_first_provider_with_a_key_is_used(editor, home, model, monkeypatch):
    home.config.write_text(f'providers.openai.base_url = "{model.url}/v1"')
    monkeypatch.setenv("OPENAI_API_KEY", "sk-some-key")
    model.replies(text("Hello."))
    assert (await editor.prompt()).reply["_meta"]["galley"]["model"].startswith("openai/gpt-")


async def test_with_no_model_and_no_key_the_prompt_says_what_to_do(editor, home):
    home.config.unlink()
    with pytest.raises(Refused, match="ANTHROPIC_API_KEY") as failure:
        await editor.prompt()
    assert failure.value.code == -32000
