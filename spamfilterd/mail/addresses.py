"""Mail addresses: read from header fields and envelopes, in the form in which they are compared.

That form is lower case, with the domain in ASCII. Only `table_key`, which reads what an admin
wrote, raises. Work is linear, and at most MAX_FIELD_BYTES and MAX_TOKENS of one
field are read.
"""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

MAX_ADDRESS_CHARS = 320
MAX_FIELD_BYTES = 64 << 10  # Postfix cuts a field at 60,000 bytes
MAX_TOKENS = 2000  # of one field: names, brackets, commas and the like
MAX_MAILBOXES = 10  # of one field
_MAX_LABEL_CHARS = 63
_MAX_TOKENS = 2000  # past this, addresses are picked out without their names

_DOMAIN = re.compile(r"[a-z0-9_-]+(?:\.[a-z0-9_-]+)*")
_LOCAL_PART = re.compile(r"""[^\s<>()",;:@*]+""")
_WILDCARD = re.compile(r"^(?:\*?@)?(?:\*?\.)?")
_SOURCE_ROUTE = re.compile(r'^@[^:"]*:')
_NOT_IN_ADDRESS = re.compile(r"[\s:;,()<>]")
_QUOTING = re.compile(r'\\(.)|"')
_PLAIN_ADDRESS = re.compile(r'[^\s<>()\[\]",;:@%!\\]+(?:@[^\s<>()",;@%!\\]+)?')

# An encoded-word is one token, because clients take the brackets and quotes in it for text.
_ENCODED_WORD = re.compile(r"=\?[^?\s]*+\?[bBqQ]\?[^?\s]*+\?=")
_TOKEN = re.compile(rf'{_ENCODED_WORD.pattern}|\\.?|[^\\"()<>,;=]+|.', re.DOTALL)
_SEPARATORS = (",", ";")
_USUAL_ADDRESS = r"[A-Za-z0-9._+-]{1,64}+@[A-Za-z0-9.-]{0,200}[A-Za-z0-9]"
_USUAL_MAILBOX = re.compile(
    rf'(?:"(?P<quoted>[^"\\=]{{0,200}}+)"\s?|(?P<name>[^"\\()<>,;=]{{0,200}}+))'
    rf"<(?P<address>{_USUAL_ADDRESS})>|(?P<bare>{_USUAL_ADDRESS})"
)


class Mailbox(NamedTuple):
    name: str = ""  # as written, so it may hold encoded-words
    address: str = ""
    is_well_formed: bool = False  # whether every client would read the same address

    @property
    def domain(self) -> str:
        return domain_of(self.address)


class _Piece(NamedTuple):
    text: str
    is_quoted: bool = False
    is_comment: bool = False


_OPENING, _CLOSING = _Piece("<"), _Piece(">")


def parse_mailboxes(field: bytes) -> list[Mailbox]:
    """The mailboxes in a field such as From or To, read as forgivingly as mail clients do."""
    text = field[:MAX_FIELD_BYTES].decode(errors="replace")
    if usual := _USUAL_MAILBOX.fullmatch(text):  # most fields, and read several times as fast
        name, address = usual["quoted"] or usual["name"] or "", usual["address"] or usual["bare"]
        return [Mailbox(" ".join(name.split()), address.lower(), True)]
    tokens = _TOKEN.findall(text)
    is_whole = len(field) <= MAX_FIELD_BYTES and len(tokens) <= MAX_TOKENS
    if len(tokens) > MAX_TOKENS:
        tokens = _without_padding(tokens)
    if len(tokens) > _MAX_TOKENS:  # a vast list of recipients, or a field made to be slow
        words = [word for word in _NOT_IN_ADDRESS.split(text) if "@" in word]
        return [Mailbox("", normalise(word)) for word in words[:MAX_MAILBOXES]]
    pieces = _quotes_and_comments(tokens)
    mailboxes = _mailboxes(pieces, is_whole) if pieces else []
    if any(mailbox.address for mailbox in mailboxes):
        return mailboxes
    # A stray quote or bracket, as in `5" nails <a@example.org>`, must not swallow the address.
    return _mailboxes(
        [_Piece(token, token.startswith("=?")) for token in tokens if token != '"'], is_whole=False
    )


def first_mailbox(field: bytes) -> Mailbox:
    """The mailbox that a client shows. It has no address if the field has none."""
    mailboxes = parse_mailboxes(field)
    if len(mailboxes) == 1:
        return mailboxes[0]
    shown = next((mailbox for mailbox in mailboxes if mailbox.address), Mailbox())
    # An unquoted comma, as in `Lee, Ann <ann@example.org>`, parts a name from its address.
    names = [mailbox.name for mailbox in mailboxes if mailbox is shown or not mailbox.address]
    return Mailbox(", ".join(filter(None, names)), shown.address)


def _without_padding(tokens: list[str]) -> list[str]:
    """The tokens at the two ends, and those around the first and the last that have an @."""
    marks = [place for place, token in enumerate(tokens) if "@" in token]
    marks = [0, *marks[: 2 * MAX_MAILBOXES], *marks[-2 * MAX_MAILBOXES :], len(tokens)]
    reach = MAX_TOKENS // (8 * MAX_MAILBOXES + 4)
    kept = {place for mark in marks for place in range(mark - reach, mark + reach)}
    return [tokens[place] for place in sorted(kept) if 0 <= place < len(tokens)]


