"""The `[learning]` table of the settings file."""

from typing import Annotated

from msgspec import Meta, Struct

Count = Annotated[int, Meta(ge=1)]


class LearningSettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    # Besides root and the daemon's user: accounts that may teach in any user's name...
    teachers: tuple[str, ...] = ()
    # ...and groups whose members may teach in their own.
    teacher_groups: tuple[str, ...] = ()
    # How many users must give like messages the same label for it to count for everybody.
    agreeing_users: Count = 3
    # How many of a user's labels of each class can count for others, the newest first.
    user_cap: Count = 50
    # Named users whose labels count for everybody and without a cap, like the admin's.
    trusted_users: tuple[str, ...] = ()

    # Refit the base after this many new labels, or when a few have waited this long.
    retrain_labels: Count = 200
    retrain_hours: Annotated[float, Meta(gt=0)] = 24.0

    # Retention, for each class.
    keep_messages: Count = 50_000
    keep_megabytes: Count = 1024
    keep_days: Count = 730
