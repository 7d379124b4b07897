"""One `[[rules]]` table of the settings file. checks/rules/ checks what it says."""

from typing import Annotated

from msgspec import Meta, Struct, field

# The parts of a message that a rule can name, as the settings file spells them.
RULE_PARTS = ("from", "from_name", "to", "subject", "text", "header", "link", "attachment")
RULE_KEYS = ("name", *RULE_PARTS, "points", "action")

Patterns = tuple[str, ...] | str | None


class RuleSettings(Struct, frozen=True, kw_only=True):
    name: str
    from_: Patterns = field(default=None, name="from")
    from_name: Patterns = None
    to: Patterns = None
    subject: Patterns = None
    text: Patterns = None
    header: Patterns = None
    link: Patterns = None
    attachment: Patterns = None
    points: Annotated[float, Meta(ge=-1000, le=1000)] | None = None
    action: str | None = None

    def patterns(self) -> dict[str, tuple[str, ...]]:
        """For each part that the rule names."""
        given = {part: getattr(self, "from_" if part == "from" else part) for part in RULE_PARTS}
        return {
            part: (value,) if isinstance(value, str) else value
            for part, value in given.items()
            if value is not None
        }
