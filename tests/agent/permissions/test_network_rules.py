"""What `network` rules decide. Nothing here opens a connection."""

from pathlib import Path

import pytest

from galley.agent.permissions.network import Destination
from galley.agent.permissions.policy import Policy
from galley.agent.permissions.rules import Rule, Rulebook
from galley.tools.base import Access


def decide(target, mode="auto", kind="network", **rules):
    rulebook = Rulebook((Path("/project"),))
    for effect, texts in rules.items():
        rulebook.add(effect, texts.split())
    return Policy(rulebook, (), Path("/scratch"), is_bash=True).decide(Access(kind, target), mode)


@pytest.mark.parametrize(
    ("rule", "target", "effect"),
    [
        ("network(a.test)", "a.test:443", "allow"),
        ("network(a.test)", "A.Test.:22", "allow"),
        ("network(a.test)", "b.a.test:443", "ask"),
        ("network(a.test)", "a.test.other.test:443", "ask"),
        ("network(a.test:443)", "a.test:443", "allow"),
        ("network(a.test:443)", "a.test:22", "ask"),
        ("network(*.a.test)", "b.c.a.test:443", "allow"),
        ("network(*.a.test)", "a.test:443", "ask"),
        ("network(*:443)", "a.test:443", "allow"),
        ("network(bücher.test)", "xn--bcher-kva.test:443", "allow"),
        ("network", "a.test:443", "allow"),
        ("fetch", "a.test:443", "ask"),
        ("shell", "a.test:443", "ask"),
        ("network(localhost:8080)", "127.0.0.1:8080", "allow"),
        ("network(localhost:8080)", "[::1]:8080", "allow"),
        ("network(localhost:8080)", "127.0.0.1:8081", "deny"),
        ("network(localhost:8080)", "127.0.0.2:8080", "deny"),
        ("network(10.0.0.5)", "[::ffff:10.0.0.5]:443", "allow"),
        ("network(10.0.0.*)", "10.0.0.5:443", "deny"),
        ("network([fd00:0::1]:443)", "[fd00::1]:443", "allow"),
        ("network(fd00::1)", "[fd00::1]:443", "allow"),
        ("network(224.0.0.1)", "224.0.0.1:80", "deny"),
        ("network(0.0.0.0)", "0.0.0.0:80", "deny"),
    ],
)
def test_an_allow_rule_covers_what_it_names(rule, target, effect):
    assert decide(target, allow=rule).effect == effect


def test_a_network_rule_allows_no_fetch():
    assert decide("a.test", kind="fetch", allow="network").effect == "ask"


LOCAL = """
    localhost app.localhost 127.0.0.1 127.9.9.9 10.1.2.3 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 0.1.2.3 240.0.0.1
    255.255.255.255 [::1] [::] [fe80::1] [fd00::1] [fec0::1] [ff0e::1] [::ffff:127.0.0.1] [::ffff:a00:1] [::127.0.0.1]
    [64:ff9b::a00:1] [2002:a00:1::1]
"""


@pytest.mark.parametrize("host", LOCAL.split())
def test_no_wildcard_mode_or_question_opens_an_address_outside_the_public_internet(host):
    assert decide(f"{host}:80", "unrestricted", allow="network network(*)").effect == "deny"
    assert decide(f"{host}:80", ask="network").effect == "deny"


@pytest.mark.parametrize("host", ["8.8.8.8", "[::ffff:8.8.8.8]", "[2600::1]", "[64:ff9b::808:808]"])
def test_a_public_address_is_like_a_name(host):
    assert (decide(f"{host}:80").effect, decide(f"{host}:80", allow="network").effect) == ("ask", "allow")


@pytest.mark.parametrize("mode", ["auto", "unrestricted"])
@pytest.mark.parametrize("target", ["a.test:443", "localhost:443"])
def test_deny_beats_ask_and_ask_beats_allow(mode, target):
    rule = f"network({target})"
    assert decide(target, mode, allow=rule, ask="network").effect == "ask"
    assert decide(target, mode, allow=rule, ask=rule, deny="network(*:443)").effect == "deny"


def test_plan_mode_connects_nowhere():
    assert decide("a.test:443", "plan", allow="network").effect == "deny"


@pytest.mark.parametrize(
    ("target", "rule"),
    [("a.test:443", "network(a.test)"), ("a.test:22", "network(a.test:22)"), ("[2600::1]:80", "network(2600::1)")],
)
def test_a_lasting_answer_names_the_host_and_an_unusual_port(target, rule):
    assert decide(target).scope == (rule,)
    assert decide(target, allow=rule).effect == "allow"


@pytest.mark.parametrize(
    "pattern", ["https://a.test", "a.test/x", "me@a.test", "a.test:0", "a.test:70000", "a.test:*", "a b", "10.0.0.0/8"]
)
def test_a_rule_that_could_never_match_is_refused(pattern):
    with pytest.raises(ValueError, match=r"Give HOST or HOST:PORT|A port is"):
        Rule.parse(f"network({pattern})")


@pytest.mark.parametrize(
    "host", ["127.1", "2130706433", "0x7f000001", "0177.0.0.1", "127.0.0.1.", "*.test", "a..test", "[fe80::1%lo]", "a?"]
)
def test_a_host_that_the_rules_could_misread_is_no_destination(host):
    with pytest.raises(ValueError, match=r"four decimal numbers|one host|neither a name"):
        Destination.parse(f"{host}:80")
