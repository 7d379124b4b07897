"""The store's tables, the same on SQLite and PostgreSQL.

To change a released schema, raise VERSION and add a step to `migrations`. A new column needs a
`server_default`, or must allow NULL. Numbers are handed out from `state` under the write lock, so
their order is the order of the commits.
"""

from sqlalchemy import (
    DDL,
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    event,
)

VERSION = 2
STARTER = 0  # the starter model's number

_Serial = BigInteger().with_variant(Integer, "sqlite")
metadata = MetaData()

state = Table(  # one row
    "state",
    metadata,
    Column("version", Integer, nullable=False),
    Column("revision", BigInteger, nullable=False, default=0),  # rises with every change
    Column("epoch", BigInteger, nullable=False, default=0),  # rises when labels are taken back
    Column("last_label", BigInteger, nullable=False, default=0),
    Column("last_model", Integer, nullable=False, default=STARTER),
    Column("active", Integer, nullable=False, default=STARTER),
    Column("pinned", Boolean, nullable=False, default=False),
    Column("tried_through", BigInteger, nullable=False, default=0),  # last label before the gate
    Column("passed", Integer, nullable=False, default=0),
    Column("refused", Integer, nullable=False, default=0),
    Column("moved_to", Text),  # the store that has taken this one's place
    # Rises when a stored message or its facts are replaced.
    Column("replacements", BigInteger, nullable=False, server_default="0"),
    Column("unerased", BigInteger),  # the mark of a deletion that may still be in the files
    # The last label in the copy from before an upgrade; NULL if no such copy may be kept.
    Column("copied_through", BigInteger),
    Column("secret", LargeBinary),  # with which the keys of `correspondence` are hashed
    Column("key_serial", BigInteger, nullable=False, server_default="0"),  # rises as keys are added
    Column("key_epoch", BigInteger, nullable=False, server_default="0"),  # and as they are deleted
)

messages = Table(
    "messages",
    metadata,
    Column("fingerprint", Text, primary_key=True),
    Column("content", LargeBinary, nullable=False),  # zlib; no attachment's content
    Column("facts", Text),  # JSON; NULL if they must be read from its headers
    Column("traits", LargeBinary),  # what it is recognised by; NULL if they must be worked out
)
# PostgreSQL's planner would keep samples of the mail, which `forget` could not reach.
_NO_SAMPLES = DDL("ALTER TABLE messages ALTER content SET STATISTICS 0")  # type: ignore[no-untyped-call]
event.listen(messages, "after_create", _NO_SAMPLES.execute_if(dialect="postgresql"))

labels = Table(
    "labels",
    metadata,
    Column("id", _Serial, primary_key=True, autoincrement=False),
    Column("fingerprint", Text, nullable=False),
    Column("spam", Boolean, nullable=False),
    Column("teacher", Text, nullable=False),  # empty for the admin
    Column("bulk", Boolean, nullable=False),  # from `train`
    Column("taught", Double, nullable=False),
    Column("sent", Double, nullable=False),  # the message's date, but never after `taught`
    Column("size", Integer, nullable=False),  # of the stored content
    # The addresses besides the teacher's login by which their copy came, with spaces between.
    Column("recipients", Text, nullable=False, server_default=""),
    Column("newsletter", Text, nullable=False, server_default=""),  # its domain, if it is one
    Index("labels_by_teacher", "teacher", "bulk", "id"),
    Index("labels_by_message", "fingerprint", "id"),
    Index("labels_by_origin", "bulk", "id"),
)

# A model is a recipe: these options, on the labels that stood at `fitted_through`.
models = Table(
    "models",
    metadata,
    Column("number", Integer, primary_key=True, autoincrement=False),
    Column("created", Double, nullable=False),
    Column("origin", Text, nullable=False),  # starter, file, train or refit
    Column("options", Text, nullable=False, default="{}"),  # JSON
    Column("fitted_through", BigInteger, nullable=False, default=0),
    Column("gate", Text),  # JSON
    Column("previous", Integer),  # what `rollback` returns to
)

# A build is a model's file, for the hosts that know one format and one set of features.
builds = Table(
    "builds",
    metadata,
    Column("number", Integer, primary_key=True),
    Column("flavour", Text, primary_key=True),
    Column("model_id", Text, nullable=False),
    Column("ham", Integer, nullable=False),
    Column("spam", Integer, nullable=False),
    Column("content", LargeBinary, nullable=False),
)

# Keyed hashes of whom users wrote to, and of their Message-IDs. Days count from 1970.
correspondence = Table(
    "correspondence",
    metadata,
    Column("key", _Serial, primary_key=True, autoincrement=False),
    Column("writer", BigInteger, nullable=False),  # the hash of the account that first made it
    Column("made", Integer, nullable=False),
    Column("expires", Integer, nullable=False),
    Column("serial", BigInteger, nullable=False),
    Index("correspondence_by_serial", "serial"),
)

