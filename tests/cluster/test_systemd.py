# SPDX-License-Identifier: GPL-2.0-only
"""What "make install" puts in place, under systemd and udev in a guest."""

import pytest

from diag import await_state, parameter, rdsctl, sysctl
from installed import MODULES, install
from keyfiles import FOLDER, KEYS, fingerprint, ring, ring_of, text
from rig import ROOT, build, guest_path

pytestmark = [pytest.mark.cluster(kernel="6.12", nodes=1, module="none",
                                  memory_mb=1024),
              pytest.mark.soak, pytest.mark.not_with_keys]

SYSTEM = "/run/booted"

# systemd is the first process of its own namespaces, and starts only udev.
BOOT = f"""
    mount --make-rprivate /
    mkdir -p {SYSTEM} /run/layers
    mount -t tmpfs tmpfs /run/layers
    mkdir /run/layers/upper /run/layers/work
    cd /run/layers
    mount -t overlay overlay {SYSTEM} \\
        -o lowerdir=/run/host,upperdir=upper,workdir=work
    cd {SYSTEM}
    cp -r "$0"/usr/local usr
    cp -r "$0"/etc/modprobe.d etc
    rm -rf .dockerenv etc/systemd/system/*
    mkdir -p lib/modules etc/sysctl.d
    mount -B {MODULES} lib/modules
    mount -t proc proc proc
    mount -t sysfs sysfs sys
    mount -t cgroup2 cgroup2 sys/fs/cgroup
    mount -B /dev dev
    mount -t tmpfs tmpfs run
    echo net.rds_ib.rdsv3=0 >etc/sysctl.d/rds-ib.conf
    echo '192.0.2.0/24 203.0.113.0/24 forbid' >etc/rds-ib.table
    for target in sysinit basic test; do
        printf '%s\\n' [Unit] DefaultDependencies=no \\
            Wants=systemd-udevd.service >etc/systemd/system/$target.target
    done
    rm -r lib/systemd/system/*.wants
    for unit in sysusers hwdb-update; do
        ln -s /dev/null etc/systemd/system/systemd-$unit.service
    done
    mkdir etc/systemd/system-generators
    for file in lib/systemd/system-generators/*; do
        ln -s /dev/null etc/systemd/system-generators/${{file##*/}}
    done
    mount --move . /
    exec chroot . env -i container=test /lib/systemd/systemd \\
        --unit=test.target --log-target=null --show-status=no
"""


def test_files_apply_at_every_load(cluster, tmp_path):
    node, = cluster.nodes
    build.make("-C", ROOT, "install-tools", "install-conf",
               f"DESTDIR={tmp_path}")
    install(node)
    node.run("modprobe overlay")
    node.start(["unshare", "--mount", "--pid", "--cgroup", "--kill-child",
                "sh", "-ec", BOOT, guest_path(tmp_path)])

    def inside(script, **how):
        return node.run(
            ["sh", "-c", 'exec nsenter -t "$(pidof -s systemd)" -m -p -r -w '
             'sh -ec "PATH=/usr/local/sbin:$PATH; $0"', script],
            timeout=120, **how)

    def state():
        return (node.chore("cat /proc/sys/net/rds_ib/rdsv3").strip(),
                [entry["remote"] for entry in rdsctl(node, "table")])

    await_state(node, lambda: not inside(
        "systemctl is-active systemd-udevd", check=False).status, "udev", 120)
    for _ in ("load", "reload"):
        inside("rmmod rds_ib || :; modprobe rds_ib")
        node.module = "ours"
        await_state(node, lambda: state() == ("0", ["203.0.113.0/24"]),
                    "the settings")

    sysctl(node, rdsv3=1)
    rdsctl(node, "table", "flush")
    inside("rds-ib-upgrade; udevadm settle; systemctl is-active rds-ib-table")
    assert state() == ("1", [])
    assert ring(node) == []

    inside(f"umask 077; mkdir {FOLDER}; cd {FOLDER}; " + "".join(
        f"echo {text(key).strip()} >{name}.key; "
        for name, key in zip("Bac", KEYS)) + "rmmod rds_ib; modprobe rds_ib")
    assert parameter(node, "require_key") == "Y"
    await_state(node, lambda: ring(node) == ring_of(*KEYS[2::-1]), "the keys")

    rdsctl(node, "key", "revoke", fingerprint(KEYS[2]))
    inside("rds-ib-upgrade; udevadm settle; systemctl start rds-ib-keys")
    assert ring(node) == ring_of(KEYS[1], KEYS[0])
