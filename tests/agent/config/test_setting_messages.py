import pytest

from galley.agent.base.errors import UsageError
from galley.agent.config.load import validate_layer


@pytest.mark.parametrize(
    ("values", "advice"),
    [
        ({"dictation": {"language": "English"}}, "code of a language"),
        ({"dictation": {"language": ""}}, "code of a language"),
        ({"providers": {"bedrock": {"region": "US East"}}}, "name of a region"),
        ({"check": {"commands": [" "]}}, "command is empty"),
        ({"mcp_servers": {"a": {"url": "https://a.test", "oauth": {"scopes": ["a b"]}}}}, "one scope in each item"),
    ],
)
def test_a_value_of_the_wrong_form_gets_advice_in_words(values, advice):
    with pytest.raises(UsageError, match=advice):
        validate_layer("", values)
