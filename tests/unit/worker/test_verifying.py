"""`verify` on a volume that is slow, or hangs."""

import threading
import time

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
