# SPDX-License-Identifier: GPL-2.0-only
"""Key files in a guest, and the fingerprints that key-protocol.md defines."""

import hmac
from contextlib import contextmanager

from diag import rdsctl
from installed import PREFIX
from rig import ROOT

FOLDER = "/etc/rds-ib.keys"
KEYS = [bytes(range(first, first + 32)) for first in range(64, 224, 32)]


def text(key):
    return f"rds_ib-key-1:{key.hex()}\n"


def fingerprint(key):
    early = hmac.digest(bytes(32), key, "sha256")
    label = b"rds_ib fingerprint"
    info = bytes([0, 8, len(label)]) + label + b"\0"
    return hmac.digest(early, info + b"\1", "sha256")[:8].hex()


def write(node, path, key):
    node.chore(f"(umask 077; echo {text(key).strip()} >{path})")
    return path


def ring(node):
    """Each fingerprint, the preferred one first, and whether one is required.
    """
    return [(row["fingerprint"], row["required"])
            for row in rdsctl(node, "key")]


def ring_of(*keys, required=True):
    return [(key and fingerprint(key), required) for key in keys]


@contextmanager
def key_folder(node):
    """An empty one, and the packaged modprobe.d for installed() commands."""
    rules = (ROOT / "scripts/modprobe.conf").read_text()
    node.run(f"""
        set -e
        modprobe overlay
        cd "$(mktemp -d -p /run)"
        mkdir upper work
        mount -t overlay overlay /etc \\
            -o lowerdir=/etc,upperdir=upper,workdir=work
        mkdir -p {FOLDER} /etc/modprobe.d
        cat >/etc/modprobe.d/rds-ib.conf
        """, stdin=rules.replace("/sbin/modprobe", f"{PREFIX}/modprobe"))
    try:
        yield
    finally:
        node.run("umount -l /etc")
