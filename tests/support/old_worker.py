"""The worker from before 0104: it checks for holds, then unlinks, with nothing between the two.

Needs only psycopg. Like the real one it idles when ARTIFACT_STORAGE_ROOT is blank, finishes its
batch on SIGTERM, and dies if a claim raises. It logs JSON lines. Further variables:

OLD_WORKER_EVIDENCE_DIR    Appends the time to <worker id>.alive there, 20 times a second and at
                           exit. The first and last lines bracket the life of the process.
OLD_WORKER_IGNORE_SIGTERM  If set, only SIGKILL stops it. SIGTERM goes into <worker id>.signalled.
OLD_WORKER_STALL_UNTIL     After the hold check and before the unlink, logs `stalled` and waits,
                           holding its leases, until this file exists.
OLD_WORKER_UNLINK_MS       Sleeps this long before each unlink, so that a queue lasts.
"""

import json
import os
import signal
import socket
import threading
import time
from datetime import UTC, datetime
from pathlib import Path

import psycopg

env = os.environ.get
WORKER_ID = env("BOARDREADYOPS_WORKER_ID") or f"{socket.gethostname()}-{os.getpid()}"
ROOT = env("ARTIFACT_STORAGE_ROOT", "").strip()
BATCH = int(env("BOARDREADYOPS_ARTIFACT_DELETION_CONCURRENCY", "2"))
POLL_SECONDS = int(env("BOARDREADYOPS_ARTIFACT_DELETION_POLL_MS", "1000")) / 1000

CLAIM = """
    select deletion_job_id, installation_id, storage_path
    from boardreadyops_claim_artifact_deletions(%s, now(), now() + interval '120 s', %s)
"""
IS_HELD = """
    select from legal_holds hold join installations on lower(account_login) = lower(tenant_id)
    where installations.id = %s and hold.active
"""
DEFER = """
    select boardreadyops_fail_artifact_deletion(
        %s, %s, now(), now() + interval '30 min', true, 'legal_hold', 'A legal hold is active.'
    )
"""
COMPLETE = "select boardreadyops_complete_artifact_deletion(%s, %s, now(), %s)"

stopping = False


def log(event, **fields):
    line = {"timestamp": datetime.now(UTC).isoformat(), "event": event, "workerId": WORKER_ID}
    print(json.dumps(line | fields), flush=True)


def leave_evidence(kind="alive"):
    if directory := env("OLD_WORKER_EVIDENCE_DIR"):
        Path(directory).mkdir(parents=True, exist_ok=True)
        with Path(directory, f"{WORKER_ID}.{kind}").open("a") as file:
            file.write(f"{time.time():.6f}\n")


def keep_leaving_evidence():
    while True:
        time.sleep(0.05)
        leave_evidence()


def stop(*_):
    global stopping
    stopping = not env("OLD_WORKER_IGNORE_SIGTERM")
    leave_evidence("signalled")


def delete(connection, job_id, installation_id, path):
    if connection.execute(IS_HELD, [installation_id]).rowcount:
        connection.execute(DEFER, [job_id, WORKER_ID])
        log("held", deletionJobId=job_id)
        return

    # The race: a hold acknowledged from here on protects nothing.
    if (signal_file := env("OLD_WORKER_STALL_UNTIL")) and not os.path.exists(signal_file):
        log("stalled", deletionJobId=job_id)
        while not os.path.exists(signal_file):
            time.sleep(0.05)
    time.sleep(int(env("OLD_WORKER_UNLINK_MS", "0")) / 1000)

    try:
        Path(ROOT, path).unlink()
        outcome = "deleted"
    except FileNotFoundError:
        outcome = "missing"
    connection.execute(COMPLETE, [job_id, WORKER_ID, outcome])
    log("completed", deletionJobId=job_id, outcome=outcome)


def idle():
    until = time.monotonic() + POLL_SECONDS
    while not stopping and time.monotonic() < until:
        time.sleep(0.05)


def main():
    signal.signal(signal.SIGTERM, stop)
    signal.signal(signal.SIGINT, stop)
    leave_evidence()
    threading.Thread(target=keep_leaving_evidence, daemon=True).start()
    with psycopg.connect(env("DATABASE_URL"), autocommit=True, prepare_threshold=None) as database:
        log("started", deleting=bool(ROOT))
        was_idle = False
        while not stopping:
            jobs = database.execute(CLAIM, [WORKER_ID, BATCH]).fetchall() if ROOT else []
            for job in jobs:
                delete(database, *job)
            if not jobs:
                if not was_idle:
                    log("idle")
                idle()
            was_idle = not jobs
    log("stopped")
    leave_evidence()


if __name__ == "__main__":
    main()
