"""What the MTA knows of a message besides its bytes."""

from msgspec import Struct


class Envelope(Struct):
    """Stored mail has an empty one."""

    client: str | None = None  # None outside SMTP; "" if the MTA knows no address
    port: int = 0
    user: str = ""  # who authenticated
    sender: str = ""
    recipients: list[str] = []
    helo: str = ""
    client_name: str = ""  # as the MTA resolved it
