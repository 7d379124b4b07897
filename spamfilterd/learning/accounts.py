"""Telling from an account's outbound mail that it has been stolen. Pure; nothing is raised.

Two things are followed. *Suspicion* is a cumulative sum (CUSUM): mail that looks like spam raises
it, more so if it goes to strangers, and other mail lowers it. *Strangers* are recipients to whom
the account has never written, and their recent number is compared with the account's own habit.
"""

import numpy as np

from spamfilterd.learning.records import SentMail
from spamfilterd.policy.decide import is_role_address
from spamfilterd.store.outbound import Account

# What a message adds to the suspicion, by its score, and how much more if it goes to strangers.
SCORES, SUSPICIONS = (0.0, 3.0, 5.0, 10.0), (-0.3, 0.15, 1.0, 1.25)
TO_STRANGERS = 1.5
# Whatever its score, a message to so many strangers adds this, once the account is past its habit.
MANY_STRANGERS, TO_MANY_STRANGERS = 5, 1.0
SUSPECT_FROM = 10.0
SUSPICION_HALF_LIFE = 86400.0

LEAST_STRANGERS = 200  # that any account may write to in a burst
TIMES_THE_HABIT = 4
BURST_HALF_LIFE, HABIT_HALF_LIFE = 3600.0, 90 * 86400.0
BURST_ENDS_AFTER = 3600.0  # of silence, or at midnight; only then does it become habit


def judge(account: Account, sent: SentMail, strangers: int) -> Account:
    """The account after this message, which went to so many strangers."""
    if account.suspect_since is not None or all(map(is_role_address, sent.recipients)):
        return account
    elapsed = max(sent.time - account.updated, 0.0)
    usual = account.usual_strangers * 0.5 ** (elapsed / HABIT_HALF_LIFE)
    if elapsed >= BURST_ENDS_AFTER or sent.time // 86400 > account.updated // 86400:
        usual = max(usual, account.strangers)
    burst = account.strangers * 0.5 ** (elapsed / BURST_HALF_LIFE) + strangers
    suspicion = account.suspicion * 0.5 ** (elapsed / SUSPICION_HALF_LIFE)
    if sent.score is not None:
        step = float(np.interp(sent.score, SCORES, SUSPICIONS))
        suspicion = max(suspicion + step * (TO_STRANGERS if strangers and step > 0 else 1), 0.0)
    if strangers >= MANY_STRANGERS and burst > usual:
        suspicion += TO_MANY_STRANGERS

    reason = ""
    if suspicion >= SUSPECT_FROM:
        reason = "much of its recent mail looks like spam, or goes to many strangers"
    elif burst > max(LEAST_STRANGERS, TIMES_THE_HABIT * usual):
        reason = f"it wrote to {burst:,.0f} new addresses in a burst, against {usual:,.0f} before"
    updated, since = max(sent.time, account.updated), sent.time if reason else None
    return Account(account.name, updated, suspicion, burst, usual, since, reason)


def cleared(account: Account, now: float) -> Account:
    """The admin has vouched for it, so its last burst becomes its habit."""
    return Account(
        account.name, now, usual_strangers=max(account.usual_strangers, account.strangers)
    )
