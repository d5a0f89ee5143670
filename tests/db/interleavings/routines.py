"""Edits to the routines of the test's own database. They do not count as drift."""

import re

_DEFINITIONS = """
    select pg_get_functiondef(oid) from pg_proc
    where pronamespace in ('deletion_cutover'::regnamespace, 'public'::regnamespace)
        and proname ~ %s
"""


def rewrite(admin, names, pattern, replacement):
    """`names` is a regular expression too. Returns the definitions as they were."""
    named = admin.execute(_DEFINITIONS, [f"^({names})$"])
    originals = [text for (text,) in named if re.search(pattern, text)]
    assert originals, f"no routine named {names} has {pattern}"
    define(admin, [re.sub(pattern, replacement, text) for text in originals])
    return originals


def define(admin, definitions):
    # The bodies name their schema's objects without it.
    unchecked = "set local check_function_bodies = off"
    admin.execute(";".join([unchecked, *definitions, "select deletion_cutover.record_catalog()"]))
