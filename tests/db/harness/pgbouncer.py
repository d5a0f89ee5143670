"""PgBouncer in transaction mode, in front of a test server."""

import shutil
import socket
import subprocess
from contextlib import ExitStack, contextmanager

from tests.db.harness.processes import wait_for
from tests.support.logins import GROUPS
from tests.support.postgres import PASSWORD, free_port, server_folder, unprivileged
from tests.support.postgres_install import program

# Round robin moves a client between server connections, which shows up any session state.
CONFIGURATION = """
[databases]
* = host=127.0.0.1 port={upstream}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = scram-sha-256
auth_file = users.txt
pool_mode = transaction
default_pool_size = 3
server_round_robin = 1
"""


@contextmanager
def pgbouncer(server):
    """Yields its port."""
    folder, port = server_folder(), free_port()
    users = "".join(f'"{login}" "{PASSWORD}"\n' for login in GROUPS)
    (folder / "users.txt").write_text(users)
    (folder / "pgbouncer.ini").write_text(CONFIGURATION.format(upstream=server.port, port=port))

    def listens():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with ExitStack() as stack:
        stack.callback(shutil.rmtree, folder)
        command = [program("pgbouncer"), "--quiet", "pgbouncer.ini"]
        stack.callback(stack.enter_context(subprocess.Popen(command, **unprivileged(folder))).kill)
        wait_for(listens, "PgBouncer to listen")
        yield port
