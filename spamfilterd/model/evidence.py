"""A named share of a score."""

from msgspec import Struct


class Evidence(Struct, frozen=True, array_like=True):
    """The history stores these fields in their order, so add a new one at the end."""

    kind: str
    name: str
    points: float
    test: str = ""  # its name in `tests=`, if it has one
    tag_only: bool = False  # whether it may tag a message, but never hold or reject it

    def as_json(self) -> dict[str, str | float]:
        return {"kind": self.kind, "name": self.name, "points": self.points}


def strongest(evidence: list[Evidence], count: int) -> list[Evidence]:
    """The `count` largest shares, spammiest first, then the rest as one sum for each side."""
    ranked = sorted(evidence, key=lambda piece: -abs(piece.points))
    shown = sorted(ranked[:count], key=lambda piece: -piece.points)
    for sign, side in ((1, "spam"), (-1, "ham")):
        if rest := [piece.points for piece in ranked[count:] if piece.points * sign > 0]:
            shown.append(Evidence("rest", f"{len(rest):,} smaller reasons for {side}", sum(rest)))
    return shown
