"""The distribution as a user gets it: in a new environment, away from the checkout."""

import re
import sys

import pytest

from hack.cluster.shell import REPOSITORY, run
from tests.support import seed
from tests.support.postgres import Postgres

PIP = [sys.executable, "-m", "pip", "--quiet"]


def wheel(folder):
    run(*PIP, "wheel", "--no-deps", "--no-build-isolation", "--wheel-dir", folder, REPOSITORY)
    return next(folder.glob("*.whl"))


def git_url(_):
    return f"git+{REPOSITORY.as_uri()}"


def install(requirement, folder):
    """pip takes only what the distribution declares. The lock just chooses the versions."""
    locked = (REPOSITORY / "requirements/runtime.txt").read_text()
    constraints = folder / "constraints.txt"
    constraints.write_text("\n".join(re.findall(r"^\S+==\S+", locked, re.MULTILINE)))
    run(sys.executable, "-m", "venv", "--without-pip", folder / "venv")
    programs = folder / "venv/bin"
    options = ["--no-compile", "--constraint", constraints]
    run(*PIP, "--python", programs / "python", "install", *options, requirement)
    return programs


@pytest.mark.parametrize("source", [wheel, git_url])
def test_an_installed_copy_migrates_and_erases_queued_files(source, tmp_path):
    programs = install(source(tmp_path), tmp_path)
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
