"""The Docker client, pointed at the user's engine or at our private one."""

import tempfile

from hack.cluster.shell import run
from hack.cluster.tools import tool

SEARCH_PATH = "ENV PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin"


class Docker:
    def __init__(self, env):
        self.env = env
        # Ours reaches no registry.
        self.is_private = bool(env)

    def __call__(self, *arguments, **options):
        return run(tool("docker"), *arguments, env=self.env, **options)

    def has_image(self, name):
        return self("image", "inspect", name, check=False).returncode == 0

    def import_tree(self, name, root, *instructions):
        """Make a one-layer image of a directory."""
        changes = [f"--change={line}" for line in (SEARCH_PATH, *instructions)]
        with tempfile.NamedTemporaryFile(suffix=".tar") as archive:
            run("tar", "--create", "--file", archive.name, "-C", root, ".")
            self("import", *changes, archive.name, name)
