"""What the daemon asks of Linux, the C library and systemd. Most requests are best effort."""

import contextlib
import ctypes
import os
import resource
import signal
import socket
import time

MAX_OPEN_FILES = 65536
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
_PR_SET_PDEATHSIG, _PR_SET_NAME = 1, 15
_MFD_CLOEXEC = 1
_libc = ctypes.PyDLL(None, use_errno=True)  # no call here blocks, so none gives up the GIL


def prepare() -> None:
    """Set up the supervisor, before it imports numpy or starts a thread."""
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # each would reserve memory, and none would be used
    if hasattr(_libc, "mallopt"):
        # An arena reserves 64 MiB of address space for a thread, though the GIL runs one at a time.
        _libc.mallopt(_M_ARENA_MAX, 1)
        # Reuse the memory of ordinary messages, and give back that of large ones.
        _libc.mallopt(_M_MMAP_THRESHOLD, 1 << 20)
        _libc.mallopt(_M_TRIM_THRESHOLD, 4 << 20)
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, MAX_OPEN_FILES)), hard))


def release_memory() -> None:
    """Give the C heap's free pages back to the system."""
    if hasattr(_libc, "malloc_trim"):
        _libc.malloc_trim(0)


def memory_file() -> int:
    """A descriptor of a new file that needs no disk. Raises OSError.

    Pythons that were built for old systems, such as conda's, lack `os.memfd_create`.
    """
    descriptor: int = _libc.memfd_create(b"spamfilterd", _MFD_CLOEXEC)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return descriptor


def keep_to_one_core(number: int) -> None:
    """A worker uses less CPU if it stays with one core's caches, and if it does not interrupt the
    MTA for each packet that arrives.

    Successive numbers get successive cores, of those that we may use.
    """
    cores = sorted(os.sched_getaffinity(0))
    with contextlib.suppress(OSError):
        os.sched_setaffinity(0, {cores[number % len(cores)]})
        if os.sched_getscheduler(0) == os.SCHED_OTHER:  # else the admin chose it
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))


def use_any_core() -> None:
    """Free the calling thread from the worker's core, so that it does not compete with the loop."""
    with contextlib.suppress(OSError):
        os.sched_setaffinity(0, os.sched_getaffinity(os.getppid()))


def end_with(parent: int) -> None:
    """Receive SIGTERM when `parent` dies, however it does."""
    _libc.prctl(_PR_SET_PDEATHSIG, signal.SIGTERM)
    if os.getppid() != parent:
        os.kill(os.getpid(), signal.SIGTERM)


def set_name(name: str) -> None:
    """What ps and top show: at most 15 characters."""
    _libc.prctl(_PR_SET_NAME, name.encode())


def memory_bytes(pid: int, field: str = "Pss") -> int:
    """By default the proportional set size, so that pages which processes share add up to once."""
    with contextlib.suppress(OSError), open(f"/proc/{pid}/smaps_rollup") as lines:
        return sum(int(line.split()[1]) << 10 for line in lines if line.startswith(f"{field}:"))
    return 0


def cpu_seconds(pid: int) -> float:
    """User and system time, with that of the children that it has reaped."""
    with contextlib.suppress(OSError), open(f"/proc/{pid}/stat") as status:
        childrens_ticks = sum(map(int, status.read().rpartition(")")[2].split()[13:15]))
        own_clock = ~pid << 3 | 2  # as clock_getcpuclockid(3) makes it; far finer than ticks
        return time.clock_gettime(own_clock) + childrens_ticks / os.sysconf("SC_CLK_TCK")
    return 0.0


def is_under_systemd() -> bool:
    return bool(os.environ.get("NOTIFY_SOCKET"))


def notify_systemd(message: str) -> None:
    """See sd_notify(3). Does nothing outside a Type=notify unit."""
    if not is_under_systemd():
        return
    name = os.environ["NOTIFY_SOCKET"]
    with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as line:
        line.settimeout(1.0)
        line.sendto(message.encode(), "\0" + name[1:] if name[0] == "@" else name)


def watchdog_seconds() -> float | None:
    """How long systemd waits for WATCHDOG=1, if it does."""
    period = os.environ.get("WATCHDOG_USEC", "")
    ours = os.environ.get("WATCHDOG_PID") in (None, str(os.getpid()))
    return int(period) / 1e6 if ours and period.isdecimal() and int(period) else None