# Those who send outbound mail. learning/accounts.py explains the figures.
accounts = Table(
    "accounts",
    metadata,
    Column("name", Text, primary_key=True),
    Column("updated", Double, nullable=False),
    Column("suspicion", Double, nullable=False),
    Column("strangers", Double, nullable=False),
    Column("usual_strangers", Double, nullable=False),
    Column("suspect_since", Double),
    Column("reason", Text, nullable=False),
    Index("accounts_by_suspicion", "suspect_since"),
)

# What each message of the history is searched and counted by. base/ids.py explains the id. The
# texts are in the spelling of `learning.history.searchable`. SQLite reads early columns fastest.
history = Table(
    "history",
    metadata,
    Column("id", _Serial, primary_key=True, autoincrement=False),
    Column("verdict", Text, nullable=False),
    Column("action", Text, nullable=False),
    Column("other", Text, nullable=False),  # the old filter's verdict in a trial
    Column("recipients", Text, nullable=False),  # with a space before and after each
    Column("author", Text, nullable=False),  # the address in From, or else the envelope's sender
    Column("subject", Text, nullable=False),
    Column("senders", Text, nullable=False),  # all of From, and the envelope's sender
    Column("queue_id", Text, nullable=False),
    Column("domains", Text, nullable=False),  # for which it is counted, with spaces between
    Column("is_outbound", Boolean, nullable=False),
    Column("size", Integer, nullable=False),  # about how many bytes it takes in both tables
)

history_entries = Table(
    "history_entries",
    metadata,
    Column("id", _Serial, primary_key=True, autoincrement=False),
    Column("content", LargeBinary, nullable=False),  # see learning/history_entry.py
)

# Samples would outlive the entries that they were taken from.
for _table, _private in (
    (history, ("recipients", "author", "subject", "senders")),
    (history_entries, ("content",)),
):
    _changes = ", ".join(f"ALTER {name} SET STATISTICS 0" for name in _private)
    _ddl = DDL(f"ALTER TABLE {_table.name} {_changes}")  # type: ignore[no-untyped-call]
    event.listen(_table, "after_create", _ddl.execute_if(dialect="postgresql"))

hosts = Table(
    "hosts",
    metadata,
    Column("name", Text, primary_key=True),
    Column("state_dir", Text, primary_key=True),
    Column("version", Text, nullable=False),
    Column("model_id", Text, nullable=False),
    Column("contact", Double, nullable=False),  # by the database's clock
    Column("synced", Double, nullable=False),  # when it last scored with the newest state
)

# Mail that was held or rejected. Each arrival has one row, and a copy for each recipient.
held_messages = Table(
    "held_messages",
    metadata,
    Column("id", Text, primary_key=True),
    Column("size", BigInteger, nullable=False),
    Column("details", LargeBinary, nullable=False),  # JSON; see learning/held_mail.py
    Column("content", LargeBinary, nullable=False),  # as it will be released
)
_NO_HELD_SAMPLES = DDL("ALTER TABLE held_messages ALTER content SET STATISTICS 0")  # type: ignore[no-untyped-call]
event.listen(held_messages, "after_create", _NO_HELD_SAMPLES.execute_if(dialect="postgresql"))

held_copies = Table(
    "held_copies",
    metadata,
    Column("id", Text, primary_key=True),
    Column("message", Text, nullable=False),
    Column("checksum", Text, nullable=False),  # by which a sender's retry is recognised
    Column("recipient", Text, nullable=False),  # as in RCPT
    Column("owner", Text, nullable=False),  # the user who may see it
    Column("state", Text, nullable=False),  # held, rejected, unconfirmed or released
    Column("time", Double, nullable=False),
    Column("queue_id", Text, nullable=False),
    Column("in_digest", Boolean, nullable=False, default=False),
    Index("held_copies_by_message", "message"),
    Index("held_copies_by_checksum", "checksum"),
    Index("held_copies_by_owner", "owner", "time"),
    Index("held_copies_by_time", "time"),
)

# Only hashes are kept, so that reading the store signs nobody in.
tokens = Table(
    "tokens",
    metadata,
    Column("hash", Text, primary_key=True),
    Column("purpose", Text, nullable=False),  # pass, link or session
    Column("holder", Text, nullable=False),
    Column("expires", Double, nullable=False),
)

# The allow and block entries that were made in the console, or along with a release.
list_entries = Table(
    "list_entries",
    metadata,
    Column("owner", Text, primary_key=True),  # empty for the whole site
    Column("entry", Text, primary_key=True),
    Column("blocked", Boolean, nullable=False),
    Column("unverified", Boolean, nullable=False),
    Column("made", Double, nullable=False),
    Column("made_by", Text, nullable=False),
)

# Who changed what.
journal = Table(
    "journal",
    metadata,
    Column("id", Text, primary_key=True),
    Column("time", Double, nullable=False),
    Column("actor", Text, nullable=False),
    Column("deed", Text, nullable=False),
    Index("journal_by_time", "time"),
)

# A backup leaves these empty and a restore leaves them alone. Going back in time would lose the
# mail that was held since, and would offer released mail and used links again.
NOT_BACKED_UP = (held_messages, held_copies, tokens)
