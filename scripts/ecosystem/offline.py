"""Keeps strangers' code off the network."""

import ctypes
import fcntl
import os
import socket
import struct

_CLONE_NEWNET, _CLONE_NEWUSER, _SIOCSIFFLAGS, _IFF_UP = 0x40000000, 0x10000000, 0x8914, 1


def leave_the_network() -> None:
    """Move to a network namespace that has only loopback, or exit. Call it before any thread has started."""
    library = ctypes.CDLL(None, use_errno=True)
    if library.unshare(_CLONE_NEWNET) and library.unshare(_CLONE_NEWNET | _CLONE_NEWUSER):
        raise SystemExit(f"Published code is run only without a network: unshare: {os.strerror(ctypes.get_errno())}")
    with socket.socket() as control:
        fcntl.ioctl(control, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))
    os.environ["HF_HUB_OFFLINE"] = "1"
