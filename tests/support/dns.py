"""A private DNS server on loopback, so that nothing asks the machine's resolver.

It answers from its own records alone, and says of every other name that it does not exist.
"""

import asyncio
import socket
import threading
from contextlib import closing, suppress

import dns.flags
import dns.message
import dns.name
import dns.rcode
import dns.rdata
import dns.rdataclass
import dns.rdatatype
import dns.rdtypes.ANY.TXT
import dns.rrset

SILENT, SERVFAIL, REFUSED = "silent", "SERVFAIL", "REFUSED"
_SOA = "ns.invalid. admin.invalid. 1 3600 600 86400 {}"


class PrivateDns:
    """A context manager. All of it can be changed while it runs.

    `records` maps a name to {type: text or list of texts}. Text alone means a TXT record, and a
    name that starts with "*." stands for all below it. `faults` maps a name, with its subdomains,
    to SILENT, SERVFAIL or REFUSED; "" stands for every name. `questions` lists what was asked.
    """

    def __init__(self, records=None, *, delay=0.0, ttl=3600, port=0):
        self.records, self.faults, self.questions = dict(records or {}), {}, []
        self.delay, self.ttl, self.port = delay, ttl, port
        self.tcp_questions = 0

    @property
    def address(self):
        return f"127.0.0.1:{self.port}"

    @property
    def config(self):
        """The line for spamfilterd.toml."""
        return f'dns_servers = ["{self.address}"]\n'

    def __enter__(self):
        self._udp, listener = _bind_pair(self.port)
        self.port = listener.getsockname()[1]
        self._loop = asyncio.new_event_loop()
        self._loop.add_reader(self._udp, self._on_datagram)
        self._tcp = self._loop.run_until_complete(
            asyncio.start_server(self._on_connection, sock=listener)
        )
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_error):
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._tcp.close()
        self._loop.close()
        self._udp.close()

    def datagrams(self, request):
        """What to send in reply over UDP."""
        if (response := self.respond(request)) is None:
            return []
        size = request.payload if request.edns >= 0 else 512
        return [response.to_wire(max_size=size, prefer_truncation=True)]

    def respond(self, request):
        question = request.question[0]
        name, kind = _text(question.name), dns.rdatatype.to_text(question.rdtype)
        self.questions.append((name, kind))
        fault = next((self.faults[zone] for zone in _zones(name) if zone in self.faults), None)
        if fault == SILENT:
            return None
        response = dns.message.make_response(request, recursion_available=True)
        if fault:
            response.set_rcode(dns.rcode.from_text(fault))
            return response
        owner, found = question.name, self._find(name)
        while found and "CNAME" in found and len(response.answer) < 8:
            response.answer.append(self._rrset(owner, "CNAME", found["CNAME"]))
            owner = dns.name.from_text(found["CNAME"])
            found = self._find(_text(owner))
        if found and found.get(kind):
            response.answer.append(self._rrset(owner, kind, found[kind]))
        else:
            response.authority.append(self._rrset(dns.name.root, "SOA", _SOA.format(self.ttl)))
            response.set_rcode(dns.rcode.NXDOMAIN if found is None else dns.rcode.NOERROR)
        return response

    def _find(self, name):
        keys = [name, *(f"*.{zone}" for zone in _zones(name)[1:])]
        found = next((self.records[key] for key in keys if key in self.records), None)
        return found if found is None or isinstance(found, dict) else {"TXT": found}

    def _rrset(self, owner, kind, texts):
        texts = [texts] if isinstance(texts, str) else texts
        return dns.rrset.from_rdata_list(owner, self.ttl, [_rdata(kind, text) for text in texts])

    def _on_datagram(self):
        data, peer = self._udp.recvfrom(4096)
        for datagram in self.datagrams(dns.message.from_wire(data)):
            if self.delay:
                self._loop.call_later(self.delay, self._udp.sendto, datagram, peer)
            else:
                self._udp.sendto(datagram, peer)

    async def _on_connection(self, reader, writer):
        with closing(writer), suppress(EOFError):
            data = await reader.readexactly(int.from_bytes(await reader.readexactly(2)))
            self.tcp_questions += 1
            if response := self.respond(dns.message.from_wire(data)):
                writer.write(response.to_wire(max_size=65535, prepend_length=True))


def _bind_pair(port):
    """A UDP socket and a TCP listener on one port."""
    while True:
        listener = socket.create_server(("127.0.0.1", port))
        udp = socket.socket(type=socket.SOCK_DGRAM)
        udp.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 21)
        try:
            udp.bind(listener.getsockname())
            return udp, listener
        except OSError:
            udp.close(), listener.close()
            if port:
                raise


def _text(name):
    return b".".join(name.labels[:-1]).decode("latin-1").lower()


def _zones(name):
    labels = name.split(".")
    return [".".join(labels[start:]) for start in range(len(labels) + 1)]


def _rdata(kind, text):
    if kind != "TXT":
        return dns.rdata.from_text("IN", kind, text, origin=dns.name.root, relativize=False)
    data = text.encode()
    strings = [data[start : start + 255] for start in range(0, len(data), 255)]
    return dns.rdtypes.ANY.TXT.TXT(dns.rdataclass.IN, dns.rdatatype.TXT, strings or [b""])
