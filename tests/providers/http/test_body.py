import pytest

from galley.providers.http import encode
from galley.providers.http.body import Repeated, encode_body

MESSAGE = {"role": "user", "content": [{"text": 'é "half" \ud83d', "score": float("nan")}]}


@pytest.mark.parametrize(
    "body",
    [
        {},
        {"messages": []},
        {"messages": [Repeated(MESSAGE)]},
        {'a "name"': 1, "messages": [MESSAGE, Repeated(MESSAGE), Repeated({}), None], "tools": [{}], "stream": True},
    ],
)
def test_a_body_has_the_same_bytes_whether_or_not_its_items_are_repeated(body):
    assert encode_body(body) == encode_body(body) == encode(body)
