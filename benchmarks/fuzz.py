"""Coverage-guided fuzzing of the reading code, the features and the scorer. Needs atheris.

python -m benchmarks.fuzz WORK_FOLDER [SEED_FOLDER...] -max_total_time=600

It looks for crashes, and for slow inputs: a stretch of some inputs is repeated until the message
has 20 MB, and reading and scoring that must take under a second of CPU time.

A finding is written to the current folder. Fix it, and keep it in tests/mail/test_findings.py.
"""

import multiprocessing
import random
import sys
import tempfile
import time
import zlib
from functools import cache
from pathlib import Path

SIZES = (20_000, 600_000, 20_000_000)
MAX_SECONDS = 1.0
ONE_IN = 8  # inputs is enlarged


@cache
def starter():
    from spamfilterd.model.file import load_model, starter_path

    return load_model(starter_path())


def enlarged(raw: bytes, size: int) -> bytes:
    """The same input always has the same stretch repeated, so that a finding can be run again."""
    chance = random.Random(raw)
    start = chance.randrange(len(raw))
    stretch = raw[start : start + chance.choice((1, 2, 4, 8, 16, 40, 100, 400, len(raw)))]
    return raw[:start] + stretch * (size // len(stretch)) + raw[start:]


def seconds_when_enlarged(raw: bytes) -> float:
    """It grows only while its pace would be too slow at the full size."""
    from spamfilterd.mail.message import read_message

    model = starter()
    for size in SIZES:
        message, began = enlarged(raw, size), time.process_time()
        model.score(read_message(message))
        seconds = time.process_time() - began
        if seconds > MAX_SECONDS or seconds * SIZES[-1] / size < MAX_SECONDS:
            break
    return seconds


def main() -> None:
    import atheris

    # Timing is done in a process of its own, since the fuzzer's probes slow the code down.
    timer = multiprocessing.get_context("spawn").Pool(1)
    with atheris.instrument_imports(include=["spamfilterd"]):
        from tests.support.reading import FRAGMENTS, check_reading

    def check(raw: bytes) -> None:
        check_reading(raw, starter())
        if raw and zlib.crc32(raw) % ONE_IN == 0:
            seconds = timer.apply(seconds_when_enlarged, (raw,))
            assert seconds < MAX_SECONDS, f"enlarged, it took {seconds:.1f} s"

    with timer, tempfile.TemporaryDirectory() as folder:
        dictionary = Path(folder, "mail.dict")
        escaped = ("".join(f"\\x{byte:02x}" for byte in fragment) for fragment in FRAGMENTS)
        dictionary.write_text("".join(f'"{fragment}"\n' for fragment in escaped))
        atheris.Setup([*sys.argv, f"-dict={dictionary}", "-max_len=8000", "-timeout=20"], check)
        atheris.Fuzz()


if __name__ == "__main__":
    main()
