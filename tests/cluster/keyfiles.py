# SPDX-License-Identifier: GPL-2.0-only
"""Key files in a guest."""

from contextlib import contextmanager

from diag import rdsctl
from installed import PREFIX
from keyed import Key
from rig import ROOT

FOLDER = "/etc/rds-ib.keys"
KEYS = [bytes(range(first, first + 32)) for first in range(64, 224, 32)]


def text(key):
    return Key(key).text


def fingerprint(key):
    return Key(key).fingerprint.hex()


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
