"""Mail addresses as policy compares them: lower case, with domains in their ASCII form.

Only `table_key`, which reads what an admin wrote, raises. Work is linear in the text given.
"""

import re

MAX_ADDRESS_CHARS = 320
_DOMAIN = re.compile(r"[a-z0-9_-]+(?:\.[a-z0-9_-]+)*")
_LOCAL_PART = re.compile(r"""[^\s<>()",;:@*]+""")
_WILDCARD = re.compile(r"^(?:\*?@)?(?:\*?\.)?")
_TOKEN = re.compile(r'\\.|["()]|[^\\"()]+', re.DOTALL)
_MAILBOX = re.compile(r"[^<>,;]*+<([^<>,;\s]*+)>\s*+|\s*+([^<>,;\s]++)\s*+")
_NOT_PLAIN = re.compile(r"[^\w.@+-]")


def normalise(address: str) -> str:
    """An envelope or header address, without its brackets and source route."""
    local, at, domain = address.strip("<> ")[-MAX_ADDRESS_CHARS:].lower().rpartition("@")
    return local.rpartition(":")[2].strip('"') + at + ascii_domain(domain)


def ascii_domain(domain: str) -> str:
    domain = domain.lower().removesuffix(".")
    if domain.isascii() or len(domain) > MAX_ADDRESS_CHARS:
        return domain
    # Not the idna codec: it folds ß into ss, which is another owner's name.
    return ".".join(
        label if label.isascii() else "xn--" + label.encode("punycode").decode()
        for label in domain.split(".")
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
    while domain:
        keys.append(domain)
        domain = domain.partition(".")[2]
    return keys


def is_within(domain: str, parent: str) -> bool:
    return domain == parent or domain.endswith("." + parent)


def plain_syntax(field: bytes) -> str:
    """A structured field without its comments, and with nothing in quotes that reads as syntax."""
    pieces, depth, quoted = [], 0, False
    for token in _TOKEN.findall(field.decode(errors="replace")):
        if token == '"' and not depth:
            quoted = not quoted
        elif quoted:
            pieces.append(_NOT_PLAIN.sub("?", token))
        elif token == "(":
            depth += 1
        elif token == ")" and depth:
            depth -= 1
            pieces.append("" if depth else " ")
        elif not depth:
            pieces.append("?" if token[0] == "\\" else token)
    return "".join(pieces)


def sole_mailbox(field: bytes) -> str:
    """The address in a From field, or "" unless it plainly holds exactly one."""
    match = _MAILBOX.fullmatch(plain_syntax(field))
    address = (match[1] or match[2] or "") if match else ""
    plain = address.count("@") == 1 and ":" not in address and len(address) <= MAX_ADDRESS_CHARS
    return normalise(address) if plain else ""


def all_mailboxes(field: bytes) -> list[str]:
    """Whatever a client might show as an address in a field, however broken the field is."""
    words = re.split(r"[<>,;\s]+", plain_syntax(field))
    return [normalise(word) for word in words if "@" in word]
