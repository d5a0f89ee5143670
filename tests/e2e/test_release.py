"""`make release`, and its programs as a user gets them: in a new environment, with no checkout."""

import json
import os
import re
import sys
import tarfile

import pytest
import urllib3
import yaml

from hack.cluster.shell import REPOSITORY, run
from hack.cluster.tools import tool
from hack.release import files
from hack.release.files import VERSION
from tests.support import published, seed
from tests.support.postgres import Postgres

pytestmark = pytest.mark.xdist_group("release")

IMAGE = "registry.example.com/platform/deletion-cutover"
LOCKED = re.findall(r"^(\S+)==(\S+)", (REPOSITORY / "requirements/runtime.txt").read_text(), re.M)


@pytest.fixture(scope="module")
def dist(cluster, tmp_path_factory):
    folder = tmp_path_factory.mktemp("release") / "dist"
    options = f"--image {IMAGE} --source {published.SOURCE}/ --folder {folder}"
    run("make", "release", f"ARGS={options}", cwd=REPOSITORY)
    return folder


def member(archive, name):
    with tarfile.open(archive) as packed:
        return packed.extractfile(name).read().decode()


def test_the_checksums_cover_every_file(dist):
    checked = run("sha256sum", "--check", files.CHECKSUMS, cwd=dist).stdout
    names = {files.WHEEL, files.IMAGE, files.CHART, files.SBOM, files.PLUGIN, files.KREW_MANIFEST}
    names |= {"install.yaml", "crds.yaml", "alerts.yaml"}
    assert set(re.findall(r"(.+): OK", checked)) == names
    assert {path.name for path in dist.iterdir()} == {*names, files.CHECKSUMS}


def test_every_file_names_the_one_version_and_image(dist):
    [saved] = json.loads(member(dist / files.IMAGE, "manifest.json"))
    assert saved["RepoTags"] == [f"{IMAGE}:{VERSION}"]
    chart = yaml.safe_load(member(dist / files.CHART, "deletion-cutover/Chart.yaml"))
    assert (chart["version"], chart["appVersion"]) == (VERSION, VERSION)
    images = re.findall(r'image: "(.+)"', (dist / "install.yaml").read_text())
    assert images == saved["RepoTags"]
    links = re.findall(r"runbook_url: \W?(.+)#", (dist / "alerts.yaml").read_text())
    assert set(links) == {f"{published.SOURCE}/blob/v{VERSION}/docs/runbook.md"}


def test_the_sbom_lists_what_the_image_holds(dist):
    sbom = json.loads((dist / files.SBOM).read_text())
    subject = sbom["metadata"]["component"]
    assert (subject["name"], subject["version"]) == (IMAGE, VERSION)
    listed = {(each["name"].lower(), each.get("version")) for each in sbom["components"]}
    wanted = {pin for pin in LOCKED if pin[0] in ("kopf", "kubernetes", "psycopg-binary")}
    assert len(wanted) == 3
    assert listed >= {*wanted, ("deletion-cutover", VERSION)}
    assert "libc6" in dict(listed)


def test_the_krew_archive_is_a_working_plugin(dist, cluster, tmp_path):
    """Takes krew's documented steps, since no package has krew: fetch, verify, unpack, link."""
    spec = yaml.safe_load((dist / files.KREW_MANIFEST).read_text())["spec"]
    [platform] = spec["platforms"]
    archive, store = tmp_path / "download", tmp_path / "the store"
    with published.served(dist):
        archive.write_bytes(urllib3.request("GET", platform["uri"]).data)
    assert files.sha256(archive) == platform["sha256"]
    with tarfile.open(archive) as packed:
        packed.extractall(store, filter="data")
    (tmp_path / "kubectl-cutover").symlink_to(store / platform["bin"])

    env = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "KUBECONFIG": cluster.kubeconfig}
    first = run(tool("kubectl"), "cutover", "--version", env=env, cwd=tmp_path)
    assert first.stdout.split()[-1:] == [VERSION] == [spec["version"].removeprefix("v")]
    assert "Installing" in first.stderr
    assert "Installing" not in first.stdout
    second = run(tool("kubectl"), "cutover", "status", "absent", env=cluster.env | env, check=False)
    assert re.fullmatch(r"error: .*absent.*\n", second.stderr)


def install(requirement, folder):
    """pip takes only what the distribution declares. The lock just chooses the versions."""
    constraints = folder / "constraints.txt"
    constraints.write_text("\n".join(map("==".join, LOCKED)))
    run(sys.executable, "-m", "venv", "--without-pip", folder / "venv")
    programs = folder / "venv/bin"
    pip = [sys.executable, "-m", "pip", "--quiet", "--python", programs / "python"]
    run(*pip, "install", "--no-compile", "--constraint", constraints, requirement)
    return programs


@pytest.mark.parametrize("source", ["wheel", "git URL"])
def test_an_installed_copy_migrates_and_erases_queued_files(source, dist, tmp_path):
    sources = {"wheel": dist / files.WHEEL, "git URL": f"git+{REPOSITORY.as_uri()}"}
    programs = install(sources[source], tmp_path)
    root = tmp_path / "artifacts"
    root.mkdir()
    with Postgres() as server:
        url = server.url(server.create_database())
        env = {
            "DATABASE_URL": url,
            "ARTIFACT_STORAGE_ROOT": root,
            "BOARDREADYOPS_WORKER_HEALTH_PORT": "0",
            "PYTHONPATH": "",
        }

        def command(line):
            program, *arguments = line.split()
            return run(programs / program, *arguments, env=env, cwd=tmp_path)

        command("fence-db create-schema")
        queued = [root / job.path for job in seed.seed(url, root, ["acme"], jobs=50, live=5)]
        command("fence-db migrate --old-workers-stopped")
        assert all(file.exists() for file in queued)
        command("unlink-worker run --until-empty")

    assert not any(file.exists() for file in queued)
    assert len(list(root.rglob("*.bin"))) == 5
    assert "operator" in command("kubectl-cutover --help").stdout
    run(programs / "python", "-c", "import cutover_operator.controller.main", cwd=tmp_path)
