"""What we ask of the MTA when a connection opens. The numbers are those of libmilter's mfdef.h."""

VERSION = 6
OLDEST_VERSION = 2

# Actions.
ADD_HEADERS = 0x1
CHANGE_HEADERS = 0x10
QUARANTINE = 0x20
SET_MACRO_LISTS = 0x100
WANTED_ACTIONS = ADD_HEADERS | CHANGE_HEADERS | QUARANTINE | SET_MACRO_LISTS

# For each command that the MTA expects a reply to, the flag that spares us both that round trip.
NO_REPLY = {
    b"C": 0x1000,  # connect
    b"H": 0x2000,  # HELO
    b"M": 0x4000,  # MAIL
    b"R": 0x8000,  # RCPT
    b"T": 0x10000,  # DATA
    b"U": 0x20000,  # an unknown SMTP command
    b"L": 0x80,  # a header field
    b"N": 0x40000,  # the end of the header
    b"B": 0x80000,  # a chunk of the body
}
NO_END_OF_HEADER = 0x40
NO_UNKNOWN = 0x100
NO_DATA = 0x200
LEADING_SPACE = 0x100000  # values keep the space after the colon, which DKIM may have signed
WANTED_FLAGS = (
    sum(NO_REPLY[command] for command in (b"C", b"H", b"M", b"R", b"L", b"B"))
    | NO_END_OF_HEADER
    | NO_UNKNOWN
    | NO_DATA
    | LEADING_SPACE
)

QUEUE_ID_MACRO = "i"
LOGIN_MACRO = "{auth_authen}"
# Where the MTA took the connection. Sendmail gives the address only in the last.
SERVER_MACROS = ("{daemon_port}", "{daemon_addr}", "{if_addr}")
# By stage: the connection, MAIL, and the end of the message. The admin's own lists may lack these.
MACRO_LISTS = {0: " ".join(SERVER_MACROS), 2: f"{QUEUE_ID_MACRO} {LOGIN_MACRO}", 5: QUEUE_ID_MACRO}
