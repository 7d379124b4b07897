"""The tags that spam filters put in a Subject, such as ***SPAM*** and [SPAM]."""

import re

_TAG_WORDS = r"(?:possible |probable |suspected |likely )?(?:spam|junk)\??(?:[ :=(]+[\d.]+\)?)?"
SUBJECT_TAG = re.compile(
    rf"(?:\*{{2,9}} ?{_TAG_WORDS} ?\*{{2,9}}|[\[{{(] ?{_TAG_WORDS} ?[\]}})]):? *", re.IGNORECASE
)
