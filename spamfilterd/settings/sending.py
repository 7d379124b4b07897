"""Checked settings as plain data, on their way to another process of the same release."""

import os
from pathlib import Path

import msgspec

from spamfilterd.settings.schema import Settings


def encode_settings(settings: Settings) -> bytes:
    return msgspec.msgpack.encode(settings, enc_hook=os.fsencode)


def decode_settings(data: bytes) -> Settings:
    return msgspec.msgpack.decode(data, type=Settings, dec_hook=decode_path)


def decode_path(_kind: type, value: bytes) -> Path:
    return Path(os.fsdecode(value))
