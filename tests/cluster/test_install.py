# SPDX-License-Identifier: GPL-2.0-only
"""Installing in guests, as the manual says: from packages, and from a clone.
"""

import json
import os
import shlex
import shutil

import pytest

from diag import counter
from rig import ROOT, build, guest_path, host
from traffic import Transfer

pytestmark = pytest.mark.not_with_keys

KERNEL = "6.1"
BUILD_TIMEOUT = 3600
SYSTEM = "/run/system"


class System:
    """A writable view of the host's files, with the guest's kernel installed.
    """

    def __init__(self, node):
        self.node = node
        kernel = shlex.quote(str(build.kernel_dir(KERNEL)))
        # Only the modules that matter, or each depmod takes minutes.
        node.run(f"""
            set -e
            modprobe overlay
            mkdir {SYSTEM} /run/changes
            mount -t tmpfs -o size=90% tmpfs /run/changes
            cd /run/changes
            mkdir upper work
            mount -t overlay overlay {SYSTEM} \
                -o lowerdir=/run/host,upperdir=upper,workdir=work
            cd {SYSTEM}
            for dir in proc sys dev; do mount --rbind /$dir $dir; done
            for dir in lib/modules boot; do
                mkdir -p $dir
                mount -t tmpfs tmpfs $dir
            done
            tree=lib/modules/$(uname -r)
            mkdir -p $tree/kernel
            modprobe --show-depends -a rds_rdma rds_tcp | sort -u |
                while read -r _ file; do cp "$file" $tree/kernel; done
            cp /run/host{kernel}/$tree/modules.[bo]* $tree
            ln -s {kernel}/build $tree
            depmod -b .
            rm -f var/lib/man-db/auto-update
            """, timeout=600)

    def run(self, script, **how):
        return self.node.run(["chroot", SYSTEM, "env", "-C", "/root",
                              "sh", "-ec", script], **how)

    def traces(self):
        """Files with our name that were added, and are still there."""
        return self.node.run(
            f"find /run/changes/upper/etc /run/changes/upper/usr "
            f"/run/changes/upper/var/lib/dkms {SYSTEM}/lib/modules ! -type d "
            r"\( -path '*rds[-_]ib*' -o -name 'rdsctl*' \) 2>/dev/null",
            check=False).stdout.split()


def precompile(package, folder):
    """The environment in which DKMS finds its objects in a compiler cache.

    Compiling them in an emulated guest would take half an hour.
    """
    host.output("dpkg-deb", "-x", package, folder)
    tree, = (folder / "usr/src").iterdir()
    place = "/var/lib/dkms/{}/{}/build".format(*tree.name.rsplit("-", 1))
    settings = ["DEBIAN_KERNEL_USE_CCACHE=1", f"CCACHE_DIR={folder}/ccache",
                "CCACHE_SLOPPINESS=locale,include_file_ctime,"
                "include_file_mtime,file_stat_matches,file_stat_matches_ctime"]
    host.output("bwrap", "--dev-bind", "/", "/", "--tmpfs", "/var/lib",
                "--bind", tree, place, "env", "-u", "MAKEFLAGS", *settings,
                "make", "-s", f"-j{os.cpu_count()}", f"M={place}",
                "-C", build.kernel_dir(KERNEL) / "build")
    return shlex.join(["env", *settings])


@pytest.mark.soak
@pytest.mark.cluster(kernel=KERNEL, module="none", memory_mb=2048)
def test_install_use_and_remove(cluster, tmp_path):
    build.make("-C", ROOT, "deb")
    cached = precompile(*(build.BUILD / "deb").glob("*-dkms_*.deb"),
                        tmp_path / "dkms")
    clone = tmp_path / "rds_ib"
    host.output("git", "clone", "-q", "--depth=1", ROOT.as_uri(), clone)
    build.make("-C", clone, f"KDIR={build.kernel_dir(KERNEL)}/build")
    a, b = cluster.nodes
    systems = dict(zip(cluster.nodes, cluster.each(System)))
    packages = shlex.join(map(str, (build.BUILD / "deb").glob("*.deb")))
    in_clone = shlex.join(["make", "-C", str(clone)])
    install = {a: f"{cached} dpkg -i {packages}", b: f"{in_clone} install"}
    remove = {a: "dpkg --purge rds-ib-dkms rds-ib-tools",
              b: f"{in_clone} uninstall"}
    cluster.each(lambda node: systems[node].run(install[node],
                                                timeout=BUILD_TIMEOUT))

    for node, system in systems.items():
        assert system.traces()
        # As udev and systemd load modules.
        system.run("/sbin/modprobe -b -a rds rds_rdma")
        assert "rds " not in system.run("cat /proc/modules").stdout

        system.run("/sbin/modprobe rds")
        assert system.run("/sbin/modprobe rds_ib", check=False).status
        assert "modprobe -r" in node.run("dmesg | tail -3").stdout
        system.run("/sbin/modprobe -r rds_rdma rds_tcp rds")
        system.run("/sbin/modprobe rds_ib")

    Transfer(a, b).finish()
    assert counter(b, "recv_datagrams") > 0
    for system in systems.values():
        listing = system.run("PATH=$PATH:/usr/local/sbin rdsctl -j").stdout
        assert [entry["state"] for entry in json.loads(listing)] == ["up"]

    cluster.each(lambda node: systems[node].run(
        f"/sbin/modprobe -r rds_ib; {remove[node]}", timeout=900))
    for system in systems.values():
        assert system.traces() == []
        assert system.run("/sbin/modinfo rds_ib", check=False).status


@pytest.mark.soak
@pytest.mark.cluster(kernel=KERNEL, nodes=1, module="none", memory_mb=2048)
def test_packages_upgrade_over_the_last_release(cluster, tmp_path):
    released = tmp_path / "released"
    released.mkdir()
    build.unpack_release(released)
    system = System(cluster.nodes[0])
    versions = []
    for index, tree in enumerate((released, ROOT)):
        build.make("-C", tree, "deb")
        folder = tmp_path / f"packages{index}"
        shutil.copytree(tree / "build/deb", folder)
        cached = precompile(*folder.glob("*-dkms_*.deb"), folder / "dkms")
        system.run(f"{cached} dpkg -i {folder}/*.deb", timeout=BUILD_TIMEOUT)
        system.run("/sbin/modprobe rds_ib")
        versions.append(system.run("/usr/sbin/dkms status").stdout)
    assert [len(one.splitlines()) for one in versions] == [1, 1]
    assert versions[0] != versions[1]
    doctor = "PATH=$PATH:/usr/sbin rdsctl doctor"
    assert "rds-ib-upgrade" in system.run(doctor, check=False).stdout
    system.run("/usr/sbin/rds-ib-upgrade", timeout=300)
    system.run(doctor)
    system.run("/sbin/modprobe -r rds_ib")


@pytest.mark.not_newest
@pytest.mark.cluster(kernel="6.12", links=2, module="none")
def test_log_says_what_to_do_about_the_in_tree_module(cluster):
    node = cluster.nodes[0]
    node.load("in-tree")
    ours = guest_path(build.build_module("6.12"))
    assert "busy" in node.run(["insmod", ours], check=False).stderr
    node.run(node.run("dmesg | grep 'rds_ib: another'").stdout.split("'")[-2])
    node.load()
