"""Runs the shell blocks of a page under docs/, as a reader at a terminal would."""

import os
import pty
import re
import subprocess

from hack.cluster.shell import REPOSITORY, CommandFailed
from hack.cluster.tools import tool


def blocks(page, heading=None):
    """Each block's commands: all of the page's, or those up to the next heading."""
    text = (REPOSITORY / "docs" / page).read_text()
    if heading:
        text = re.split(r"\n##+ ", text.split(f"# {heading}\n")[1])[0]
    found = re.findall(r"^```sh\n(.*?)\n```", text, re.MULTILINE | re.DOTALL)
    return [re.split(r"(?<![\\|])\n", block) for block in found]


def commands(page, heading=None):
    return [command for block in blocks(page, heading) for command in block]


class Reader:
    """Swaps the docs' example names for a scenario's, and answers yes to any question."""

    def __init__(self, scenario, folder):
        self.scenario, self.folder = scenario, folder
        self.variables = {"NS": scenario.namespace, "CUTOVER": "artifacts"}
        for name in "manifests", "crds":
            (folder / name).symlink_to(REPOSITORY / name)
        for name in "helm", "kubectl":
            tool(name)

    def follow(self, page, heading, user=None):
        """The output of each command in the section."""
        return [self.run(command, user) for command in commands(page, heading)]

    def run(self, command, user=None):
        keyboard, terminal = pty.openpty()
        with open(keyboard, "wb", buffering=0) as keys, open(terminal) as stdin:
            keys.write(b"y\n")
            result = subprocess.run(
                ["bash", "-euo", "pipefail", "-c", self._localised(command)],
                stdin=stdin,
                capture_output=True,
                text=True,
                env=os.environ | self.scenario.env(user) | self.variables,
                cwd=self.folder,
                timeout=400,
            )
        if result.returncode:
            raise CommandFailed(result)
        return result.stdout

    def _localised(self, command):
        image, release = self.scenario.stage.image_values["image"], self.scenario.operator.name
        names = {
            "registry.example.com/deletion-cutover": image["repository"],
            "0.1.0": image["tag"],
            "boardreadyops": self.scenario.namespace,
            "deletion-cutover-system": self.scenario.operator.namespace,
            "deletion-cutover-artifacts": "deletion-cutover-artifacts",
            "deletion-cutover": release,
        }
        return re.sub("|".join(map(re.escape, names)), lambda match: names[match[0]], command)
