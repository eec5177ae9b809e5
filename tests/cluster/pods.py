# SPDX-License-Identifier: GPL-2.0-only
"""Network namespaces in a guest, which tests can use as they would a node."""

from contextlib import contextmanager
from fnmatch import fnmatch

from partitions import set_partitions
from rig import Node, wait_until
from rig.build import KEYS
from rig.node import BUSYBOX
from rig.resident import Resident

OWNER = 1234


class Pod:
    """A process holds it. A rootless one belongs to its owner."""

    run, chore, load_key = Node.run, Node.chore, Node.load_key

    def __init__(self, node, name="pod", rootless=False, owner=OWNER):
        self.node, self.index = node, node.index
        self.name = f"{name} of {node.name}"
        self._residents, self._started = {}, []
        unshare = ["unshare", "--net"]
        if rootless:
            unshare = ["setpriv", "--reuid", owner, "--regid", owner,
                       "--clear-groups", *unshare, "--user"]
        self._holder = node.start([*unshare, BUSYBOX, "sh", "-c",
                                   "echo $$; read _"])
        self.pid = int(self._holder.readline())
        self._enter = [BUSYBOX, "nsenter", "-t", self.pid, "-n"]
        if rootless:
            for ids in ("uid_map", "gid_map"):
                node.run(["dd", f"of=/proc/{self.pid}/{ids}"],
                         stdin=f"0 {owner} 1\n1 100000 65536\n")
            self._enter.append("-U")

    def address(self, link=0):
        return f"10.0.{link}.{self.index + 1}"

    def address6(self, link=0):
        return f"fd00:{link}::{self.index + 1}"

    def start(self, command):
        if isinstance(command, str):
            command = ["/bin/sh", "-c", command]
        self._started.append(self.node.start([*self._enter, *command]))
        return self._started[-1]

    def resident(self, *argv):
        return self._residents.setdefault(
            argv, Resident(lambda: self.start(argv)))

    def join(self):
        """In a run with keys, do what Node.load() does for the node."""
        if KEYS:
            self.load_key()

    def exists(self):
        """Tells the truth only after make_interface()."""
        return f"of{self.pid}" in witnesses(self.node)

    def delete(self):
        for process in (*self._started, self._holder):
            if process.status is None:
                process.kill()


def listed(node, kind):
    """ls fails if a name goes while it reads."""
    return node.chore(f"(cd /sys/class/{kind} && echo *)").split()


def witnesses(node):
    """Each is one end of a pair, which goes with the pod at the other."""
    return [name for name in listed(node, "net") if name.startswith("of")]


def provider(node):
    return node.device().rstrip("0123456789")


def make_interface(node, tenant, link, name, pid):
    """Commands that give the namespace of pid an interface for a tenant."""
    if provider(node) == "ib":
        kind = f"{node.interface(link)} {name} type ipoib pkey {tenant:#x}"
    elif provider(node) == "siw":
        kind = f"{node.interface(link)} {name} type vlan id {tenant}"
    else:
        kind = f"over{link}.{tenant} {name} type macvlan"
    return (f"ip link add link {kind}; ip link set {name} netns {pid}; "
            f"[ -e /sys/class/net/of{pid} ] || "
            f"ip link add of{pid} type veth peer name witness netns {pid}")


def set_up_interface(node, name, address, device):
    """Commands for inside that namespace."""
    script = f"ip address add {address}/24 dev {name}; ip link set {name} up"
    if provider(node) != "ib":
        script += (f"; rdma link add {device} type {provider(node)} "
                   f"netdev {name}")
    if provider(node) == "siw":
        # A TCP socket that cannot finish closing holds its namespace.
        script += ("; cd /proc/sys/net/ipv4; echo 1 >tcp_orphan_retries"
                   "; echo 1 >tcp_fin_timeout")
    return script


def plug(pod, tenant, link=0, make=True):
    """Without make, the pod has been given the interface already."""
    name, node = f"t{tenant}l{link}", pod.node
    pod.join()
    if make:
        node.run(["sh", "-ec",
                  make_interface(node, tenant, link, name, pod.pid)])
    pod.run(["sh", "-ec", set_up_interface(node, name, pod.address(link),
                                           f"{name}p{pod.pid}")])
    wait_until(lambda: "LOWER_UP" in pod.chore(f"ip link show {name}"),
               f"the interface of {pod.name}")


def tenant_pair(cluster, tenant, links=1):
    """A pod on each node. Every tenant has the same addresses."""
    def create(node):
        pod = Pod(node, f"tenant{tenant}")
        for link in range(links):
            plug(pod, tenant, link)
        return pod

    return cluster.each(create)


def leftovers(node):
    """Devices that a namespace has made, and that go when it does."""
    return [name for name in listed(node, "infiniband")
            if not name.startswith(provider(node))]


def delete_returned(node, pattern):
    """An IPoIB child outlives its namespace, and moves to the initial one."""
    for name in listed(node, "net"):
        if fnmatch(name, pattern):
            node.run(["ip", "link", "delete", name])


@contextmanager
def tenant_networks(cluster):
    """Two on each link, numbered 1 and 2: partitions, VLANs or VXLANs.

    Soft-RoCE takes neither a VLAN's interface nor one above it.
    """
    kind = provider(cluster.nodes[0])
    overlays = [(link.index, tenant) for link in cluster.links
                for tenant in (1, 2) if kind == "rxe"]
    if kind == "ib":
        for link in cluster.links:
            set_partitions(cluster, 1, 2, link=link.index)
    for node, peer in zip(cluster.nodes, reversed(cluster.nodes)):
        for link, tenant in overlays:
            node.run(f"ip link add up name over{link}.{tenant} type vxlan "
                     f"id {tenant}{link} remote {peer.address(link)} "
                     "dstport 4789")
    yield
    cluster.each(Node.abandon)
    cluster.unload()
    for node in cluster.nodes:
        wait_until(lambda: not leftovers(node) and not witnesses(node),
                   "the namespaces to end")
        delete_returned(node, "t[12]l[01]")
        for link, tenant in overlays:
            node.run(f"ip link delete over{link}.{tenant}")
    if kind == "ib":
        for link in cluster.links:
            set_partitions(cluster, link=link.index)
