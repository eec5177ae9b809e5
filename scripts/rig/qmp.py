# SPDX-License-Identifier: GPL-2.0-only
"""QEMU's machine protocol."""

import json
import socket
import threading
from typing import Any

from .errors import GuestError


class Qmp:
    def __init__(self, sock: socket.socket) -> None:
        sock.settimeout(60)
        self._sock = sock
        self._replies = sock.makefile("rb")
        self._lock = threading.Lock()

    def call(self, command: str, **arguments: object) -> Any:
        request = json.dumps({"execute": command, "arguments": arguments})
        try:
            with self._lock:
                self._sock.sendall(request.encode())
                for line in self._replies:
                    reply = json.loads(line)
                    if "return" in reply:
                        return reply["return"]
                    if "error" in reply:
                        raise GuestError(f"QMP {command}: {reply['error']}")
        except OSError as error:
            raise GuestError(f"QMP {command}: {error}") from None
        raise GuestError(f"QMP {command}: QEMU has exited")

    def close(self) -> None:
        self._replies.close()
        self._sock.close()
