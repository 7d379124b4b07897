"""The model file: data only, written atomically and checked on load. Raises ModelError.

It is a safetensors file with one tensor, `table`. Its metadata holds `header`, a JSON document,
and `sha256`, the checksum of the header followed by the table.
"""

import hashlib
from pathlib import Path
from typing import Literal

import msgspec
import numpy as np

from spamfilterd.base.errors import SpamfilterError
from spamfilterd.base.files import write_atomically
from spamfilterd.base.shipped import shipped_file
from spamfilterd.features.hashed import FEATURE_VERSION as FEATURE_VERSION
from spamfilterd.features.hashed import HashedFeatures
from spamfilterd.features.vocabulary import VocabularyFeatures
from spamfilterd.mail.headers import Buffer
from spamfilterd.model.linear import MASS, Features, Model, ModelInfo, Scaling

FORMAT_VERSION = 2
READABLE_FORMATS = (1, 2)  # the first has no signs or passages
MAX_MODEL_BYTES = 1 << 30
_DTYPES = {"I16": "<i2", "F64": "<f8"}


class ModelError(SpamfilterError):
    """A model that cannot be used: missing, damaged, or made for another version."""


class _Versions(msgspec.Struct):
    format_version: int
    feature_version: int


class _Header(_Versions):
    id: str
    info: ModelInfo
    features: Literal["hashed", "classic-nb", "classic-svm"]
    vocabulary: list[str]
    scaling: Scaling
    sign_points: dict[str, float] = {}


class _Tensor(msgspec.Struct):
    dtype: Literal["I16", "F64"]


class _Metadata(msgspec.Struct):
    header: str
    sha256: str


class _Index(msgspec.Struct):
    table: _Tensor
    metadata: _Metadata = msgspec.field(name="__metadata__")


def starter_path() -> Path:
    return shipped_file("starter.model")


def dump_model(model: Model) -> bytes:
    import safetensors.numpy

    features = model.features
    vocabulary = features.vocabulary if isinstance(features, VocabularyFeatures) else []
    header = msgspec.json.encode(
        {
            "format_version": FORMAT_VERSION,
            "feature_version": FEATURE_VERSION,
            "id": model.id,
            "info": model.info,
            "features": features.name,
            "vocabulary": vocabulary,
            "scaling": model.scaling,
            "sign_points": model.sign_points,
        }
    )
    metadata = {"header": header.decode(), "sha256": _checksum(header, model.table.data)}
    return safetensors.numpy.save({"table": model.table}, metadata)


def _checksum(header: bytes, table: memoryview) -> str:
    digest = hashlib.sha256(header)
    digest.update(table)
    return digest.hexdigest()


def save_model(model: Model, path: Path) -> None:
    try:
        write_atomically(path, dump_model(model))
    except OSError as error:
        raise ModelError(f"cannot write the model {path}: {error.strerror}") from error


def load_model(path: Path) -> Model:
    try:
        if path.stat().st_size > MAX_MODEL_BYTES:
            raise ModelError("too large to be a model")
        return parse_model(path.read_bytes())
    except OSError as error:
        raise ModelError(f"cannot read the model {path}: {error.strerror}") from error
    except ModelError as error:
        raise ModelError(f"{path}: {error}") from error


def parse_model(data: Buffer) -> Model:
    """The table is not copied, as safetensors would, so processes that map one file share it."""
    table_from = 8 + int.from_bytes(data[:8], "little")
    try:
        index = msgspec.json.decode(data[8:table_from], type=_Index)
    except ValueError as error:
        raise ModelError("not a spamfilterd model, or a damaged one") from error
    encoded = index.metadata.header.encode()
    if _checksum(encoded, memoryview(data)[table_from:]) != index.metadata.sha256:
        raise ModelError("the model is damaged: its checksum does not match")
    try:
        _check_versions(msgspec.json.decode(encoded, type=_Versions))
        header = msgspec.json.decode(encoded, type=_Header)
        table = np.frombuffer(data, _DTYPES[index.table.dtype], offset=table_from).reshape(-1, 2)
    except ValueError as error:
        raise ModelError(f"the model is damaged: {error}") from error
    features: Features = (
        HashedFeatures(header.info.body_only)
        if header.features == "hashed"
        else VocabularyFeatures(header.features, header.vocabulary)
    )
    model = Model(header.info, features, table, header.scaling, header.sign_points)
    _check_numbers(model)
    model.id = header.id
    return model


def _check_versions(found: _Versions) -> None:
    if found.format_version not in READABLE_FORMATS or found.feature_version != FEATURE_VERSION:
        raise ModelError(
            f"the model has format {found.format_version} and features {found.feature_version}, "
            f"but this version reads formats up to {FORMAT_VERSION} and features {FEATURE_VERSION}"
        )


def _check_numbers(model: Model) -> None:
    features, scaling, table = model.features, model.scaling, model.table
    if (
        model.slots != features.group_starts[-1]
        or len(scaling.base_masses) not in (0, len(features.kinds))
        or min([scaling.weight_unit, scaling.mass_unit, *scaling.base_masses]) <= 0
        or (scaling.passage_share and not (scaling.base_masses and features.name == "hashed"))
        or table[:, MASS].min() < 0
        or not np.isfinite([table.min(), table.max()]).all()
    ):
        raise ModelError("the model is damaged: its weights do not fit its features")
