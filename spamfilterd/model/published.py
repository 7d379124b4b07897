"""The files from which this host scores, in `live/` under the state directory.

`current` names the base model's file and holds the corrections. It is replaced in one step, after
the base is on disk, so a crash at any point leaves a usable pair. The files are a cache of the
store and need no database. Damage or another format raises ModelError; the disk raises OSError.
"""

import mmap
import zlib
from pathlib import Path

import msgspec

from spamfilterd.base.files import write_atomically
from spamfilterd.model.correction import Correction
from spamfilterd.model.file import ModelError, parse_model, starter_path
from spamfilterd.model.linear import Model

FORMAT = 1


class Published(msgspec.Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    base_id: str
    starter: bool  # the base is the starter model, which has no file here
    tag_only: bool
    correction: Correction | None = None


class LiveFiles:
    def __init__(self, state_dir: Path) -> None:
        self.folder = state_dir / "live"
        self.current = self.folder / "current"

    def base_path(self, published: Published) -> Path:
        return starter_path() if published.starter else self.folder / f"{published.base_id}.model"

    def read(self) -> Published:
        data = self.current.read_bytes()
        try:
            if _checksum(data[4:]) == data[:4]:
                published = msgspec.msgpack.decode(data[4:], type=Published)
                if published.format == FORMAT:
                    return published
        except msgspec.DecodeError:
            pass
        raise ModelError(f"{self.current} is damaged, or from another version")

    def write_base(self, published: Published, data: bytes) -> None:
        write_atomically(self.base_path(published), data, 0o440)

    def write(self, published: Published) -> None:
        """Make `published` current, and delete earlier bases and what a crash left behind."""
        data = msgspec.msgpack.encode(published)
        write_atomically(self.current, _checksum(data) + data, 0o640)
        for path in self.folder.iterdir():
            if path not in (self.current, self.base_path(published)):
                path.unlink(missing_ok=True)


def map_model(path: Path) -> Model:
    """Load a model so that all processes share one copy of its weights."""
    with path.open("rb") as stream:
        try:
            mapped = mmap.mmap(stream.fileno(), 0, prot=mmap.PROT_READ)
        except ValueError:
            raise ModelError(f"{path} is empty") from None
    model = parse_model(mapped)
    mapped.madvise(mmap.MADV_DONTNEED)  # the checksum read every page; the learner may need none
    return model


def stamp(path: Path) -> tuple[int, int, int] | None:
    """A value that changes whenever the file does."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_ctime_ns


def _checksum(data: bytes) -> bytes:
    return zlib.crc32(data).to_bytes(4)
