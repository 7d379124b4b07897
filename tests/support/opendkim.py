"""A private OpenDKIM. It takes keys from a file, so it asks no DNS."""

import shutil
import subprocess
from contextlib import contextmanager

from tests.support.daemon import free_port, is_listening, wait_for
from tests.support.postfix import PATH
from tests.support.require import require


@contextmanager
def opendkim(config, settings, keys):
    """Writes `settings` to the file `config`, and yields the milter's address for Postfix."""
    program, port = shutil.which("opendkim", path=PATH), free_port()
    require(program, "Debian's opendkim package")
    keys_file = config.with_name("public-keys")
    keys_file.write_text("".join(f"{name} {record}\n" for name, record in keys.items()))
    config.write_text(
        f"Socket inet:{port}@127.0.0.1\nTestPublicKeys {keys_file}\nBackground no\n{settings}\n"
    )
    with subprocess.Popen([program, "-x", config]) as process:
        try:
            wait_for(lambda: process.poll() is not None or is_listening(port), "OpenDKIM")
            assert process.poll() is None
            yield f"inet:127.0.0.1:{port}"
        finally:
            process.kill()  # after SIGTERM, libmilter takes seconds to end
