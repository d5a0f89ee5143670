import re

from hack.cluster.shell import REPOSITORY


def test_each_test_that_the_contract_page_names_exists():
    sources = "".join(path.read_text() for path in (REPOSITORY / "tests").rglob("test_*.py"))
    named = re.findall(r"`(test_\w+)`", (REPOSITORY / "docs/contract.md").read_text())
    assert named
    assert [name for name in named if f"def {name}" not in sources] == []
