"""The key file, the client's credentials, and settings that would be unsafe."""

import hashlib

import grpc
import pytest
from click.testing import CliRunner

import whyserve
from certificates import Authority
from whyserve.cli.main import main
from whyserve.client.access import Access
from whyserve.gateway.access.guard import Guard
from whyserve.gateway.access.keys import parse

HASH = hashlib.sha256(b"secret").hexdigest()


def test_a_file_that_was_typed_is_read_as_text(tmp_path):
    digits, old = "1" * 64, hashlib.sha256(b"old").hexdigest()
    text = f"""\ufeffkeys:
- name: no
  models: [007]
  secrets: [{{sha256: {HASH.upper()}}}, {{sha256: {digits}}}]
- {{name: old, secrets: [{{sha256: {old}, expires: 2020-01-01T00:00:00Z}}]}}
"""
    (file := tmp_path / "keys.yaml").write_text(text, newline="\r\n")
    guard = Guard(file, False, None)
    caller = guard.identify("Bearer secret", list)
    assert (caller.name, caller.roles, caller.may_use("007:2"), caller.may_use("7")) == ("no", {"explain"}, True, False)
    with pytest.raises(whyserve.Unauthenticated):
        guard.identify("Bearer old", list)


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ("{name: a, model: [loans]}", "did you mean 'models'"),
        ("{name: a, models: }", "keys.0.models"),
        ("{name: a, models: loans}", "keys.0.models"),
        ("{name: a, models: ['loans:2']}", "keys.0.models"),
        ("{name: a, models: [loans], models: ['*']}", "comes twice"),
        ("{name: a, roles: [explian]}", "did you mean 'explain'"),
        ("{name: a, roles: [admin], models: [loans]}", "an admin"),
        ("{name: a, rate: fast}", "100/second"),
        ("{name: a, rate: 0/second}", "100/second"),
        ("{name: a, rate: 1/second;5/minute}", "one rate"),
        ("{name: a, secrets: [{sha256: whyserve_abc}]}", "sha256"),
        (f"{{name: a, secrets: [{{sha256: {HASH}, expires: 2030-01-01 10:00}}]}}", "timezone"),
        ("{name: a}, {name: a}", "comes 2 times"),
        ("{name: a", "not valid YAML"),
    ],
)
def test_a_mistake_is_named_and_never_widens_a_key(entry, words):
    with pytest.raises(whyserve.InvalidArgument, match=words) as caught:
        parse(f"keys: [{entry}]".encode(), "keys.yaml")
    assert "whyserve_abc" not in caught.value.message


def test_a_refused_change_leaves_the_file(tmp_path):
    def keys(*arguments):
        return CliRunner().invoke(main, ["keys", *arguments, "--keys", str(tmp_path / "keys.yaml")])

    assert keys("create", "first").stdout.startswith("whyserve_")
    before = (tmp_path / "keys.yaml").read_text()
    for arguments in (("create", "first"), ("create", "a b"), ("create", "b", "--rate", "9"), ("rotate", "frist")):
        assert (keys(*arguments).exit_code, keys(*arguments).stdout) == (1, "")
    assert (tmp_path / "keys.yaml").read_text() == before


@pytest.mark.parametrize(
    ("address", "access", "secure"),
    [
        ("127.0.0.1:1", {"api_key": "k"}, False),
        ("[::1]:1", {"api_key": "k"}, False),
        ("whyserve.invalid:1", {"api_key": "k"}, True),
        ("whyserve.invalid:1", {"api_key": "k", "tls": False}, False),
        ("localhost:1", {"tls": True}, True),
    ],
)
def test_a_key_leaves_the_machine_only_inside_tls(address, access, secure):
    class Chosen:
        """Says which kind of channel is asked for, without making one."""

        def secure_channel(address, credentials, options):
            return isinstance(credentials, grpc.ChannelCredentials)

        def insecure_channel(address, options):
            return False

    assert Access(**access).channel(Chosen, address, ()) is secure


def test_bad_credentials_are_named(tmp_path):
    (cert, key), (_, other) = map(Authority(tmp_path).issue, ("one", "other"))
    for access, words in (
        ({"ca": key}, "no PEM certificate"),
        ({"ca": tmp_path / "none"}, "cannot read"),
        ({"cert": cert, "cert_key": other}, "and its key"),
        ({"api_key": "two\nlines"}, "one line"),
    ):
        with pytest.raises(whyserve.WhyserveError, match=words):
            whyserve.connect("127.0.0.1:1", **access)
