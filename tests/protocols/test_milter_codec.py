import random
import struct

import pytest

from spamfilterd.protocols.milter import events
from spamfilterd.protocols.milter.codec import MAX_PACKET_BYTES, MilterCodec, ProtocolError
from tests.support.milter_packets import (
    CONVERSATION,
    MESSAGE,
    damaged_conversation,
    decode,
    offer,
    packet,
)

MAIL = packet(b"M", b"<>\0")
CONTINUE = events.Send(packet(b"c"))


def whole(data):
    return [data]


def byte_by_byte(data):
    return [bytes([byte]) for byte in data]


@pytest.fixture(params=[whole, byte_by_byte])
def read(request):
    return lambda *packets: decode(request.param(b"".join(packets)))


def encode(answer, **offered):
    codec = MilterCodec()
    codec.receive(offer(**offered))
    return list(codec.encode(answer))


def test_a_conversation(read):
    fields = [
        (b"Subject", b" One\n\ttwo"),
        (b"X-Spam-Flag", b""),
        (b"Authentication-Results", b" a.example; none"),
    ]
    assert read(*CONVERSATION)[1:] == [
        events.Connect("mail.example.org", "192.0.2.1", 40000),
        events.Helo("caf\ufffd.example"),
        events.Mail(b"<ada@example.org>", "ada"),
        events.Recipient(b"<bob@example.test>"),
        events.HeaderFields(fields),
        events.BodyChunk(b"Hello\0\r\n"),
        events.EndOfMessage("4F2A"),
        events.Abort(),
        events.Quit(),
    ]


def test_we_ask_for_no_more_than_was_offered(read):
    lists = b"\0\0\0\0{daemon_port} {daemon_addr} {if_addr}\0"
    lists += b"\0\0\0\2i {auth_authen}\0\0\0\0\5i\0"
    assert read(offer(7)) == [
        events.Send(packet(b"O", struct.pack("!III", 6, 0x131, 0x18F3C0) + lists))
    ]
    assert read(offer(2, 0x3F, 0x7F)) == [events.Send(offer(2, 0x31, 0x40))]


def test_an_old_mta_gets_a_reply_at_each_stage_and_its_fields_get_their_space_back(read):
    stages = [MAIL, packet(b"T"), packet(b"L", b"A\0b\0"), packet(b"N"), packet(b"E", b"end")]
    assert read(offer(2, 0x3F, 0), *stages)[1:] == [
        *(events.Mail(b"<>"), CONTINUE, CONTINUE),
        *(events.HeaderFields([(b"A", b" b")]), CONTINUE, CONTINUE),
        *(events.BodyChunk(b"end"), events.EndOfMessage()),
    ]


@pytest.mark.parametrize("ending", [[packet(b"A")], [packet(b"K")], MESSAGE[-1:]])
def test_a_login_does_not_outlast_its_message(read, ending):
    assert read(offer(), *MESSAGE[:-1], *ending, MAIL)[-1] == events.Mail(b"<>", "")


@pytest.mark.parametrize(
    ("client", "address", "port"),
    [
        (b"6\0\x19IPv6:0:0:0:0:0:0:0:1\0", "::1", 25),
        (b"6\0\x192001:DB8::1\0", "2001:db8::1", 25),
        (b"4\0\0unknown\0", "", 0),
        (b"4\0\x19\xff\0", "", 0),
        (b"L\0\0/run/socket\0", "", 0),
        (b"U", "", 0),
        (b"", "", 0),
    ],
)
def test_client_addresses(read, client, address, port):
    assert read(offer(), packet(b"C", b"a\0" + client))[1] == events.Connect("a", address, port)


@pytest.mark.parametrize(
    ("packets", "complaint"),
    [
        ([b"GET / HTTP/1.0\r\n"], "claims to be"),
        ([offer(), (MAX_PACKET_BYTES + 1).to_bytes(4) + b"B"], "claims to be"),
        ([offer(), bytes(5)], "claims to be 0"),
        ([MAIL], "negotiating"),
        ([packet(b"D", b"L")], "negotiating"),
        ([packet(b"O", b"\0")], "cut short"),
        ([offer(1)], "too old"),
        ([offer(), packet(b"L", b"A\0b\0")], "before MAIL"),
        ([offer(), MAIL, packet(b"E"), packet(b"E")], "before MAIL"),
        ([offer(), MAIL, packet(b"L", b"A\0")], "not a name and a value"),
        ([offer(), packet(b"z")], "unknown command"),
    ],
)
def test_what_is_refused(read, packets, complaint):
    with pytest.raises(ProtocolError, match=complaint):
        read(*packets)


def test_the_largest_packet_is_taken(read):
    body = bytes(MAX_PACKET_BYTES - 1)
    assert read(offer(), MAIL, packet(b"B", body))[-1] == events.BodyChunk(body)


def test_edits_go_out_as_removals_then_subjects_then_fields_from_the_bottom():
    fields = [("X-A", "1"), ("X-B", "")]
    answer = events.Answer("quarantine", None, [("x-spam", 2)], [(1, "Grüße")], fields)
    assert encode(answer) == [
        packet(b"m", b"\0\0\0\2x-spam\0\0"),
        packet(b"m", "\0\0\0\1Subject\0 Grüße\0".encode()),
        packet(b"i", b"\0\0\0\0X-B\0 \0"),
        packet(b"i", b"\0\0\0\0X-A\0 1\0"),
        packet(b"q", b"held as spam by spamfilterd\0"),
        packet(b"a"),
    ]
    assert encode(answer, actions=1, flags=0)[1:] == [
        packet(b"i", b"\0\0\0\0X-A\0" + b"1\0"),
        packet(b"a"),
    ]


def test_a_refusal_doubles_percent_signs():
    answer = events.Answer("reject", ("550", "5.7.1", "100% spam"))
    assert encode(answer) == [packet(b"y", b"550 5.7.1 100%% spam\0")]


def test_damaged_input_gives_the_same_however_it_is_cut():
    def outcome(pieces):
        try:
            return decode(pieces)
        except ProtocolError:
            return None

    chance = random.Random(0)
    inputs = [damaged_conversation(chance) for _ in range(1500)]
    outcomes = [outcome([data]) for data in inputs]
    assert outcomes == [outcome(byte_by_byte(data)) for data in inputs]
    assert 300 < outcomes.count(None) < 1200
