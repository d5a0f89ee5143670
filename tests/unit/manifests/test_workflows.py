from hack.cluster.shell import REPOSITORY, run
from hack.cluster.tools import tool

WORKFLOWS = REPOSITORY / ".github/workflows"


def test_actionlint_passes():
    run(tool("actionlint"), *WORKFLOWS.iterdir(), cwd=REPOSITORY)


def test_actionlint_reads_the_expressions():
    broken = (WORKFLOWS / "release.yaml").read_text().replace("needs.build.", "needs.built.")
    result = run(tool("actionlint"), "-", input=broken, check=False, cwd=REPOSITORY)
    assert result.returncode == 1
    assert 'property "built" is not defined' in result.stdout
