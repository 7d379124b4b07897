"""A short list of evidence that still adds up to the score."""

from spamfilterd.model.linear import Evidence


def strongest(evidence: list[Evidence], count: int) -> list[Evidence]:
    """The `count` largest shares, spammiest first, then the rest as one sum for each side."""
    ranked = sorted(evidence, key=lambda piece: -abs(piece.points))
    shown = sorted(ranked[:count], key=lambda piece: -piece.points)
    for sign, side in ((1, "spam"), (-1, "ham")):
        if rest := [piece.points for piece in ranked[count:] if piece.points * sign > 0]:
            shown.append(Evidence("rest", f"{len(rest):,} smaller signs of {side}", sum(rest)))
    return shown
