"""From a URL, as applications keep it, to libpq's parameters."""

import re
import socket
import ssl
from contextlib import suppress
from urllib.parse import parse_qsl, unquote, urlsplit

import psycopg
from psycopg.conninfo import conninfo_to_dict

from fence_db.errors import Refused

_BOUNDS = {
    "connect_timeout": "5",
    "keepalives_idle": "10",
    "keepalives_interval": "5",
    "keepalives_count": "3",
    "tcp_user_timeout": "20000",
}

# Prisma's and node-postgres's tuning, which means nothing to libpq or to us.
_IGNORED = {
    "connection_limit", "pgbouncer", "pool_timeout", "query_timeout", "socket_timeout",
    "statement_cache_size", "statement_timeout", "uselibpqcompat",
}  # fmt: skip

# Their other settings, as the sslmode that each implies.
_SSL_MODES = {
    ("schema", "public"): None,
    ("ssl", "0"): "disable",
    ("ssl", "false"): "disable",
    ("ssl", "1"): "verify-full",
    ("ssl", "true"): "verify-full",
    ("ssl", "no-verify"): "require",
    ("sslmode", "no-verify"): "require",
    ("sslaccept", "strict"): "verify-full",
    ("sslaccept", "accept_invalid_certs"): None,
}
_STRENGTH = ["disable", "allow", "prefer", "require", "verify-ca", "verify-full"]

# node-postgres verifies the server for these, unless the URL has one of the two settings below.
_VERIFIED_BY_NODE = {"allow", "prefer", "require"}
_LIBPQ_MEANING = {("uselibpqcompat", "true"), ("sslaccept", "accept_invalid_certs")}

_WITHOUT_FILES = {
    "application_name", "channel_binding", "dbname", "host", "keepalives", "options", "password",
    "port", "sslmode", "sslnegotiation", "sslsni", "target_session_attrs", "user", *_BOUNDS,
}  # fmt: skip


def connection_parameters(url: str, ca_file: str | None, untrusted: bool) -> dict[str, str]:
    parameters = _parse(url)
    if parameters.get("sslrootcert") == "system":
        del parameters["sslrootcert"]
        parameters["sslmode"] = "verify-full"
    if ca_file:
        parameters.pop("sslrootcert", None)
    if untrusted:
        _require_no_files(parameters)
        parameters |= {"passfile": "/nonexistent", "sslcertmode": "disable"}
        parameters |= {"gssencmode": "disable"}
    mode = parameters.get("sslmode")
    if ca_file:
        parameters["sslrootcert"] = ca_file
        parameters["sslmode"] = "verify-ca" if mode == "verify-ca" else "verify-full"
    elif mode in ("verify-ca", "verify-full") and "sslrootcert" not in parameters:
        # The libpq in psycopg's wheel does not know where this system keeps its CAs. Anyone can
        # get a certificate from those, so only the server's name proves anything.
        parameters["sslrootcert"] = ssl.get_default_verify_paths().cafile or "system"
        parameters["sslmode"] = "verify-full"
    if "," in parameters.get("host", ""):
        # Or libpq takes the first host that answers, which after a failover is a standby.
        parameters.setdefault("target_session_attrs", "primary")
    return parameters | _BOUNDS | {"client_encoding": "UTF8"}


def is_loopback(url: str) -> bool:
    with suppress(Refused):
        return bool(re.fullmatch(r"localhost|127(\.\d+){3}|::1", _parse(url).get("host", "")))
    return False


def addresses_in(domain: str, parameters: dict[str, str]) -> dict[str, str]:
    """Where short host names lead in `domain`. The names stay, since a certificate has those."""

    def address(host: str) -> str:
        if host != "localhost" and re.fullmatch(r"[\w-]+(\.[\w-]+)?", host):
            with suppress(OSError, UnicodeError):
                return str(socket.getaddrinfo(f"{host}.{domain}", None)[0][4][0])
        return ""

    found = list(map(address, parameters.get("host", "").split(",")))
    return {"hostaddr": ",".join(found)} if any(found) else {}


def _parse(url: str) -> dict[str, str]:
    try:
        parts = urlsplit(url.strip())
        # Node ends the login at the last @, and libpq at the first.
        login, _, hosts = parts.netloc.rpartition("@")
        address = conninfo_to_dict(f"{parts.scheme}://{hosts}{parts.path}")
        # An unescaped / ? or # cuts the password short, and its start then reads as a port.
        if not re.fullmatch(r"[\d,]*", str(address.get("port", ""))):
            raise ValueError
    except (ValueError, psycopg.Error):
        # Their text would quote the password.
        raise Refused(
            "BadDatabaseUrl",
            "the database URL must look like postgresql://USER:PASSWORD@HOST:PORT/DATABASE, "
            "with any / ? # % in the password percent-encoded",
        ) from None
    user, _, password = login.partition(":")
    given = address | {"user": unquote(user), "password": unquote(password)}
    parameters = {name: str(value) for name, value in given.items() if value}

    known = {option.keyword.decode() for option in psycopg.pq.Conninfo.get_defaults()}
    modes = []
    settings = parse_qsl(parts.query, keep_blank_values=True)
    verified = _VERIFIED_BY_NODE if _LIBPQ_MEANING.isdisjoint(settings) else set()
    for name, value in settings:
        if (name, value) in _SSL_MODES:
            modes.append(_SSL_MODES[name, value])
        elif name == "sslmode" and value in _STRENGTH:
            modes.append("verify-full" if value in verified else value)
        elif name in known - {"sslmode"}:
            parameters[name] = value
        elif name not in _IGNORED:
            # After an unescaped ? in the password, the "name" is the rest of it.
            shown = "a parameter" if "@" in parts.query else f"parameter {name!r}"
            raise Refused("BadDatabaseUrl", f"{shown} of the database URL is not supported as set")
    if asked := [mode for mode in modes if mode]:
        parameters["sslmode"] = max(asked, key=_STRENGTH.index)
    return parameters


def _require_no_files(parameters: dict[str, str]) -> None:
    if others := sorted(parameters.keys() - _WITHOUT_FILES):
        raise Refused(
            "BadDatabaseUrl",
            f"parameter {others[0]!r} is not allowed in the database URL, since it could name a "
            "local file; give a private CA with caSecretKeyRef",
        )
    if any(host[:1] in ("", "/", "@") for host in parameters.get("host", "").split(",")):
        raise Refused("BadDatabaseUrl", "the database URL must name a host, not a local socket")
