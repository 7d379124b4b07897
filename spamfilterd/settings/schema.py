"""Every setting, with its type and default. docs/settings.md explains each."""

from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, Struct, field

from spamfilterd.settings.learning import LearningSettings
from spamfilterd.settings.rules import RuleSettings

OFF = "off"
MAX_WORKERS = 64
Band = float | Literal["off"]
Seconds = Annotated[float, Meta(ge=1, le=3600)]


class Override(Struct, frozen=True, kw_only=True):
    """What differs for one recipient or domain. None inherits from the next wider scope."""

    exempt: bool | None = None
    tag_score: float | None = None
    quarantine_score: Band | None = None
    reject_score: Band | None = None
    allow: tuple[str, ...] = ()
    block: tuple[str, ...] = ()


class BlocklistSettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    zone: str
    points: Annotated[float, Meta(ge=-100, le=100)]
    about: Literal["client", "links", "both"] = "client"
    answers: tuple[str, ...] = ()  # the addresses that count as a listing; by default, any


class Settings(Struct, frozen=True, kw_only=True):
    """After `load_settings`, paths are absolute and addresses are in their usual spelling."""

    config: Path | None = None  # the file these came from; not itself a key

    socket: str = "inet:127.0.0.1:8894"
    milter_engine: Literal["builtin", "pymilter"] = "builtin"
    socket_mode: str = "0660"
    socket_group: str | None = None
    spamd: str = OFF
    spamd_group: str | None = None
    spamd_tell_clients: tuple[str, ...] = ()
    metrics: str = "127.0.0.1:9894"
    workers: Annotated[int, Meta(ge=1, le=MAX_WORKERS)] | None = None
    pin_workers: bool = True
    on_error: Literal["accept", "tempfail"] = "accept"
    stuck_seconds: Seconds = 20.0
    drain_seconds: Seconds = 30.0

    model: Path | None = None
    state_dir: Path
    store: str | None = None
    store_password_file: Path | None = None
    learning: LearningSettings = field(default_factory=LearningSettings)
    history_days: Annotated[float, Meta(ge=0, le=36500)] = 14
    history_megabytes: Annotated[int, Meta(ge=1)] = 2048

    tag_score: float = 5.0
    quarantine_score: Band = "off"
    reject_score: Band = "off"
    reject_contact: str = ""
    subject_tag: str = ""
    observe_only: bool = False
    recipients: dict[str, Override] = {}

    quarantine_days: Annotated[float, Meta(gt=0, le=3650)] = 30.0
    quarantine_megabytes: Annotated[int, Meta(ge=1)] = 4096
    release_smtp: str = ""
    digest_hour: Annotated[int, Meta(ge=0, le=23)] | Literal["off"] = "off"
    digest_from: str = ""
    console: str = OFF
    console_url: str = ""

    trusted_relays: tuple[str, ...] = ()
    outbound_networks: tuple[str, ...] = ()
    outbound_action: Literal["skip", "log", "hold", "reject"] = "skip"
    outbound_score: float = 15.0

    allow: tuple[str, ...] = ()
    allow_files: tuple[Path, ...] = ()
    block: tuple[str, ...] = ()
    block_files: tuple[Path, ...] = ()
    rules: tuple[RuleSettings, ...] = ()
    local_domains: tuple[str, ...] = ()
    protected_names: tuple[str, ...] = ()
    standing_file: Path | None = None
    trusted_verifiers: tuple[str, ...] = ()
    verifier_name: str = ""

    verify: bool = True
    dns_servers: tuple[str, ...] = ()
    dns_timeout: Annotated[float, Meta(ge=0.1, le=30)] = 3.0
    dns_blocklists: tuple[BlocklistSettings, ...] = ()
