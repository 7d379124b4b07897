"""CPU with SPF, two DKIM signatures and DMARC verified, on warm caches and one private DNS."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from benchmarks.load import mail
from benchmarks.rivals.rspamd import Rspamd
from benchmarks.senders.signed import from_domain, records, signed_twice
from benchmarks.speed.milter_rows import CLIENTS, load
from benchmarks.speed.rig import Rig
from benchmarks.speed.table import Ratio, Rows, in_turn
from tests.support.daemon import Daemon
from tests.support.dns import PrivateDns

DOMAINS = [f"shop{number}-example.com" for number in range(20)]  # rspamd ignores unknown TLDs
RIVAL = "rspamd 3.12, stock rules with SPF, DKIM and DMARC"
RIVALS_PASSES = ("R_SPF_ALLOW", "R_DKIM_ALLOW", "DMARC_POLICY_ALLOW")


class RspamdVerifying(Rspamd):
    MODULES = f"{Rspamd.MODULES} spf dkim dmarc"
    PORT = 11336

    def configure(self, milter: Sequence[Path | str]) -> None:
        super().configure(milter)
        options = self.work / "conf/override.d/options.inc"
        options.write_text(options.read_text().replace('filters = "', 'filters = "dkim,'))
        options.with_name("actions.conf").write_text("reject = null;\n")  # it tags, as we do


def signed(messages: list[bytes]) -> list[bytes]:
    domains = (DOMAINS[number % len(DOMAINS)] for number in range(len(messages)))
    return [
        signed_twice(moved, domain)
        for raw, domain in zip(messages, domains, strict=True)
        if (moved := from_domain(raw, domain))
    ]


def verified(rig: Rig) -> Rows:
    kinds = {
        "`spamassassin/test`": signed(rig.plain[: rig.scaled(600)]),
        "commercial HTML": signed(mail.commercial_html(rig.corpora)),
    }
    flags = ["--model", str(rig.model)]
    # The benchmark has a network of its own, in which rspamd asks port 53 on loopback.
    with PrivateDns(records(DOMAINS), port=53) as dns, rig.apart("rspamd-dns") as (work, stack):
        ours = stack.enter_context(Daemon(rig.work / "verifying", dns.config, flags))
        our_socket, their_socket = Path(ours.socket.removeprefix("unix:")), work / "milter.sock"
        shutil.copyfile(rig.rspamd_database, work / "dump.rdb")
        rspamd = RspamdVerifying(work, stack, [their_socket])
        rspamd.score(rig.plain[0])
        rspamd.start()

        def our_cpu(messages: list[bytes]) -> float:
            return load(our_socket, [ours.pid], messages, CLIENTS, marks=True).cpu_ms

        def their_cpu(messages: list[bytes]) -> float:
            return load(their_socket, rspamd.pids, messages, CLIENTS, marks=False).cpu_ms

        for name, batch in kinds.items():
            our_cpu(batch), their_cpu(batch)  # warms the caches
            pairs = in_turn(
                rig.rounds, lambda _, b=batch: our_cpu(b), lambda _, b=batch: their_cpu(b)
            )
            yield Ratio(f"Milter CPU with two signatures, {name}", RIVAL, "ms", list(pairs), 0.5)

        sent = (rig.rounds + 1) * sum(map(len, kinds.values()))
        log = (work / "rspamd.log").read_text(errors="replace")
        passes = [log.count(f"{symbol}(") for symbol in RIVALS_PASSES]
        passes.append(ours.metric("sender_checks_total", method="spf", result="pass"))
        passes.append(ours.metric("sender_checks_total", method="dkim", result="pass"))
        passes.append(ours.metric("sender_checks_total", method="dmarc", result="pass"))
        if min(passes) < 0.98 * sent:
            raise RuntimeError(f"of {sent} messages, too few were verified: {passes}")
