"""`verify` on a volume that is slow, or hangs."""

import threading
import time
from hashlib import sha256

from fence_db.observe.files import File
from unlink_worker.obstacles import entry
from unlink_worker.storage import Storage
from unlink_worker.verify import progress, sights


def test_lines_come_on_stderr_while_the_work_is_stuck(capsys, monkeypatch):
    monkeypatch.setattr(progress, "_SECONDS_BETWEEN", 0.01)
    asked = threading.Semaphore(0)
    with progress.reporting(lambda: asked.release() or "waiting"):
        assert all(asked.acquire(timeout=10) for _ in range(3))
    out, err = capsys.readouterr()
    assert out == ""
    assert err.count(" s: waiting\n") >= 4


def test_slow_looks_go_side_by_side_and_one_that_hangs_is_unreadable(tmp_path, monkeypatch):
    files = [File(str(n), "artifact", str(n), 0, "") for n in range(200)]
    for file in files:
        (tmp_path / file.path).touch()
    threads, mended = set(), threading.Event()

    def slow_entry(directory, name):
        threads.add(threading.get_ident())
        time.sleep(0.01)
        if name == b"100":
            mended.wait()
        return entry(directory, name)

    monkeypatch.setattr(sights, "entry", slow_entry)
    monkeypatch.setattr(sights, "_PATIENCE", 1)
    seen = dict(sights.Looker(Storage(str(tmp_path)), digests=False).look_at(files))
    mended.set()
    assert seen == dict.fromkeys(files, "present") | {files[100]: "unreadable"}
    assert len(threads) > 4


def test_a_file_that_grows_after_its_size_was_read_has_the_wrong_digest(tmp_path, monkeypatch):
    (tmp_path / "file").write_bytes(b"own")
    file = File("file", "artifact", "id", 3, sha256(b"own").hexdigest())
    looker = sights.Looker(Storage(str(tmp_path)), digests=True)
    assert looker.look_at([file]) == [(file, "present")]

    def entry_before_a_write(directory, name):
        found = entry(directory, name)
        (tmp_path / "file").write_bytes(b"own, and more")
        return found

    monkeypatch.setattr(sights, "entry", entry_before_a_write)
    assert looker.look_at([file]) == [(file, "wrong_digest")]
