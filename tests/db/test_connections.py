"""URLs, TLS, and what an error may say: G10."""

import pytest

from fence_db.connection import Database
from fence_db.errors import DatabaseError
from tests.db.harness.processes import failing_syscall
from tests.db.harness.site import aside_name
from tests.support import seed
from tests.support.postgres import PASSWORD, free_port, issue_certificate


def encrypted(url, ca_pem=None, untrusted=False):
    """Whether the connection uses TLS, or the reason why there is no connection."""
    try:
        with Database(url, application_name="test", ca_pem=ca_pem, untrusted=untrusted) as db:
            return db.one("select ssl from pg_stat_ssl where pid = pg_backend_pid()").ssl
    except DatabaseError as error:
        return error.reason


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("schema=public&pgbouncer=true&connection_limit=5&pool_timeout=9&ssl=no-verify", True),
        ("schema=public&pgbouncer=true&sslmode=disable", False),
        ("sslmode=no-verify&statement_timeout=5000", True),
        ("sslmode=require&sslaccept=accept_invalid_certs", True),
        # Node checks the certificate for these, and the system does not know our CA.
        ("ssl=true", "TlsFailed"),
        ("schema=public&pgbouncer=true&sslmode=require", "TlsFailed"),
        ("sslmode=require&sslaccept=strict", "TlsFailed"),
        ("schema=public&sslmode=verify-full", "TlsFailed"),
    ],
)
def test_d21_a_node_url_connects_with_its_tls_setting_intact(databases, query, expected):
    assert encrypted(f"{databases.server.url(user='worker')}?{query}") == expected


def test_d21_a_worker_runs_on_a_url_as_a_secret_keeps_it(site):
    jobs = site.queue()
    url = site.url("worker").replace("postgresql:", "postgres:")
    site.drain(DATABASE_URL=f"{url}?schema=public&pgbouncer=true\n")
    assert site.kept(jobs) == []


@pytest.mark.parametrize(
    "parameter", ["schema=billing", "sslidentity=client.p12", "sslmode=yes", "sslmode:require"]
)
def test_d21_a_parameter_that_cannot_be_honoured_is_named(site, parameter):
    refusal = site.drain(exits=1, DATABASE_URL=f"{site.url('worker')}?{parameter}").text
    assert repr(parameter.partition("=")[0]) in refusal
    assert PASSWORD not in refusal


def test_a_private_ca_is_verified_with_the_servers_name(site, tmp_path):
    url, ca = site.url("worker"), site.server.ca_pem
    assert encrypted(f"{url}?sslmode=disable", ca) is True
    assert encrypted(url, issue_certificate(tmp_path, ["127.0.0.1"])) == "TlsFailed"
    assert encrypted(url.replace("127.0.0.1", "localhost"), ca) == "TlsFailed"

    jobs = site.queue()
    site.drain(DATABASE_CA_PEM=ca)
    assert site.kept(jobs) == []


@pytest.mark.parametrize(
    ("query", "has_ca", "by_its_name", "by_another_name"),
    [
        ("sslmode=require", False, "TlsFailed", "TlsFailed"),
        ("sslmode=prefer", False, "TlsFailed", "TlsFailed"),
        ("sslmode=verify-ca", False, "TlsFailed", "TlsFailed"),
        ("sslmode=require&uselibpqcompat=true", False, True, True),
        ("sslmode=require", True, True, "TlsFailed"),
        ("sslmode=verify-ca", True, True, True),
        ("sslmode=verify-ca&uselibpqcompat=true", True, True, True),
    ],
)
def test_d28_a_url_verifies_what_it_does_for_the_application(
    databases, query, has_ca, by_its_name, by_another_name
):
    server = databases.server
    for host, expected in ("127.0.0.1", by_its_name), ("localhost", by_another_name):
        url = f"{server.url(user='worker', host=host)}?{query}"
        assert encrypted(url, server.ca_pem if has_ca else None) == expected


def test_d28_verify_ca_still_refuses_another_ca(databases, tmp_path):
    url = f"{databases.server.url(user='worker')}?sslmode=verify-ca"
    assert encrypted(url, issue_certificate(tmp_path, ["127.0.0.1"])) == "TlsFailed"


def test_an_untrusted_url_cannot_name_a_local_file(site, tmp_path):
    (tmp_path / "ca.crt").write_text(site.server.ca_pem)
    url = f"{site.url('worker')}?sslmode=verify-full&sslrootcert={tmp_path}/ca.crt"
    assert encrypted(url) is True
    assert encrypted(url, untrusted=True) == "BadDatabaseUrl"
    assert encrypted(url, site.server.ca_pem, untrusted=True) is True


def test_no_connection_error_echoes_its_url(site):
    address = f"127.0.0.1:{site.server.port}"
    urls = [
        f"postgresql://MARKED:MARKED@{address}/{site.database}",
        f"postgresql://worker:MARKED@{address}/MARKED",
        f"postgresql://worker:MARKED@127.0.0.1:{free_port()}/MARKED",
        f"postgresql://worker:MARKED%zz@{address}/%zzMARKED",
        "postgresql://worker:MARKED@[127.0.0.1/MARKED",
        f"mysql://worker:MARKED@{address}/MARKED",
    ]
    for url in urls:
        assert "MARKED" not in site.fence_db("status", exits=1, DATABASE_URL=url).text


def test_no_log_metric_or_job_error_holds_a_tenant_or_a_path(site):
    tenant = site.tenant("marked-tenant")
    paths = ["marked/first", "marked/second", "marked/first/below-a-file", "marked"]
    seed.write_files(site.root, paths[:2])
    for path in paths:
        seed.add_job(site.web, tenant, path)
    # A constraint's DETAIL quotes the whole row, and a trigger's message says what it likes.
    site.owner.execute("""
        alter table artifact_deletion_jobs
            add check (deletion_outcome is null or storage_path not like 'marked%');
        create function tell() returns trigger language plpgsql
            as $$ begin raise 'no fence for %', new.tenant_key; end $$;
        create trigger tell before insert on artifact_unlink_fences
            for each row when (new.tenant_key = 'marked-too') execute function tell()
    """)
    site.queue("marked-too")
    site.queue("healthy")
    (failing,) = site.queue(tenant)
    site.unlink_worker("storage", "adopt")

    worker = site.start_worker(
        prefix=failing_syscall("unlinkat", "error=EIO", only=aside_name(failing))
    )
    for event in ("settlement_delayed", "begin_refused", "job_quarantined"):
        worker.wait_event(event)
    shown = [
        worker.get("/metrics")[1],
        worker.log.read_text(),
        site.unlink_worker("fences", "list", "--json").text,
        site.unlink_worker("preflight", exits=None).text,
        worker.get("/health/ready")[1],
        site.fence_db("rehearse", exits=None).text,
        site.fence_db("status", "--json").text,
        site.fence_db("inspect", login="observer").text,
        str(site.rows("select last_error_message from artifact_deletion_jobs")),
    ]
    for text in shown:
        for secret in ("marked", PASSWORD, str(site.root)):
            assert secret not in text
