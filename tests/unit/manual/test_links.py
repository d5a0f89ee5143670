import re
from urllib.parse import unquote, urlsplit

import pytest

from hack.cluster.shell import REPOSITORY, run
from tests.support.markdown import anchors, links
from tests.unit.manual.pages import DOCS, PAGES, README, read


def relative_links(page):
    """Each one's file and anchor."""
    for url in map(urlsplit, links(page.read_text())):
        if not (url.scheme or url.netloc):
            file = (page.parent / unquote(url.path)).resolve() if url.path else page
            yield file, unquote(url.fragment)


def resolves(file, anchor):
    return file.exists() and (not anchor or anchor in anchors(file.read_text()))


def broken_links(pages):
    return [
        f"{page.name} links to {file.name}#{anchor}"
        for page in pages
        for file, anchor in relative_links(page)
        if not resolves(file, anchor)
    ]


def reachable_from(start):
    found = [start]
    for page in found:
        linked = {file for file, _ in relative_links(page) if file.suffix == ".md"}
        found += [file for file in linked if file.exists() and file not in found]
    return set(found)


def in_sources(pattern):
    """Each match in a tracked file, other than the pages and these tests."""
    others = ":!README.md", ":!CHANGELOG.md", ":!docs", ":!tests/unit/manual"
    return set(run("git", "-C", REPOSITORY, "grep", "-hoE", pattern, *others).stdout.splitlines())


def test_every_link_resolves():
    assert broken_links(PAGES) == []


def test_every_page_is_reachable_from_the_readme():
    assert set(PAGES) - reachable_from(README) == set()


def test_every_page_that_the_sources_name_exists():
    named = [each.partition("#") for each in in_sources(r"docs/[a-z-]+\.md(#[a-z0-9_-]+)?")]
    assert [(file, at) for file, _, at in named if not resolves(REPOSITORY / file, at)] == []


def test_every_section_that_a_test_on_kind_runs_has_commands():
    calls = in_sources(r'(follow|commands|blocks)\("[a-z-]+\.md", "[^"]+"')
    for page, heading in (re.findall(r'"(.+?)"', call) for call in calls):
        section = read(page).partition(f"# {heading}\n")[2].partition("\n##")[0]
        assert "```sh\n" in section, (page, heading)


def test_every_test_that_the_contract_names_exists():
    sources = "".join(path.read_text() for path in (REPOSITORY / "tests").rglob("test_*.py"))
    named = re.findall(r"`(test_\w+)`", (DOCS / "contract.md").read_text())
    assert named
    assert [name for name in named if f"def {name}" not in sources] == []


def test_a_broken_link_and_an_orphan_are_found(tmp_path):
    first, second, orphan = (tmp_path / f"{name}.md" for name in ("first", "second", "orphan"))
    first.write_text("[a](second.md#here) [b](second.md#there) [c](#top) [d](https://example.com)")
    second.write_text("# Here\n\n| ![e](gone.svg) |\n|---|\n\n`[f](orphan.md)`")
    orphan.write_text("[g](first.md)")

    assert broken_links([first, second, orphan]) == [
        "first.md links to second.md#there",
        "first.md links to first.md#top",
        "second.md links to gone.svg#",
    ]
    assert reachable_from(first) == {first, second}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("## 2. Sign", {"2-sign"}),
        ("# The job's *own* [file](a.md), & `fence_db-x`", {"the-jobs-own-file--fence_db-x"}),
        ("# A\n# A\n# A", {"a", "a-1", "a-2"}),
        ("```sh\n# a comment\n```", set()),
    ],
)
def test_anchors_follow_githubs_rule(text, expected):
    assert anchors(text) == expected
