"""Messages and attached files, put together from their pieces."""

import base64
import io
import struct
import zipfile
import zlib

PLAIN, HTML = b"Content-Type: text/plain\n\n", b"Content-Type: text/html\n\n"
BASE64 = b"Content-Transfer-Encoding: base64\n\n"
QUOTED = b"Content-Transfer-Encoding: quoted-printable\n\n"


def multipart(*parts, kind=b"mixed", boundary=b"b", end=b"--\n"):
    head = b"Content-Type: multipart/%s; boundary=%s\n\n" % (kind, boundary)
    delimiter = b"--" + boundary
    body = b"".join(delimiter + b"\n" + part + b"\n" for part in parts)
    return head + body + (delimiter + end if end else b"")


def alternatives(*parts):
    return multipart(*parts, kind=b"alternative")


def attached(name, content, media_type=b"application/octet-stream"):
    head = b'Content-Type: %s\nContent-Disposition: attachment; filename="%s"\n'
    return head % (media_type, name) + BASE64 + base64.encodebytes(content)


def zip_of(*names, content=b"secret"):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name in names:
            archive.writestr(name, content)
    return file.getvalue()


def pdf_of(objects=b"", compressed=b""):
    stream = b"9 0 obj<</Type/ObjStm/Filter/FlateDecode>>stream\n%s\nendstream endobj\n"
    return b"%PDF-1.5\n% secret\n" + objects + stream % zlib.compress(compressed) + b"%%EOF\n"


def tnef_of(*attributes):
    """Each attribute is its number and its value."""
    return b"\x78\x9f\x3e\x22\1\0" + b"".join(
        struct.pack("<BHHI", 1, name, 6, len(value)) + value + b"\0\0" for name, value in attributes
    )


def mapi_property(name, kind, value):
    """A list of two properties: a number, and then this one."""
    head = struct.pack("<IHHIHHII", 2, 3, 0x0E07, 1, kind, name, 1, len(value))
    return head + value + bytes(-len(value) % 4)


def signed_in_pieces(entity, size=1000):
    """S/MIME as Outlook writes it, with lengths left open. It has no signature."""
    head = "308006092a864886f70d010702a08030800201013100308006092a864886f70d010701a0802480"
    pieces = (entity[start : start + size] for start in range(0, len(entity), size))
    content = b"".join(b"\x04\x82" + len(piece).to_bytes(2) + piece for piece in pieces)
    return attached(
        b"smime.p7m", bytes.fromhex(head) + content + bytes(12), b"application/pkcs7-mime"
    )
