"""Other releases of the product: the real 0.1.0, and a later one made from this tree."""

import shutil
import sys

from hack.cluster.shell import REPOSITORY, cached, run
from tests.db.harness.databases import prepare
from tests.support import application, logins

FIRST_RELEASE = "3f7ba5c52d237b6f2f39de5dace5b0728dc7a8a4"


def first_release():
    """The PYTHONPATH that selects 0.1.0, as pip installs it from this repository's history."""
    source = f"git+{REPOSITORY.as_uri()}@{FIRST_RELEASE}"
    pip = [sys.executable, "-m", "pip", "install", "--no-deps", "--no-build-isolation"]
    return cached("release-0.1.0", [FIRST_RELEASE], lambda to: run(*pip, "--target", to, source))


def cut_over_with(old, site):
    prepare(site, **old)
    site.migrate(**old)
    assert site.value("select max(version) from deletion_cutover.migrations") == "0012_grants"
    application.apply_later(site.owner)
    logins.grant_to_application(site.owner)
    # 0.1.0's roles file did not know these.
    site.owner.execute("""
        grant select, insert, update on runner_registrations, artifact_export_copy_reservations,
            historical_user_snapshot_mutation_epochs to deletion_cutover_worker
    """)
    return site


def later_release(folder, edits):
    """Returns its PYTHONPATH. `edits` maps files of fence_db to functions of their text."""
    package = shutil.copytree(REPOSITORY / "sql/fence_db", folder / "fence_db")
    for name, edit in edits.items():
        file = package / name
        file.write_text(edit(file.read_text() if file.exists() else ""))
    metadata = folder / "deletion_cutover-99.0.0.dist-info/METADATA"
    metadata.parent.mkdir()
    metadata.write_text("Metadata-Version: 2.1\nName: deletion-cutover\nVersion: 99.0.0\n")
    return folder
