"""Many expressions, searched for at once with RE2, whose time is linear in the text.

One pass finds the plain strings that the expressions need, and only those whose strings are all
there are then run. (One automaton for all of them is forty times slower on a thousand patterns
such as `a*b`.) Import this module only if there are rules. Searching raises nothing.
"""

import re2

_EXPRESSIONS_IN_A_PASS = 1000  # RE2 gives each pass a fixed amount of memory
_BYTES_FOR_AN_EXPRESSION = 2 << 20
_MEANT_FOR_ANYTHING = (".*", "^.*$", "^")
_ADVICE = {
    "invalid perl operator": "look-ahead and look-behind are not supported",
    "invalid escape sequence": "back-references and some of Perl's escapes are not supported",
    "invalid named capture group": "look-behind is not supported",
}

_OPTIONS = re2.Options()
_OPTIONS.case_sensitive = _OPTIONS.log_errors = False
_OPTIONS.never_nl = _OPTIONS.never_capture = True  # so no match runs from one value into the next
_OPTIONS.max_mem = _BYTES_FOR_AN_EXPRESSION


class Search:
    """`add` all expressions, `compile` once, and then any thread may call `owners`."""

    def __init__(self) -> None:
        self._passes: list[tuple[re2.Filter, list[int]]] = []

    def add(self, expression: str, owner: int) -> None:
        """Raises ValueError if RE2 refuses the expression."""
        if not self._passes or len(self._passes[-1][1]) == _EXPRESSIONS_IN_A_PASS:
            self._passes.append((re2.Filter(), []))
        expressions, owners = self._passes[-1]
        try:
            expressions.Add("(?m)" + expression, _OPTIONS)
        except re2.error:
            raise ValueError(_complaint(expression)) from None
        owners.append(owner)

    def compile(self) -> None:
        """Raises ValueError."""
        try:
            for expressions, _ in self._passes:
                expressions.Compile()
        except re2.error:
            raise ValueError("the patterns are too large, taken together") from None

    def owners(self, values: list[str]) -> set[int]:
        """Of the expressions that are found in any of the values, which hold no line feed."""
        if not values:
            return set()
        text = "\n".join(values).encode(errors="replace")
        return {
            owners[place]
            for expressions, owners in self._passes
            for place in expressions.Match(text) or ()
        }


def fits_anything(expression: str) -> bool:
    """Whether a valid expression does so by accident, as `a|` and `a*` do."""
    compiled = re2.compile(expression, _OPTIONS)
    is_open = compiled.search("") and compiled.search("\x01")
    return bool(is_open) and expression not in _MEANT_FOR_ANYTHING


def _complaint(expression: str) -> str:
    try:
        re2.compile(expression, _OPTIONS)
    except re2.error as error:
        cause = error.args[0].decode(errors="replace")
        advice = _ADVICE.get(cause.partition(":")[0])
        return f"{cause} ({advice})" if advice else str(cause)
    return "it is not a valid regex"
