"""Runs the shell blocks of a page under docs/, as a reader at a terminal would."""

import os
import pty
import re
import shutil
import subprocess

from hack.cluster.shell import REPOSITORY, CommandFailed
from hack.cluster.tools import tool, write_launcher
from hack.release import files


def fenced(page, language, heading=None):
    """The page's code blocks in a language: all, or those up to the next heading."""
    text = (REPOSITORY / "docs" / page).read_text()
    if heading:
        text = re.split(r"\n##+ ", text.split(f"# {heading}\n")[1])[0]
    return re.findall(rf"^```{language}\n(.*?)\n```", text, re.MULTILINE | re.DOTALL)


def blocks(page, heading=None):
    """Each shell block's commands."""
    return [re.split(r"(?<![\\|])\n", block) for block in fenced(page, "sh", heading)]


def commands(page, heading=None):
    return [command for block in blocks(page, heading) for command in block]


class Reader:
    """Swaps the docs' example names for a scenario's, and answers yes to any question."""

    hands_back = True

    def __init__(self, scenario, folder, helm="helm3"):
        """The folder gets the release's files, as if they had been downloaded."""
        self.scenario, self.folder = scenario, folder
        self.image = scenario.stage.image
        for path in scenario.stage.release.folder.iterdir():
            shutil.copy(path, folder)
        tool("kubectl")
        write_launcher(folder / "bin/helm", [tool(helm)])
        path = f"{folder / 'bin'}:{scenario.cluster.env['PATH']}"
        self.variables = {"NS": scenario.namespace, "CUTOVER": "artifacts", "PATH": path}

    def follow(self, page, heading, user=None):
        """The output of each command in the section."""
        return [self.run(command, user) for command in commands(page, heading)]

    def follow_quick_start(self, heading=None):
        for command in commands("quickstart.md", heading):
            self.run(command, "security-officer" if " security" in command else "release-manager")

    def settle_stopped_workers(self):
        """As the runbook says. Gives each command's output."""
        find, settle = commands("runbook.md", "UnlinkFenceTooOld")
        said = [self.run(find, "responder")]
        for worker in re.findall(r"^\s*(\S+-unlink-worker\S+).* stopped", said[0], re.MULTILINE):
            self.variables["WORKER"] = worker
            said.append(self.run(settle, "responder"))
        return said

    def run(self, command, user=None):
        keyboard, terminal = pty.openpty()
        with open(keyboard, "wb", buffering=0) as keys, open(terminal) as stdin:
            keys.write(b"n\n" if " init " in command and not self.hands_back else b"y\n")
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
        repository, tag = self.image.split(":")
        names = {
            "registry.example.com/deletion-cutover": repository,
            files.CHART: files.CHART,
            files.VERSION: tag,
            "boardreadyops": self.scenario.namespace,
            "deletion-cutover-system": self.scenario.operator.namespace,
            "deletion-cutover-artifacts": "deletion-cutover-artifacts",
            "deletion-cutover": self.scenario.operator.name,
        }
        return re.sub("|".join(map(re.escape, names)), lambda match: names[match[0]], command)
