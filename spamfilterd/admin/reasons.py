"""An entry of the history in plain words. Nothing here raises."""

from spamfilterd.learning.history_entry import Entry
from spamfilterd.model.evidence import Evidence

_DEEDS = {
    "accept": "delivered",
    "tag": "delivered, marked as spam",
    "quarantine": "held",
    "reject": "rejected",
    "tempfail": "deferred",
}
_UNSCORED = {
    "local": "it was sent on the mail server itself",
    "authenticated": "one of our own users sent it",
    "outbound_networks": "it came from one of our own networks",
    "released": "it was released from the quarantine, or is our own digest",
    "exempt": "its recipients are exempt",
}
# Why the action is not the one that the score or the rule alone would lead to.
_EXCEPTIONS = {
    "score": "The rule would only have held it, but its score called for more.",
    "postmaster": "Mail to postmaster or abuse is never stopped.",
    "loopback": "It was not rejected, since a program on this host had accepted it already.",
    "trusted_relay": "It was not rejected, since a trusted relay had accepted it already.",
    "recipients_differ": "It was only marked, since its recipients' settings differ.",
    "wanted": "It was only marked, since a recipient wants such mail.",
    "ungated": "Some of its points may mark a message, but never stop it.",
    "tag_only": "The starter model stood in for the site's own, and may only mark mail.",
}
_GROUPS = {
    "word": "the words of the text",
    "address": "how the sender's name and addresses are spelled",
    "subject": "the Subject",
    "header": "the header fields",
    "link": "where its links lead",
    "structure": "how the message is built",
    "style": "the style of writing",
    "bias": "the points with which every message starts",
}


def outcome(entry: Entry) -> str:
    """What became of the message, and why."""
    deed = _DEEDS.get(entry.action, entry.action).capitalize()
    if entry.verdict == "error":
        return f"{deed} without a score, because of a fault in the filter ({entry.rule})."
    if entry.score is None:
        return f"{deed} without a score, because {_UNSCORED.get(entry.rule, entry.rule)}."
    rule, _, exception = entry.rule.partition(",")
    if entry.would:
        would = _DEEDS.get(entry.would, entry.would)
        return f"{deed}. By its verdict alone it would have been {would}, {_cause(entry, rule)}."
    return f"{deed}, {_cause(entry, rule)}. {_EXCEPTIONS.get(exception, '')}".rstrip()


def _cause(entry: Entry, rule: str) -> str:
    kind, _, name = rule.partition(":")
    if kind in ("allow", "block"):
        return (
            f"because {name or 'the sender'} is on {'an' if kind == 'allow' else 'a'} {kind} list"
        )
    if kind == "rule":
        return f"because of the rule {name}"
    if kind == "gtube":
        return "because it holds the GTUBE test string"
    if kind == "suspect_account":
        return "because the account that sent it seems to be stolen"
    if {entry.action, entry.would} & {"quarantine", "reject"}:  # `required` is only the tag's limit
        return f"because its score of {entry.score:z.2f} is at or over the limit for that"
    side = "at or over" if entry.verdict == "spam" else "under"
    return f"because its score of {entry.score:z.2f} is {side} the limit of {entry.required:g}"


def describe(piece: Evidence) -> str:
    if piece.kind == "bias" or not piece.name:
        return _GROUPS.get(piece.kind, piece.kind)
    return piece.name


def notable(evidence: list[Evidence]) -> list[Evidence]:
    """The pieces that are worth showing, from the most spammy to the least."""
    shown = [piece for piece in evidence if abs(piece.points) >= 0.005 or piece.kind == "rule"]
    return sorted(shown, key=lambda piece: -piece.points)
