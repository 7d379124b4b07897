"""The names of the files in a zip archive, from its central directory. Nothing is unpacked.

The standard library's reader has no bound on its work, and refuses damage that other tools pass
over. This one finds each entry by its signature. Never raises.
"""

import re

from spamfilterd.mail.files.contents import Contents
from spamfilterd.mail.limits import MAX_NAME_BYTES, Budget

# The signature, 24 bytes, the name's length, and 16 more bytes up to the name.
_ENTRY = re.compile(rb"PK\x01\x02.{24}(.[\x00-\x0f]).{16}", re.DOTALL)


def read_zip(data: bytes, budget: Budget) -> Contents:
    names = []
    for entry in budget.each_step(_ENTRY.finditer(data)):
        path = data[entry.end() : entry.end() + int.from_bytes(entry[1], "little")]
        if name := path.replace(b"\\", b"/").rpartition(b"/")[2]:
            names.append(name[-MAX_NAME_BYTES:])
    return Contents(names=names)
