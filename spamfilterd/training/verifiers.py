"""Noticing that imported mail says how it was authenticated, under a name that is not trusted."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

from spamfilterd.checks.recorded import FIELD_NAME, verifier_name
from spamfilterd.checks.site import Site
from spamfilterd.mail.headers import split_headers
from spamfilterd.mailboxes.sources import Labelled

LOOKED_AT = 500  # messages of each class
# A receiver writes its name on most of its mail. Any other name came with a few messages.
LEAST_SHARE = 0.3
_HOST_NAME = re.compile(r"[a-z0-9_.-]{1,253}")


class VerifierNames:
    def __init__(self, site: Site) -> None:
        self._believed = {*site.trusted_verifiers, site.own_name}
        self._looked_at: Counter[bool] = Counter()
        self._names: Counter[str] = Counter()

    def watch(self, mail: Iterable[Labelled]) -> Iterator[Labelled]:
        """Pass the mail on, and count the name in each topmost Authentication-Results."""
        for item in mail:
            if self._looked_at[item.spam] < LOOKED_AT:
                self._looked_at[item.spam] += 1
                fields = (value for name, value in split_headers(item.raw)[0] if name == FIELD_NAME)
                self._names[verifier_name(next(fields, b""))] += 1
            yield item

    def suggestions(self) -> Iterator[str]:
        total = self._looked_at.total()
        for name, count in self._names.most_common():
            is_new = _HOST_NAME.fullmatch(name) and name not in self._believed
            if is_new and count >= LEAST_SHARE * total:
                yield (
                    f"{count / total:.0%} of this mail has Authentication-Results from {name}. "
                    "If that is the server that received it, the model learns much more when you "
                    f"repeat this with --trust-verifier {name}. If it still checks your mail ahead "
                    "of spamfilterd, add it to trusted_verifiers."
                )
