"""Coverage-guided fuzzing of the reading code, the features and the scorer. Needs atheris.

python -m benchmarks.fuzz WORK_FOLDER [SEED_FOLDER...] -max_total_time=600

A finding is written to the current folder. Fix it, and keep it in tests/mail/test_findings.py.
"""

import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["spamfilterd"]):
    from spamfilterd.model.file import load_model, starter_path
    from tests.support.reading import FRAGMENTS, check_reading


def main() -> None:
    model = load_model(starter_path())
    with tempfile.TemporaryDirectory() as folder:
        dictionary = Path(folder, "mail.dict")
        escaped = ("".join(f"\\x{byte:02x}" for byte in fragment) for fragment in FRAGMENTS)
        dictionary.write_text("".join(f'"{fragment}"\n' for fragment in escaped))
        options = [f"-dict={dictionary}", "-max_len=8000", "-timeout=5"]
        atheris.Setup([*sys.argv, *options], lambda raw: check_reading(raw, model))
        atheris.Fuzz()


if __name__ == "__main__":
    main()
