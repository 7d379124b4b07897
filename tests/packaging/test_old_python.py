"""Debian 12 has Python 3.11.2. Its faults must not go unseen where tests run on a later one."""

import importlib
import pkgutil
import re

import spamfilterd


def has_unsafe_repeat(node):
    """Whether a parsed pattern possessively repeats a group that is not atomic."""
    if not isinstance(node, tuple | list | re._parser.SubPattern):
        return False
    if len(node) == 2 and node[0] is re._parser.POSSESSIVE_REPEAT:
        repeated = [operator.name for operator, _ in node[1][2]]
        if repeated not in (["ATOMIC_GROUP"], ["ANY"], ["IN"], ["LITERAL"], ["NOT_LITERAL"]):
            return True
    return any(map(has_unsafe_repeat, node))


def test_no_pattern_repeats_a_plain_group_possessively():
    """Before 3.11.5, `(?:ab?c)*+` matches all of "aca". `(?>ab?c)*+` is right everywhere."""
    assert has_unsafe_repeat(re._parser.parse("x|((?:ab?c)*+)"))
    assert not has_unsafe_repeat(re._parser.parse("(?>ab?c)*+[a-z]++"))
    found = [
        f"{module.name}.{name}"
        for module in pkgutil.walk_packages(spamfilterd.__path__, "spamfilterd.")
        for name, value in vars(importlib.import_module(module.name)).items()
        if isinstance(value, re.Pattern)
        and has_unsafe_repeat(re._parser.parse(value.pattern, value.flags))
    ]
    assert not found, " ".join(found)
