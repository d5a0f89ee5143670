"""G12: `unlink-worker verify` finds each planted difference, and raises no false alarm."""

import os
import shutil
from contextlib import contextmanager
from hashlib import sha256

import pytest

from fence_db.connection import Database
from fence_db.observe import files
from tests.db.harness.processes import obeying_permissions, wait_for, with_mount
from tests.db.harness.site import MARKER, REASON, WITNESS, aside_name
from tests.support import seed
from unlink_worker import marker, witness
from unlink_worker.errors import WorkerError
from unlink_worker.storage import Storage
from unlink_worker.verify import comparison, report
from unlink_worker.verify.sights import Looker

pytestmark = pytest.mark.any_version


def verify(site, *arguments, login="auditor", **options):
    return site.unlink_worker("verify", *arguments, login=login, **options)


def compare(site, tenant=None, *, digests=False, root=None):
    """Without a process of its own, which is most of a small run's time."""
    db = Database(site.url("auditor"), application_name="test")
    with db, opened(root or site.root) as storage:
        return report.make(db, storage, tenant, digests=digests)


@contextmanager
def opened(root):
    storage = Storage(str(root))
    try:
        yield storage
    finally:
        os.close(storage.root)


def found(result):
    return {(difference.kind, difference.id) for difference in result.listed}


def adopt(site):
    with Database(site.url("worker"), application_name="test") as db, opened(site.root) as storage:
        witness.stamp(db, storage, marker.adopt(db, storage, replace=False))


def upload(site, tenant, path, content=b"board"):
    artifact = seed.add_artifact(site.web, tenant, path)
    site.web.execute(
        "update artifacts set sha256 = %s, bytes = %s where id = %s",
        [sha256(content).hexdigest().upper(), len(content), artifact],
    )
    seed.write_files(site.root, [path], content)
    return artifact


def erase(site, job):
    lease = site.fence(job)
    (site.root / job.path).unlink()
    lease.finish()


def erase_unfenced(site, job, outcome="deleted"):
    """As an old worker does."""
    (site.root / job.path).unlink()
    site.admin.execute(
        """
        update artifact_deletion_jobs
        set status = 'completed', completed_at = now(), deletion_outcome = %s where id = %s
        """,
        [outcome, job.id],
    )


def test_each_planted_difference_is_found_and_no_tenant_or_path_is_named(site, tmp_path):
    acme, globex = seed.add_tenants(site.web, ["acme", "globex"])
    back, back_aside, _ = site.queue(globex, 3)
    site.drain()
    lost_job, kept_aside = site.queue(acme, 2)
    names = ["lost", "linked", "moved/file", "altered", "cut", "shut/file", "intact"]
    ids = {name: upload(site, acme, f"acme/{name}") for name in names}
    upload(site, globex, "globex/unheld")
    seed.add_hold(site.web, "acme")
    read_only = with_mount(site.root, site.root, "ro")
    clean = verify(site, "--digests", "--json", prefix=read_only).json
    assert (clean["ok"], clean["files"]["artifact"]["present"]) == (True, 8)

    root = site.root
    for path in "acme/lost", "acme/linked", "globex/unheld", lost_job.path:
        (root / path).unlink()
    (root / "acme/linked").symlink_to("intact")
    shutil.move(root / "acme/moved", tmp_path)
    (root / "acme/moved").symlink_to(tmp_path / "moved")
    (root / "acme/altered").write_bytes(b"bored")
    (root / "acme/cut").write_bytes(b"")
    (root / back.path).touch()
    (root / back_aside.path).with_name(aside_name(back_aside)).touch()
    (root / kept_aside.path).rename((root / kept_aside.path).with_name(aside_name(kept_aside)))

    expected = {
        ("held_but_absent", ids["lost"]),
        ("held_but_absent", lost_job.id),
        ("erased_but_present", back.id),
        ("erased_but_present", back_aside.id),
        ("symlink", ids["linked"]),
        ("symlink", ids["moved/file"]),
    }
    assert found(compare(site)) == expected
    assert found(compare(site, "globex")) == {e for e in expected if "erased" in e[0]}

    (root / "acme/shut").chmod(0)
    as_json = verify(site, "--digests", "--json", exits=1, prefix=obeying_permissions())
    (root / "acme/shut").chmod(0o755)
    expected |= {("wrong_digest", ids["altered"]), ("wrong_digest", ids["cut"])}
    expected |= {("unreadable", ids["shut/file"])}
    assert {(each["kind"], each["id"]) for each in as_json.json["listed"]} == expected
    assert as_json.json["files"]["artifact"]["absent"] == 1
    text = verify(site, login="migrator", exits=1).text
    assert "Differences found: 6" in text
    assert "13 of 13 rows compared" in text
    for secret in "acme", "globex", acme.run_id, str(root):
        assert secret not in text + as_json.text


