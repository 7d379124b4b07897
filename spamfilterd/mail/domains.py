"""Who owns a host name, by the Public Suffix List. Names are in lower case. Never raises."""

from functools import cache, lru_cache

from publicsuffixlist import PublicSuffixList

MAX_NAME_CHARS = 253


@cache
def _suffixes() -> PublicSuffixList:
    return PublicSuffixList()


def registered_domain(host: str) -> str:
    """The name that one owner holds: example.co.uk for a.example.co.uk, and all of a.web.app.

    A numeric address, or a name that is itself a public suffix, comes back unchanged.
    """
    return _registered_domain(host[-MAX_NAME_CHARS:])


@lru_cache(maxsize=4096)
def _registered_domain(host: str) -> str:
    return host if is_numeric(host) else _suffixes().privatesuffix(host) or host


def is_public_suffix(name: str) -> bool:
    """Whether many owners share it, as they do com and co.uk."""
    return bool(_suffixes().publicsuffix(name, accept_unknown=False) == name)


def has_known_suffix(host: str) -> bool:
    """Whether a name ends in a real top-level domain, or in one that is kept for examples."""
    ending = host.rpartition(".")[2]
    return ending in ("example", "test") or bool(
        _suffixes().publicsuffix(ending, accept_unknown=False)
    )


def is_numeric(host: str) -> bool:
    return host.endswith("]") or host.rpartition(".")[2].isdigit()


def is_within(domain: str, parent: str) -> bool:
    return domain == parent or domain.endswith("." + parent)
