"""`make guards`. Exits 1 unless each guard's test passes with it and fails without it."""

import argparse
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from xml.etree import ElementTree

from hack.cluster.shell import REPOSITORY, run
from tests.db.guards.mutants import MUTANTS

# It must still pass, or the edit broke the product and any test would fail.
CONTROL = "test_the_worker_records_a_deletion"


def outcomes(selection, version, folder, **env):
    """The names of the selected tests, by whether they passed, failed or could not run."""
    report = Path(folder, "report.xml")
    pytest = [sys.executable, "-m", "pytest", "tests/db", "-p", "no:cacheprovider"]
    options = ["-k", selection, f"--junitxml={report}", f"--basetemp={folder}/tests"]
    env |= {"POSTGRES_VERSIONS": version, "DB_TESTS_PATIENCE": 20}
    run(*pytest, *options, env=env, cwd=REPOSITORY, check=False)
    found = {"passed": [], "failure": [], "error": []}
    for case in ElementTree.parse(report).iter("testcase"):
        found[case[0].tag if len(case) else "passed"].append(case.get("name"))
    return found


def caught_by(mutant, version):
    """Whether a test fails without the guard, and a line that names it or says why not."""
    with tempfile.TemporaryDirectory() as folder:
        product = mutant.build(Path(folder, "product"))
        found = outcomes(f"{CONTROL} or ({mutant.test})", version, folder, PYTHONPATH=product)
    if not any(name.startswith(CONTROL) for name in found["passed"]):
        return False, "BROKEN: the edit stops all deletion"
    if not found["failure"]:
        return False, "SURVIVED: no test fails"
    return True, found["failure"][0].partition("[")[0]


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.db.guards", description=__doc__)
    parser.add_argument("words", nargs="*", help="only the guards whose name holds one of these")
    parser.add_argument("--postgres", type=int, default=17, metavar="VERSION")
    options = parser.parse_args()
    chosen = [m for m in MUTANTS.values() if any(w in m.guard for w in options.words or [""])]
    if not chosen:
        parser.error(f"no such guard; there are: {', '.join(MUTANTS)}")

    with tempfile.TemporaryDirectory() as folder:
        whole = outcomes(" or ".join(f"({m.test})" for m in chosen), options.postgres, folder)
    if failing := whole["failure"] + whole["error"]:
        sys.exit(f"these fail with every guard in place: {', '.join(failing)}")
    print(f"{len(whole['passed'])} tests pass with every guard in place. Without one:", flush=True)

    caught = 0
    with ThreadPoolExecutor(2) as pool:
        results = pool.map(lambda mutant: caught_by(mutant, options.postgres), chosen)
        for mutant, (was_caught, line) in zip(chosen, results, strict=True):
            print(f"  {mutant.guard:<44} {line}", flush=True)
            caught += was_caught
    print(f"{caught} of {len(chosen)} guards are needed by a test.")
    sys.exit(caught < len(chosen))


main()
