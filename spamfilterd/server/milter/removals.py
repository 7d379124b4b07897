"""The forged fields of one message, by the numbers that the MTA knows them under.

Memory holds NAME_BYTES of names and a byte for each suspect field. Further names go to a Spool.
"""

from collections.abc import Iterator

from spamfilterd.server.forged import JUDGED_BY_VALUE
from spamfilterd.server.spool import Spool

NAME_BYTES = 64 << 10


class Removals:
    def __init__(self) -> None:
        self._flags: dict[bytes, bytearray] = {}  # for each field of a name, whether it goes
        self._name_bytes = 0
        self._overflow = Spool()

    def note(self, name: bytes, is_forged: bool) -> None:
        if name in self._flags:
            self._flags[name].append(is_forged)
        elif self._name_bytes < NAME_BYTES or name in JUDGED_BY_VALUE:
            self._flags[name] = bytearray([is_forged])
            self._name_bytes += len(name)
        elif is_forged:
            self._overflow.append(name + b":")

    def __iter__(self) -> Iterator[tuple[str, int]]:
        """The last first, since Postfix renumbers after a deletion and Sendmail does not."""
        for name, flags in self._flags.items():
            for number in range(len(flags), 0, -1):
                if flags[number - 1]:
                    yield name.decode(errors="surrogateescape"), number
        rest = b""
        # Sendmail passes on too few header bytes to get here, so Postfix's numbering holds.
        for chunk in self._overflow.chunks():
            *names, rest = (rest + chunk).split(b":")
            yield from ((name.decode(errors="surrogateescape"), 1) for name in names)
