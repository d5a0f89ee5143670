import math
import os
import tempfile
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from fence_db.protocol.batches import Job
from unlink_worker.erasure import Eraser
from unlink_worker.inspection import Inspector
from unlink_worker.storage import MARKER, Storage

SEGMENTS = ["a", "b", "x", "link", "", ".", "..", MARKER, ".private-export-archives", "outside"]
ERASABLE = {"root/x", "root/a/x", "root/a/b/x"}


def erase(root, paths, deadline=math.inf):
    storage = Storage(str(root))
    jobs = [Job(path, "", None, path, 0, "", math.inf, True, None, "") for path in paths]
    try:
        seen = Inspector(storage, 4).inspect(jobs)
        set_aside = {job: why for job, why in seen.findings.items() if why.startswith("file_")}
        fenced = [job for job in jobs if job.id not in set_aside]
        attempts = Eraser(storage, 4).erase(fenced, seen, deadline)
        return set_aside | {attempt.job.id: attempt.result for attempt in attempts}
    finally:
        os.close(storage.root)


def entries(top):
    return {
        str(Path(parent, name).relative_to(top))
        for parent, directories, files in os.walk(top)
        for name in directories + files
    }


def plant(top):
    kept = [f"root/{MARKER}", "root/.private-export-archives/x", "outside/x", "outside/a/x"]
    for file in (top / name for name in [*kept, "root/x", "root/a/x", "root/a/b/x"]):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch()
    (top / "root/link").symlink_to(top / "outside")
    (top / "root/a/link").symlink_to(top / "outside/x")


@settings(derandomize=True, max_examples=400, deadline=None)
@given(st.lists(st.sampled_from(SEGMENTS), min_size=1, max_size=4).map("/".join))
def test_a_path_erases_at_most_the_file_that_it_names_inside_the_root(path):
    with tempfile.TemporaryDirectory() as folder:
        top = Path(folder)
        plant(top)
        before = entries(top)
        result = erase(top / "root", [path])[path]
        gone = before - entries(top)
    assert gone <= ERASABLE
    assert gone == ({os.path.normpath(f"root/{path}")} if result == "deleted" else set())


def test_each_kind_of_path_gets_its_own_result(tmp_path):
    plant(tmp_path)
    expected = {
        "a//./x": "deleted",
        "a/link": "file_differs",
        "a/none": "missing",
        "none/x": "missing",
        "a/b": "rejected",
        "link/x": "rejected",
        "x/": "rejected",
        "a/" + "n" * 300: "rejected",
    }
    assert erase(tmp_path / "root", expected) == expected
    assert (tmp_path / "outside/x").exists()


def test_no_unlink_starts_after_the_deadline(tmp_path):
    plant(tmp_path)
    assert erase(tmp_path / "root", ["a/x"], deadline=0) == {"a/x": "untried"}
    assert (tmp_path / "root/a/x").exists()


def test_a_file_waits_until_its_upload_is_a_quarter_of_an_hour_old(tmp_path):
    plant(tmp_path)
    for minutes, finding in (14, "file_just_written"), (16, None):
        storage = Storage(str(tmp_path / "root"))
        storage.clock_lags["."] = -60 * minutes
        seen = Inspector(storage, 4).inspect([Job("x", "", None, "x", 0, "", 0, False, None, "")])
        os.close(storage.root)
        assert seen.findings.get("x") == finding
