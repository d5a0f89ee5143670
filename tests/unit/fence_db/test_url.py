from urllib.parse import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fence_db.errors import Refused
from fence_db.url import connection_parameters

URL = "postgresql://app:s3cret@db.example:5432/main"


def parse(url, ca_file=None, untrusted=False):
    return connection_parameters(url, ca_file, untrusted)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.text(st.characters(codec="utf-8", exclude_characters="\0"), min_size=1))
def test_any_encoded_password_survives(password):
    url = f"postgres://app:{quote(password, safe='')}@db.example/main\n"
    assert parse(url)["password"] == password


def test_the_login_ends_at_the_last_at_sign():
    parameters = parse("postgresql://app:p@ss@db.example/main")
    assert (parameters["password"], parameters["host"]) == ("p@ss", "db.example")


@pytest.mark.parametrize(
    ("query", "mode"),
    [
        ("schema=public&pgbouncer=true&connection_limit=5&sslmode=require", "verify-full"),
        ("sslmode=require&uselibpqcompat=true", "require"),
        ("sslmode=require&sslaccept=accept_invalid_certs", "require"),
        ("ssl=true", "verify-full"),
        ("sslmode=no-verify", "require"),
        ("sslmode=require&sslaccept=strict", "verify-full"),
        ("sslmode=verify-full&sslaccept=accept_invalid_certs", "verify-full"),
        ("ssl=false&sslmode=verify-ca&sslrootcert=/ca.pem", "verify-ca"),
        ("sslmode=verify-ca", "verify-full"),
    ],
)
def test_the_strictest_tls_setting_wins(query, mode):
    assert parse(f"{URL}?{query}")["sslmode"] == mode


def test_a_private_ca_always_verifies():
    parameters = parse(f"{URL}?sslmode=disable&sslrootcert=/old.pem", "/ca.pem", untrusted=True)
    assert (parameters["sslmode"], parameters["sslrootcert"]) == ("verify-full", "/ca.pem")


@pytest.mark.parametrize("query", ["schema=other", "sslidentity=a.p12", "sslmode=yes"])
def test_an_unsupported_parameter_is_named(query):
    with pytest.raises(Refused, match=query.partition("=")[0]):
        parse(f"{URL}?{query}")


@pytest.mark.parametrize(
    "url",
    [
        "mysql://app:s3cret@db.example/main",
        "postgresql://app:s3cret@[db/main",
        "postgresql://app:ab?s3cret=1@db.example/main",
        "postgresql://app:s3cret/x@db.example/main",
        "postgresql://app:s3cret#x@db.example/main",
        "host=db password=s3cret",
    ],
)
def test_a_malformed_url_is_refused_without_its_password(url):
    with pytest.raises(Refused) as refusal:
        parse(url)
    assert refusal.value.reason == "BadDatabaseUrl"
    assert "s3cret" not in str(refusal.value)


@pytest.mark.parametrize(
    "url",
    [
        *(f"{URL}?{name}=/a/file" for name in ("passfile", "sslkey", "sslrootcert", "service")),
        f"{URL}?host=/run/postgresql",
        "postgresql://app@%2Frun%2Fpostgresql/main",
        "postgresql:///main",
    ],
)
def test_an_untrusted_url_cannot_name_a_local_file(url):
    parse(url)
    with pytest.raises(Refused, match="local"):
        parse(url, untrusted=True)


def test_a_url_cannot_lift_the_time_bounds():
    assert parse(f"{URL}?connect_timeout=0")["connect_timeout"] == "5"


def test_of_several_hosts_the_primary_is_taken_unless_the_url_says_otherwise():
    several = "postgresql://app@one.example,two.example/main"
    assert parse(several)["target_session_attrs"] == "primary"
    assert parse(f"{several}?target_session_attrs=any")["target_session_attrs"] == "any"
    assert "target_session_attrs" not in parse(URL)