def _quotes_and_comments(tokens: list[str]) -> list[_Piece]:
    """The tokens, marked by what encloses them. None at all if something is left open."""
    pieces, depth, is_quoted = [], 0, False
    for token in tokens:
        if token == '"' and not depth:
            is_quoted = not is_quoted
        elif token == "(" and not is_quoted:
            depth += 1
        elif token == ")" and depth:
            depth -= 1
        else:
            is_text = is_quoted or token.startswith("\\") or _ENCODED_WORD.fullmatch(token)
            pieces.append(_Piece(token.removeprefix("\\"), bool(is_text), depth > 0))
    return [] if depth or is_quoted else pieces


def _mailboxes(pieces: list[_Piece], is_whole: bool) -> list[Mailbox]:
    groups: list[list[_Piece]] = [[]]
    in_brackets = False
    for piece in pieces:
        syntax = "" if piece.is_quoted or piece.is_comment else piece.text
        in_brackets = syntax == "<" or (in_brackets and syntax != ">")
        if syntax in _SEPARATORS and not in_brackets:
            groups.append([])
        else:
            groups[-1].append(piece)
    found = (mailbox for group in groups for mailbox in _group_mailboxes(group, is_whole))
    mailboxes, addresses = [], 0
    while addresses < MAX_MAILBOXES and (mailbox := next(found, None)):
        mailboxes.append(mailbox)
        addresses += bool(mailbox.address)
    return mailboxes


def _group_mailboxes(pieces: list[_Piece], is_whole: bool) -> Iterator[Mailbox]:
    """What stands between two commas: one mailbox, unless it has several pairs of brackets."""
    outside: list[_Piece] = []
    bracketed: list[list[_Piece]] = []
    current = outside
    for piece in pieces:
        if piece == _OPENING:
            bracketed.append(current := [])
        elif piece == _CLOSING:
            current = outside
        else:
            current.append(piece)

    if with_address := list(filter(_holds_address, bracketed)):
        is_plain = is_whole and len(bracketed) == 1 and _without_comments(pieces).endswith(">")
        name = _text(outside)
        yield from (_mailbox(name, inner, is_plain) for inner in with_address)
    elif _holds_address(outside):
        comment = _text(piece for piece in outside if piece.is_comment)
        yield _mailbox(comment, outside, is_whole and not bracketed)
    elif name := _text(pieces):
        yield Mailbox(name)


def _holds_address(pieces: list[_Piece]) -> bool:
    return any("@" in text and not quoted and not comment for text, quoted, comment in pieces)


def _mailbox(name: str, pieces: list[_Piece], is_plain: bool) -> Mailbox:
    spelled = _without_comments(pieces)
    if is_plain_address(spelled):
        return Mailbox(name, normalise(spelled), is_plain)
    # Obsolete syntax allows white space around the @ and the dots, and a group's name or a route.
    for mark in "@.":
        spelled = spelled.replace(f" {mark}", mark).replace(f"{mark} ", mark)
    before, _, after = spelled.rpartition("@")
    local = before.rpartition(" ")[2].rpartition(":")[2]
    domain = _NOT_IN_ADDRESS.split(after, 1)[0]
    return Mailbox(name, normalise(f"{local}@{domain}"))


def _text(pieces: Iterable[_Piece]) -> str:
    return " ".join("".join([piece.text for piece in pieces]).split())


def _without_comments(pieces: list[_Piece]) -> str:
    return _text(piece for piece in pieces if not piece.is_comment)


def normalise(address: str) -> str:
    """An envelope or header address, without its brackets, source route and quoting."""
    address = _SOURCE_ROUTE.sub("", address.strip("<> ").lower())
    local, at, domain = address.rpartition("@")
    return _QUOTING.sub(r"\1", local) + at + ascii_domain(domain)


def is_plain_address(address: str) -> bool:
    """Whether an address has nothing by which an MTA might route it elsewhere."""
    return len(address) <= MAX_ADDRESS_CHARS and _PLAIN_ADDRESS.fullmatch(address) is not None


def domain_of(address: str) -> str:
    _, at, domain = address.rpartition("@")
    return domain if at else ""


def ascii_domain(domain: str) -> str:
    domain = domain.lower().removesuffix(".")
    if domain.isascii():
        return domain
    # Not the idna codec: it folds ß into ss, which is another owner's name.
    return ".".join(
        label
        if label.isascii() or len(label) > _MAX_LABEL_CHARS
        else "xn--" + label.encode("punycode").decode()
        for label in domain[-MAX_ADDRESS_CHARS:].split(".")
    )


def table_key(entry: str) -> str:
    """The key for an address, or for a domain with its subdomains. Raises ValueError."""
    local, at, domain = _WILDCARD.sub("", entry.strip().strip("<>").lower()).rpartition("@")
    domain = ascii_domain(domain)
    if not _DOMAIN.fullmatch(domain) or (at and not _LOCAL_PART.fullmatch(local)):
        raise ValueError(f"{entry!r} is neither an address nor a domain (there are no patterns)")
    return local + at + domain


def lookup_keys(address: str) -> list[str]:
    """The keys that cover a normalised address, narrowest first."""
    local, at, domain = address.rpartition("@")
    keys = [address] if at else []
    if "+" in local:
        keys.append(f"{local.partition('+')[0]}@{domain}")
    domain = domain[-MAX_ADDRESS_CHARS:]
    while domain:
        keys.append(domain)
        domain = domain.partition(".")[2]
    return keys
