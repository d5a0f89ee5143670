"""A real PostgreSQL server in a temporary folder.

with Postgres(17) as server:
    url = server.url(server.create_database())
"""

import ipaddress
import os
import pwd
import shutil
import signal
import socket
import subprocess
import tempfile
import uuid
from pathlib import Path

import psycopg
from psycopg import sql

from hack.cluster.shell import run, wait_for
from tests.support.postgres_install import binaries, own_version

PASSWORD = "test-only-password"
SETTINGS = {
    "unix_socket_directories": "",
    "max_connections": "200",
    "track_commit_timestamp": "on",
    "timezone": "UTC",
}


class Postgres:
    """Durable by default. `listen` is one more address, besides loopback, and asks a password.

    With `tls`, `ca_pem` is a private CA, and the certificate names the addresses listened on.
    """

    def __init__(self, version=None, *, listen=None, port=None, tls=False, settings=None):
        self.version = version or own_version()
        self.bin = binaries(self.version)
        self.addresses = ["127.0.0.1", *([listen] if listen else [])]
        self.port = port or free_port()
        self.tls, self.ca_pem = tls, None
        self.settings = SETTINGS | (settings or {})
        self.folder = self._process = self._primary = self._original = None

    def __enter__(self):
        self.folder = server_folder()
        try:
            if self._primary:
                self._copy_primary()
            elif self._original:
                run("cp", "--archive", self._original.data, self.data)
            else:
                self._initialise()
            if self.tls:
                self._issue_certificate()
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.stop(signal.SIGQUIT)
        shutil.rmtree(self.folder)

    @property
    def data(self):
        return self.folder / "data"

    @property
    def log(self):
        return self.folder / "server.log"

    def url(self, database="postgres", user="postgres", host="127.0.0.1", password=PASSWORD):
        return f"postgresql://{user}:{password}@{host}:{self.port}/{database}"

    def connect(self, database="postgres", user="postgres"):
        return psycopg.connect(self.url(database, user), autocommit=True)

    def create_database(
        self, name=None, *, template="template1", owner="postgres", strategy="wal_log"
    ):
        name = name or f"test_{uuid.uuid4().hex[:12]}"
        statement = "create database {} template {} owner {} strategy {}"
        self._execute(statement, name, template, owner, strategy)
        return name

    def drop_database(self, name):
        self._execute("drop database if exists {} with (force)", name)

    def create_login(self, name):
        self._execute(f"create role {{}} login password '{PASSWORD}'", name)

    def standby(self):
        """A streaming standby of this server, to be used in a `with` block."""
        standby = Postgres(self.version, settings=self.settings)
        standby._primary = self
        return standby

    def clone(self, **options):
        """Another server with the data of this stopped one, to be used in a `with` block."""
        clone = Postgres(self.version, **options)
        clone._original = self
        return clone

    def copy_data(self, name):
        """A base backup, kept beside the data."""
        self._run("pg_basebackup", "-d", self.url(), "--checkpoint=fast", to=self.folder / name)
        return self.folder / name

    def put_back(self, backup):
        """Stop, and leave the backup to be started as it is: with no new timeline."""
        self.stop()
        shutil.rmtree(self.data)
        backup.rename(self.data)

    def promote(self):
        with self.connect() as connection:
            assert connection.execute("select pg_promote()").fetchone() == (True,)

    def start(self):
        here = {"port": self.port, "listen_addresses": ",".join(self.addresses)}
        options = [f"--{name}={value}" for name, value in (self.settings | here).items()]
        with self.log.open("a") as log:
            self._process = subprocess.Popen(
                [self.bin / "postgres", "-D", self.data, *options],
                stdout=log,
                stderr=log,
                **unprivileged(self.folder),
            )
        wait_for(self._accepts_connections, "PostgreSQL to start", timeout=120, interval=0.05)

    def stop(self, how=signal.SIGINT):
        """SIGINT is a clean shutdown. SIGQUIT is a crash, recovered from at the next start."""
        if self._process:
            self._process.send_signal(how)
            self._process.wait(120)

    def _accepts_connections(self):
        if self._process.poll() is not None:
            raise RuntimeError(f"PostgreSQL exited:\n{self.log.read_text()}")
        try:
            self.connect().close()
        except psycopg.OperationalError:
            return False
        return True

    def _execute(self, statement, *names):
        with self.connect() as connection:
            connection.execute(sql.SQL(statement).format(*map(sql.Identifier, names)))

    def _run(self, program, *arguments, to=None):
        command = [self.bin / program, "-D", to or self.data, "--no-sync", *arguments]
        result = subprocess.run(
            command, capture_output=True, text=True, **unprivileged(self.folder)
        )
        if result.returncode:
            raise RuntimeError(f"{program} failed:\n{result.stderr}")

    def _initialise(self):
        password = self.folder / "password"
        password.write_text(PASSWORD)
        self._run("initdb", "-U", "postgres", f"--pwfile={password}", "--locale=C.UTF-8")
        (self.data / "pg_hba.conf").write_text(
            "host all all 127.0.0.1/32 trust\n"
            "host replication all 127.0.0.1/32 trust\n"
            "host all all all scram-sha-256\n"
        )

    def _copy_primary(self):
        self._run(
            "pg_basebackup", "-d", self._primary.url(), "--write-recovery-conf", "--checkpoint=fast"
        )

    def _issue_certificate(self):
        self.ca_pem = issue_certificate(self.folder, self.addresses)
        key, certificate = self.folder / "server.key", self.folder / "server.crt"
        shutil.chown(key, self.folder.stat().st_uid)
        self.settings |= {"ssl": "on", "ssl_key_file": key, "ssl_cert_file": certificate}


def issue_certificate(folder, addresses):
    """Write server.crt and server.key, signed by a new CA, and return that CA's PEM."""
    names = ",".join(f"IP:{ipaddress.ip_address(address)}" for address in addresses)
    request = ["openssl", "req", "-x509", "-days", "30", "-noenc"]
    request += ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"]
    run(*request, "-subj", "/CN=Test CA", "-keyout", "ca.key", "-out", "ca.crt", cwd=folder)
    request += ["-CA", "ca.crt", "-CAkey", "ca.key", "-subj", "/CN=Test server"]
    request += ["-addext", f"subjectAltName={names}", "-addext", "basicConstraints=CA:FALSE"]
    run(*request, "-keyout", "server.key", "-out", "server.crt", cwd=folder)
    return (folder / "ca.crt").read_text()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def server_folder():
    """A temporary folder for a server that will not run as root."""
    folder = Path(tempfile.mkdtemp(prefix="deletion-cutover-"))
    if os.geteuid() == 0:
        shutil.chown(folder, "nobody")
    return folder


def unprivileged(folder):
    """The `subprocess` arguments that run a program in `folder`, as its owner."""
    if os.geteuid() != 0:
        return {"cwd": folder}
    user = pwd.getpwuid(folder.stat().st_uid)
    return {"cwd": folder, "user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}