def test_a_hold_reaches_a_file_through_a_former_name_a_transfer_and_a_shared_path(site):
    acme, buyer, other = seed.add_tenants(site.web, ["acme", "buyer", "other"])
    sold = upload(site, acme, "sold")
    own_row, shared = (seed.add_artifact(site.web, tenant, "shared") for tenant in (acme, other))
    outside = seed.add_artifact(site.web, acme, "../outside")
    (site.root.parent / "outside").touch()
    adopt(site)
    hold = seed.add_hold(site.web, "acme")
    site.web.execute("delete from artifacts where id = %s", [own_row])
    site.web.execute("update installations set account_login = 'new' where account_login = 'acme'")
    move = "update repositories set installation_id = %s where id = %s"
    site.web.execute(move, [buyer.installation_id, acme.repository_id])
    (site.root / "sold").unlink()

    expected = {("held_but_absent", each) for each in (sold, shared, outside)}
    assert found(compare(site)) == expected
    renamed = compare(site, "new")
    assert found(renamed) == expected
    assert [each.placed.hold for each in renamed.certificate.holds] == [hold]


def test_a_root_that_is_not_the_volume_in_use_is_refused(site, tmp_path):
    jobs = site.queue(count=3)

    def refusal(root=site.root):
        with pytest.raises(WorkerError) as raised:
            compare(site, root=root)
        return raised.value.reason

    assert refusal() == "VolumeUnrecognised"
    assert not (site.root / MARKER).exists()
    adopt(site)
    answer = verify(site, "--json", exits=1, ARTIFACT_STORAGE_ROOT=tmp_path).json
    assert (answer["ok"], answer["error"]["reason"]) == (False, "WrongVolume")
    shutil.copy(site.root / MARKER, tmp_path)
    assert refusal(tmp_path) == "StaleVolume"
    shutil.copytree(site.root / WITNESS, tmp_path / WITNESS)
    assert refusal(tmp_path) == "VolumeEmpty"

    seed.write_files(tmp_path, [job.path for job in jobs])
    seed.write_files(site.root, seed.add_artifacts(site.web, [jobs[0].tenant], 3))
    site.admin.execute("update artifacts set uploaded_at = now() - interval '1 hour'")
    assert refusal(tmp_path) == "StaleVolume"
    assert compare(site).ok
    site.admin.execute("update deletion_cutover.witness set count = 0")
    assert refusal() == "DatabaseBehind"


def test_what_changes_between_the_page_and_the_look_is_no_difference(site, monkeypatch):
    erased_then_held, _ = site.queue("acme", 2)
    under_way, reused, overwritten = site.queue("globex", 3)
    adopt(site)
    erase(site, reused)
    for job in reused, overwritten:
        upload(site, job.tenant, job.path)
    look_at = Looker.look_at

    def look_late(looker, some):
        if erased_then_held.id in [file.id for file in some]:
            erase(site, erased_then_held)
            seed.add_hold(site.web, "acme")
            site.fence(under_way)
            (site.root / under_way.path).unlink()
        return look_at(looker, some)

    monkeypatch.setattr(Looker, "look_at", look_late)
    result = compare(site, digests=True)
    assert result.listed == []
    counted = {"present": 1, "absent": 0, "replaced": 1, "changed": 2, "different": 0}
    assert (result.files["queued"], result.files["erased"]["replaced"]) == (counted, 1)


def test_a_purge_with_holds_coming_and_going_raises_no_alarm(site):
    acme = site.tenant()
    adopt(site)
    site.start_worker()
    for _ in range(3):
        jobs = site.queue(acme, 300)
        wait_for(lambda jobs=jobs: site.kept(jobs) != jobs, "the purge to begin", interval=0.002)
        while True:
            running = site.background.submit(compare, site, "acme")
            seed.release_hold(site.web, seed.add_hold(site.web, "acme"))
            assert running.result().listed == []
            if not site.kept(jobs):
                break
            site.wake_jobs()
    site.wait_until_empty()
    assert compare(site, "acme").certificate.erased.deleted == 900


def test_every_page_is_read_and_the_list_is_capped_but_not_the_count(site, monkeypatch):
    monkeypatch.setattr(files, "PAGE", 4)
    monkeypatch.setattr(comparison, "MOST_LISTED", 5)
    site.queue("globex", 20)
    seed.add_artifacts(site.web, [acme := site.tenant()], 9)
    seed.add_jobs(site.web, [acme], 8)
    adopt(site)
    seed.add_hold(site.web, "acme")
    for tenant, queued in (None, 20), ("acme", 0):
        result = compare(site, tenant)
        assert (result.differences, len(result.listed)) == ({"held_but_absent": 17}, 5)
        assert result.files["queued"]["present"] == queued


