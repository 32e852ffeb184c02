"""Follows one guide, in a network namespace that is new: main.py KAMPA FOLDER GUIDE"""

import fcntl
import socket
import struct
import sys
from pathlib import Path

import installation
import published
from terminal import Terminal

SIOCSIFFLAGS, IFF_UP = 0x8914, 1

with socket.socket() as handle:
    fcntl.ioctl(handle, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
kampa, folder, name = sys.argv[1:]
guide = getattr(published, name, None) or getattr(installation, name)
guide(Terminal(kampa, Path(folder)))
