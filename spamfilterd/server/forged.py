"""Which incoming header fields are removed: those that would pass for our own.

`is_forged` decides for milter and spamd alike, and for mail that is not scored too.
"""

from spamfilterd.checks import recorded
from spamfilterd.checks.site import Site
from spamfilterd.policy import marks

_OUR_PREFIX = marks.OUR_PREFIX.encode()
# Only some fields of these names are forged. Of any other name, it is all or none.
JUDGED_BY_VALUE = (recorded.FIELD_NAME,)
# Only fields whose names start so are put to `is_forged`.
SUSPECT_NAMES = (_OUR_PREFIX, *JUDGED_BY_VALUE)


def is_forged(site: Site, name: bytes, value: bytes) -> bool:
    """`name` is in lower case. `value` is as it came, with its folds and leading space."""
    if name == recorded.FIELD_NAME:
        return recorded.claims_name(value, site.own_name)
    return name.startswith(_OUR_PREFIX)