def test_a_certificate_tells_each_hold_and_keeps_users_text_as_text(site):
    before, between, _ = site.queue(count=3)
    (others,) = site.queue("globex")
    adopt(site)
    erase(site, before)
    first = site.place_hold().json["id"]
    erase(site, others)
    words = "Settled | <b>[x](y)</b>\n# Forged"
    site.fence_db("hold", "release", first, "--by", "@counsel", "--reason", words)
    stuck = site.fence(between)
    site.refuse_a_hold()
    (site.root / between.path).unlink()
    stuck.finish()
    second = seed.add_hold(site.web, "acme")

    result = verify(site, "--tenant", " ACME", "--json").json
    one, two = result["certificate"]["holds"]
    assert [one["placed"][key] for key in ("hold", "by", "reason")] == [first, "legal-team", REASON]
    assert (one["ended"]["by"], one["ended"]["reason"], two["ended"]) == ("@counsel", words, None)
    assert [(h["erased_before"]["deleted"], h["erased_under"]) for h in (one, two)] == [
        (1, 0),
        (2, 0),
    ]
    assert [event["event"] for event in result["certificate"]["not_placed"]] == ["refused"]
    assert (result["files"]["queued"]["present"], result["files"]["erased"]["absent"]) == (1, 2)

    text = verify(site, "--tenant", "acme").stdout
    assert r"| `@counsel` | `Settled \| <b>[x](y)</b>\n# Forged` |" in text
    assert f"### Hold `{second}`" in text
    assert text.count("Under it: nothing was erased") == 2
    assert "globex" not in text
    assert "restored" not in text
    unknown = verify(site, "--tenant", "acne", "--json", exits=1)
    assert unknown.json["error"]["reason"] == "UnknownTenant"


def test_an_erasure_under_a_hold_is_a_difference_even_after_the_release(site):
    deleted, missing, fenced = site.queue(count=3)
    adopt(site)
    hold = seed.add_hold(site.web, "acme")
    erase_unfenced(site, deleted)
    erase_unfenced(site, missing, "missing")
    site.admin.execute(
        """
        insert into artifact_unlink_fences
        values (gen_random_uuid(), %s, 'acme', 'rogue', now(), now(), 'deleted')
        """,
        [fenced.id],
    )
    site.admin.execute("delete from artifact_deletion_jobs where id = %s", [fenced.id])
    seed.release_hold(site.web, hold)

    result = compare(site, "acme")
    assert found(result) == {("erased_under_hold", hold), ("maybe_erased_under_hold", hold)}
    assert result.certificate.holds[0].jobs == [deleted.id, missing.id, fenced.id]
    text = verify(site, "--tenant", "acme", exits=1).stdout
    assert "Under it: **2 erased, and 1 that may have been.**" in text
    assert "2 erased (size unknown) and 1 found missing" in text


def test_a_file_that_is_missed_after_the_release_may_have_gone_under_the_hold(site):
    lost, _ = site.queue(count=2)
    adopt(site)
    hold = seed.add_hold(site.web, "acme")
    (site.root / lost.path).unlink()
    seed.release_hold(site.web, hold)
    text = verify(site, "--tenant=acme").stdout
    assert ("no hold keeps them now: 1." in text, "No difference" in text) == (True, False)
    site.drain()
    assert found(compare(site, "acme")) == {("maybe_erased_under_hold", hold)}

    site.admin.execute("update release_runs set started_at = now()")
    assert compare(site, "acme").ok


def test_files_whose_rows_are_gone_are_counted_as_not_checked(site):
    acme = site.tenant()
    queued, *dropped = (upload(site, acme, f"acme/{n}") for n in range(3))
    adopt(site)
    seed.add_hold(site.web, "acme")
    seed.add_job(site.web, acme, "acme/0")
    site.web.execute("delete from artifacts where id = any(%s)", [[queued, *dropped]])

    assert "Not checked, since their rows are gone: 2." in verify(site, "--tenant=acme").stdout


def test_a_release_that_no_trigger_saw_leaves_its_erasures_in_doubt(site):
    (job,) = site.queue()
    adopt(site)
    hold = seed.add_hold(site.web, "acme")
    site.owner.execute("alter table legal_holds disable trigger a_deletion_cutover_hold_log")
    seed.release_hold(site.web, hold)
    erase_unfenced(site, job)
    site.admin.execute("select deletion_cutover.spoil_epoch()")
    result = compare(site, "acme")
    assert found(result) == {("maybe_erased_under_hold", hold)}
    assert (result.has_drift, result.was_restored) == (True, True)


def test_an_old_workers_erasure_under_a_hold_from_before_the_gate_is_found(prepared):
    site = prepared
    before, under = site.queue(count=2)
    erase_unfenced(site, before)
    hold = seed.add_hold(site.web, "acme")
    erase_unfenced(site, under)
    site.migrate()
    adopt(site)
    result = compare(site, "acme")
    assert found(result) == {("erased_under_hold", hold)}
    assert result.certificate.holds[0].erased_before.deleted == 1


def test_the_auditor_may_only_read(site):
    writable = """
        select relname from pg_class
        where relnamespace in ('public'::regnamespace, 'deletion_cutover'::regnamespace) and case
            when relkind = 'S' then has_sequence_privilege(%s, oid, 'usage, update')
            when relkind = 'r' then has_any_column_privilege(%s, oid, 'insert, update')
                or has_table_privilege(%s, oid, 'delete, truncate')
        end
    """
    assert site.rows(writable, *["worker"] * 3)
    assert site.rows(writable, *["auditor"] * 3) == []
