"""What the engine makes of a message. Headers, the log and `explain` only render it."""

from msgspec import Struct

from spamfilterd.model.evidence import Evidence

NOTABLE_POINTS = 1.0  # learnt evidence is named among the tests from here
MAX_TESTS = 8


class Order(Struct, frozen=True):
    """The action that one of the admin's rules calls for."""

    rule: str
    action: str
    is_softened: bool = False  # to a tag, because the recipients' rules differ


class Assessment(Struct, frozen=True):
    """Named evidence, whose points add up to the score."""

    evidence: list[Evidence]
    model_id: str
    rule: str = "score"  # or what set the score outright: gtube, allow:ENTRY or block:ENTRY
    tricks: tuple[str, ...] = ()
    unseen: float | None = None  # the share of features that are new to the model, if it was asked
    is_stand_in: bool = False  # the starter scored in place of an unusable model, so only tag
    is_wanted: bool = False  # by a recipient at least, so it is neither held nor rejected
    is_from_suspect: bool = False  # outbound, from an account that seems to be stolen
    rules: tuple[str, ...] = ()  # the names of the admin's rules that counted
    order: Order | None = None
    hashed_ids: bytes = b""  # all of the message's, if the model has worked them out

    @property
    def score(self) -> float:
        return sum([piece.points for piece in self.evidence])

    @property
    def firm_score(self) -> float:
        """The score without the evidence that may only tag. Holds and rejects go by this."""
        return sum([piece.points for piece in self.evidence if not piece.tag_only])

    @property
    def tests(self) -> tuple[str, ...]:
        """The names of the main evidence for spam, strongest first, and of any tricks."""
        points: dict[str, float] = {}
        always = list(self.rules)
        for piece in self.evidence:
            if piece.kind in ("rule", "list", "correction"):
                always.append(piece.test)
            else:
                points[piece.test] = points.get(piece.test, 0.0) + piece.points
        notable = [test for test in points if test and points[test] >= NOTABLE_POINTS]
        notable.sort(key=lambda test: -points[test])
        tricks = [trick.upper().replace("-", "_") for trick in self.tricks]
        return tuple(filter(None, dict.fromkeys([*always, *notable[:MAX_TESTS], *tricks])))
