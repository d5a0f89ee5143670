"""The files of a release: their names, and how each is made."""

import hashlib
import platform
import re
import shutil
import sys
import tempfile
import tomllib
from dataclasses import dataclass
from pathlib import Path

from hack import manifests
from hack.cluster import images
from hack.cluster.shell import REPOSITORY, run
from hack.cluster.tools import tool
from hack.release import krew

PROJECT = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]
NAME, VERSION = PROJECT["name"], PROJECT["version"]
ARCHITECTURE = {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()]

WHEEL = f"deletion_cutover-{VERSION}-py3-none-any.whl"
CHART = f"{NAME}-{VERSION}.tgz"
IMAGE = f"{NAME}-{VERSION}-linux-{ARCHITECTURE}.tar"
SBOM = f"{NAME}-{VERSION}-linux-{ARCHITECTURE}.cdx.json"
PLUGIN = f"kubectl-cutover-{VERSION}.tar.gz"
KREW_MANIFEST = "krew.yaml"
CHECKSUMS = "SHA256SUMS"


@dataclass
class Release:
    """`source` is the address of the repository's pages, laid out as GitHub's are."""

    folder: Path
    repository: str
    source: str | None

    @property
    def image(self):
        return f"{self.repository}:{VERSION}"

    def link(self, section, path):
        return f"{self.source}/{section}/v{VERSION}/{path}" if self.source else path

    def make(self, docker):
        self.make_installable(docker)
        self._describe_image()
        lines = (f"{sha256(path)}  {path.name}\n" for path in sorted(self.folder.iterdir()))
        (self.folder / CHECKSUMS).write_text("".join(lines))

    def make_installable(self, docker):
        self.folder.mkdir(parents=True)
        images.build_archive(docker, self.image, self.folder / IMAGE)
        (self.folder / IMAGE).chmod(0o644)
        wheel = ["--target=wheel", f"--directory={self.folder}"]
        run(sys.executable, "-m", "hatchling", "build", *wheel, cwd=REPOSITORY)
        self._package_chart()
        self._package_plugin()

    def _package_chart(self):
        with tempfile.TemporaryDirectory() as scratch:
            chart = shutil.copytree(manifests.CHART, Path(scratch, "chart"))
            values = chart / "values.yaml"
            _set_default(values, "repository", self.repository)
            _set_default(values, "runbookUrl", self.link("blob", "docs/runbook.md"))
            run(tool("helm"), "package", chart, "--destination", self.folder)
        for name, render in manifests.RENDERED.items():
            (self.folder / name).write_text(render(self.folder / CHART))
        # For upgrades, since Helm leaves CRDs alone.
        definitions = (path.read_text() for path in sorted(REPOSITORY.glob("crds/*.yaml")))
        (self.folder / "crds.yaml").write_text("---\n".join(definitions))

    def _package_plugin(self):
        archive = self.folder / PLUGIN
        krew.pack(archive, self.folder / WHEEL)
        uri = self.link("releases/download", PLUGIN)
        manifest = krew.manifest(PROJECT, self.source, uri, sha256(archive))
        (self.folder / KREW_MANIFEST).write_text(manifest)

    def _describe_image(self):
        run(
            tool("syft"),
            "scan",
            f"docker-archive:{self.folder / IMAGE}",
            f"--source-name={self.repository}",
            f"--source-version={VERSION}",
            "--select-catalogers=-file",
            f"--output=cyclonedx-json={self.folder / SBOM}",
            env={"SYFT_CHECK_FOR_APP_UPDATE": "false"},
        )


def sha256(path):
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _set_default(values, key, value):
    """As text, so that `helm show values` keeps its comments."""
    text = values.read_text()
    [line] = re.findall(rf"^  {key}: .*$", text, re.MULTILINE)
    values.write_text(text.replace(line, f'  {key}: "{value}"'))
