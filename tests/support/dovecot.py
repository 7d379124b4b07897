"""A private Dovecot 2.3 or 2.4. Every user name logs in with `password` and gets a Maildir."""

import hmac
import imaplib
import json
import os
import pwd
import shutil
import subprocess
import tempfile
from base64 import b64encode, urlsafe_b64encode
from pathlib import Path

from tests.support.daemon import free_port, is_listening, wait_for
from tests.support.require import require

PROGRAM = shutil.which("dovecot", path=f"{os.environ['PATH']}:/usr/sbin")
IS_24 = bool(PROGRAM) and subprocess.check_output([PROGRAM, "--version"]).startswith(b"2.4")
SHIPPED = Path(__file__).parents[2] / "config/dovecot"
SNIPPETS, OTHER_SNIPPETS = (SHIPPED / "2.4", SHIPPED) if IS_24 else (SHIPPED, SHIPPED / "2.4")
OPENING_23 = """
disable_plaintext_auth = no
mail_location = maildir:~/Maildir
passdb {{
  driver = static
  args = password={password}
}}
userdb {{
  driver = static
  args = uid={account.pw_uid} gid={account.pw_gid} home={dir}/home/%u
}}
"""
OPENING_24 = """
dovecot_config_version = 2.4.0
dovecot_storage_version = 2.4.0
auth_allow_cleartext = yes
mail_driver = maildir
mail_path = ~/Maildir
passdb static {{
  password = {password}
}}
userdb static {{
  allow_all_users = yes
  fields {{
    uid = {account.pw_uid}
    gid = {account.pw_gid}
    home = {dir}/home/%{{user}}
  }}
}}
"""
# Dovecot 2.3 takes the password for a token. 2.4 checks tokens itself: here, signed with a secret.
OAUTH_24 = """
oauth2 {{
  introspection_mode = local
  oauth2_local_validation {{
    dict fs {{
      fs posix {{
        prefix = {dir}/keys/
      }}
    }}
  }}
}}
"""
CONFIG = (
    (OPENING_24 if IS_24 else OPENING_23)
    + """
base_dir = {dir}/run
state_dir = {dir}/state
log_path = {dir}/log
listen = 127.0.0.1
protocols = imap
auth_failure_delay = 0
first_valid_uid = 1
mail_fsync = never
{ssl}
service imap-login {{
  chroot =
  inet_listener imap {{
    port = {port}
  }}
  inet_listener imaps {{
    port = {tls_port}
  }}
}}
service anvil {{
  chroot =
  unix_listener anvil-auth-penalty {{
    mode = 0
  }}
}}
namespace inbox {{
  inbox = yes
  mailbox Junk {{
    auto = create
    special_use = \\Junk
  }}
  mailbox Trash {{
    auto = create
    special_use = \\Trash
  }}
}}
"""
)


class Dovecot:
    """`config` is appended to dovecot.conf. Mail processes run as `account`.

    With `oauth`, a mechanism's name, it takes only the access tokens that `token` gives.
    """

    password = "correct-horse"
    account = "nobody"

    def __init__(self, config="", tls=False, launcher=(), oauth=None):
        require(PROGRAM and os.geteuid() == 0, "root and Debian's dovecot-imapd")
        # Not under pytest's folder, which only root may enter.
        self.dir = Path(tempfile.mkdtemp(prefix="dovecot-"))
        self.dir.chmod(0o755)
        self.config, self._launcher = config, launcher
        self.port, self.tls_port = free_port(), free_port() if tls else 0
        if oauth:
            self.config += f"auth_mechanisms = {oauth}\n"
        if oauth and IS_24:
            self.config += OAUTH_24.format(dir=self.dir)
            (self.dir / "keys/default/HS256").mkdir(parents=True)
            (self.dir / "keys/default/HS256/default").write_bytes(b64encode(self.password.encode()))
        self.ca_file = self.dir / "authority.pem"

    def __enter__(self):
        account = pwd.getpwnam(self.account)
        (self.dir / "home").mkdir()
        os.chown(self.dir / "home", account.pw_uid, account.pw_gid)
        ssl = self._make_certificate() if self.tls_port else "ssl = no"
        text = CONFIG.format(**vars(self), ssl=ssl, account=account, password=self.password)
        (self.dir / "dovecot.conf").write_text(text + self.config)
        self._process = subprocess.Popen(
            [*self._launcher, PROGRAM, "-F", "-c", self.dir / "dovecot.conf"]
        )
        try:
            wait_for(lambda: self._process.poll() is not None or is_listening(self.port), "Dovecot")
            assert self._process.poll() is None, self.log
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self._process.terminate()
        self._process.wait(60)
        shutil.rmtree(self.dir, ignore_errors=True)

    @property
    def log(self):
        path = self.dir / "log"
        return path.read_text(errors="replace") if path.exists() else ""

    def snippet(self, name):
        """A shipped file for this version of Dovecot, with `dir` in place of /etc/dovecot."""
        return (SNIPPETS / name).read_text().replace("/etc/dovecot", str(self.dir))

    def token(self, user):
        if not IS_24:
            return self.password

        def encoded(data):
            return urlsafe_b64encode(data).rstrip(b"=")

        parts = ({"alg": "HS256", "typ": "JWT"}, {"sub": user, "email": user, "exp": 2**32})
        signed = b".".join(encoded(json.dumps(part).encode()) for part in parts)
        signature = hmac.digest(self.password.encode(), signed, "sha256")
        return (signed + b"." + encoded(signature)).decode()

    def maildir(self, user):
        return self.dir / "home" / user / "Maildir"

    def login(self, user):
        client = imaplib.IMAP4("127.0.0.1", self.port, timeout=60)
        client.login(user, self.password)
        return client

    def _make_certificate(self):
        """It is signed by an authority with openssl's defaults, which lack a key usage."""
        new = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
        for options in (
            f"-subj /CN=authority -keyout authority.key -out {self.ca_file.name}",
            f"-subj /CN=localhost -keyout key.pem -out server.pem -CA {self.ca_file.name}"
            " -CAkey authority.key -addext basicConstraints=CA:FALSE"
            " -addext subjectAltName=DNS:localhost,IP:127.0.0.1",
        ):
            command = f"{new} {options}".split()
            subprocess.run(command, cwd=self.dir, check=True, capture_output=True)
        certificate, key = self.dir / "server.pem", self.dir / "key.pem"
        if IS_24:
            return f"ssl = yes\nssl_server_cert_file = {certificate}\nssl_server_key_file = {key}"
        return f"ssl = yes\nssl_cert = <{certificate}\nssl_key = <{key}"
