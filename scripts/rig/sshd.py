# SPDX-License-Identifier: GPL-2.0-only
"""Logins by ssh to guests, so that they can stand in for real hosts.

No packet leaves a guest. The server listens on its loopback address, and the
client's ProxyCommand reaches that through a Unix socket and the agent.
Dropbear is the server because installing it starts no service on the host.
"""

import socket
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from . import host
from .errors import RigError
from .node import Node
from .process import Process

# Root's home is the host's, and read-only, so the server is shown another.
# A login would lose the PATH that leads to the guest's modprobe.
SERVER = r"""
set -e
home=$(mktemp -d)
mkdir $home/.ssh
cat >$home/.ssh/authorized_keys
echo "root:*:0:0::$home:/bin/sh" >$home/passwd
dropbearkey -t ed25519 -f $home/key
exec unshare --mount sh -c '
    mount --bind $0/passwd /etc/passwd &&
    exec dropbear -F -E -s -j -k -r $0/key -P $0/pid -p 127.0.0.1:22 -c "$1"
' $home "PATH=$PATH; eval \"\$SSH_ORIGINAL_COMMAND\"" 2>&1
"""

CLIENT = """\
User root
IdentityFile {directory}/key
IdentitiesOnly yes
IdentityAgent none
UserKnownHostsFile {directory}/known_hosts
StrictHostKeyChecking yes
ProxyCommand socat - UNIX-CONNECT:{directory}/%h
"""


def _send_output(tunnel: Process, client: socket.socket) -> None:
    with suppress(OSError, RigError):
        while data := tunnel.read(timeout=None):
            client.sendall(data)
        client.shutdown(socket.SHUT_RDWR)


def _relay(node: Node, client: socket.socket) -> None:
    """An error here reaches the user of ssh as a lost connection."""
    with client, suppress(OSError, RigError):
        tunnel = node.start(["/run/busybox", "nc", "127.0.0.1", 22])
        threading.Thread(target=_send_output, args=[tunnel, client],
                         daemon=True).start()
        try:
            while data := client.recv(1 << 16):
                tunnel.write(data)
        finally:
            tunnel.close_stdin()


def _accept(node: Node, listener: socket.socket) -> None:
    with suppress(OSError):     # The listener was shut down.
        while True:
            threading.Thread(target=_relay, args=[node, listener.accept()[0]],
                             daemon=True).start()


@contextmanager
def _serve(node: Node, directory: Path) -> Iterator[str]:
    """Yields the server's public key."""
    server = node.start(SERVER)
    server.write((directory / "key.pub").read_text())
    server.close_stdin()
    key = server.expect(r"^ssh-ed25519 \S+")[0]
    server.expect("Not backgrounding")
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(directory / node.name))
        listener.listen()
        threading.Thread(target=_accept, args=[node, listener],
                         daemon=True).start()
        try:
            yield key
        finally:
            listener.shutdown(socket.SHUT_RDWR)
    server.kill()


@contextmanager
def ssh_access(nodes: Sequence[Node], directory: Path) -> Iterator[Path]:
    """Yields a file for ssh's -F, in which each node goes by its name.

    The keys are made for the occasion, and kept in directory.
    """
    host.output("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "rig",
                "-f", directory / "key")
    config = directory / "config"
    config.write_text(CLIENT.format(directory=directory))
    with ExitStack() as stack:
        (directory / "known_hosts").write_text("".join(
            f"{node.name} {stack.enter_context(_serve(node, directory))}\n"
            for node in nodes))
        yield config
