# SPDX-License-Identifier: GPL-2.0-only
"""Memory cgroups in a guest."""

import re
from contextlib import contextmanager

ROOT = "/sys/fs/cgroup"


class Cgroup:
    def __init__(self, node, name):
        self.node = node
        self.path = f"{ROOT}/{name}"

    def __str__(self):
        return self.path

    def run(self, script):
        self.node.run(["/run/busybox", "sh", "-c",
                       f"echo $$ >{self.path}/cgroup.procs && {script}"])

    def value(self, file, name=""):
        text = self.node.run(["/run/busybox", "cat",
                              f"{self.path}/{file}"]).stdout
        return int(re.search(rf"(?m)^{name} ?(\d+)$", text)[1])

    def limit(self, size):
        self.node.run(["/run/busybox", "sh", "-c",
                       f"echo {size} >{self.path}/memory.max"])


@contextmanager
def cgroups(node, *names):
    """Leaving the block kills all of the node's commands."""
    groups = [Cgroup(node, name) for name in names]
    paths = " ".join(map(str, groups))
    node.run(["/run/busybox", "sh", "-c",
              f"echo +memory >{ROOT}/cgroup.subtree_control && mkdir {paths}"])
    try:
        yield groups
    finally:
        node.kill_all()
        node.run(["/run/busybox", "rmdir", *paths.split()])
