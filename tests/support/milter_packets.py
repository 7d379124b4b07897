"""Milter packets as an MTA writes them, and damaged ones, for the codec's tests and its fuzzer."""

import struct

from spamfilterd.protocols.milter import events
from spamfilterd.protocols.milter.codec import MilterCodec


def packet(command, data=b""):
    return (len(data) + 1).to_bytes(4) + command + data


def offer(version=6, actions=0x1FF, flags=0x1FFFFF):
    return packet(b"O", struct.pack("!III", version, actions, flags))


MESSAGE = [
    packet(b"D", b"M{auth_authen}\0ada\0"),
    packet(b"M", b"<ada@example.org>\0SIZE=100\0"),
    packet(b"R", b"<bob@example.test>\0"),
    packet(b"D", b"Li\0" + b"4F2A\0"),
    packet(b"L", b"Subject\0 One\n\ttwo\0"),
    packet(b"D", b"Li\0" + b"4F2A\0"),
    packet(b"L", b"X-Spam-Flag\0\0"),
    packet(b"L", b"Authentication-Results\0 a.example; none\0"),
    packet(b"B", b"Hello\0\r\n"),
    packet(b"D", b"Ei\0" + b"4F2A\0"),
    packet(b"E"),
]
CONVERSATION = [
    offer(),
    packet(b"C", b"mail.example.org\0" + b"4\x9c\x40" + b"192.0.2.1\0"),
    packet(b"H", b"caf\xe9.example\0"),
    *MESSAGE,
    packet(b"A"),
    packet(b"Q"),
]


def decode(pieces):
    """The events of a connection. Runs of fields are joined, as they follow the pieces' cuts."""
    codec, found = MilterCodec(), []
    for event in (event for piece in pieces for event in codec.receive(piece)):
        if found and isinstance(event, events.HeaderFields) and type(found[-1]) is type(event):
            found[-1].fields += event.fields
        else:
            found.append(event)
    return found


def damaged_conversation(chance):
    """The conversation with some packets lost, repeated, renamed, resized or garbled."""
    packets = list(CONVERSATION)
    for _ in range(chance.randint(1, 4)):
        place = chance.randrange(len(packets))
        command, data = packets[place][4:5], packets[place][5:]
        cut = chance.randint(0, len(data))
        noise = bytes(chance.choices(b"\0\0\r\n :<>%46iLME\xff", k=chance.randint(0, 8)))
        packets[place : place + 1] = chance.choice(
            [
                [],
                [packets[place], *chance.choices(CONVERSATION, k=3)],
                [packet(bytes([chance.choice(b"ABCDEHKLMNOQRTUz")]), data)],
                [packet(command, data[:cut] + noise)],
                [packet(command, data[:cut] + noise + data[cut + 1 :])],
                [chance.getrandbits(chance.choice([4, 8, 32])).to_bytes(4) + command + data],
                [offer(chance.randint(0, 8), chance.getrandbits(9), chance.getrandbits(21))],
            ]
        )
    return b"".join(packets)
