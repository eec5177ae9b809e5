# SPDX-License-Identifier: GPL-2.0-only
"""The rig itself: its checks can fail, and its faults are real."""

import os
import re
import select
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from rig import (ROOT, Cluster, CommandError, GuestError, KernelError,
                 guest_path, host, kunit, leaks)
from rig.build import build_canary, kernel_dir

pytestmark = [pytest.mark.soak, pytest.mark.not_with_keys]

ENVIRONMENT = {**os.environ, "PYTHONPATH": str(ROOT / "scripts")}


def canary(bug):
    return ["insmod", build_canary("debug"), f"bug={bug}"]


class TestDetection:
    """On a guest of their own, which the bugs leave unfit for other tests."""

    @pytest.fixture(scope="class")
    def node(self):
        build_canary("debug")
        with Cluster("debug", nodes=1, links=0, module="none") as cluster:
            yield cluster.nodes[0]

    # A KASAN report turns lockdep off, so it comes last.
    @pytest.mark.parametrize("bug, report", [
        ("lock_order", "possible circular locking dependency"),
        ("warning", r"WARNING: .*canary\.c"),
        ("wide_shift", "UBSAN: shift-out-of-bounds"),
        ("atomic_sleep", "sleeping function called from invalid context"),
        ("use_after_free", "KASAN: slab-use-after-free"),
    ])
    def test_bug_is_reported(self, node, bug, report):
        node.check()
        node.run(canary(bug))
        node.run(["rmmod", "canary"])
        with pytest.raises(KernelError, match=report):
            node.check()

    def test_leak_is_reported(self, node):
        node.run(canary("leak"))
        node.run(["rmmod", "canary"])
        with pytest.raises(KernelError, match="unreferenced object"):
            node.check_leaks()

    def test_hang_is_reported_with_the_console(self, node):
        node.run("echo '<4>last words' >/dev/kmsg")
        node.check()
        insmod = node.start(canary("hang"))
        try:
            with pytest.raises(GuestError, match="time ran out"):
                insmod.wait(timeout=5)
            with pytest.raises(GuestError, match="last words"):
                node.check(timeout=1)
        finally:
            node.power_off()


@pytest.mark.parametrize("name, checked", [
    ("drivers/infiniband/sw/rxe/rxe_resp.o", True),
    ("kernel/workqueue.o", True),
    ("kernel/locking/spinlock_debug.o", True),
    ("kernel/locking/lockdep.o", False),
])
def test_sanitizers_follow_the_list(name, checked):
    symbols = host.output("nm", kernel_dir("debug") / "build" / name)
    assert ("__asan_report" in symbols) == checked


class TestVerdict:
    def test_only_a_clean_pass_counts(self, tmp_path):
        shutil.copy(ROOT / "tests/conftest.py", tmp_path)
        (tmp_path / "test_sample.py").write_text(f"""
import pytest

def test_passes():
    pass

def test_skips():
    pytest.skip()

@pytest.mark.cluster(kernel="6.12", nodes=1, links=0, module="none")
def test_warns(cluster):
    cluster.nodes[0].run(["insmod", "{build_canary("6.12")}", "bug=warning"])
""")
        run = subprocess.run(
            [sys.executable, "-m", "pytest"], cwd=tmp_path, env=ENVIRONMENT,
            stdout=subprocess.PIPE, text=True, timeout=600)
        assert re.search(r"KernelError: node0: .*WARNING:", run.stdout)
        assert run.stdout.splitlines()[-1] == "1 passed, 2 failed"
        assert run.returncode == 1

    def test_kunit_case_passes_only_when_clean(self):
        outcomes = kunit.parse_ktap(
            "[    9.000001]     1..5\n"
            "[    9.000002]     ok 1 fine\n"
            "[    9.000003]     not ok 2 wrong\n"
            "[    9.000004]     ok 3 skipped # SKIP no device\n"
            "[    9.000005]         ok 1 row # SKIP\n"
            "[    9.000006]     ok 4 table\n"
            "[    9.000007] WARNING: CPU: 0 PID: 1 at pool.c:1\n"
            "[    9.000008]     ok 5 noisy\n"
            "[    9.000009] not ok 1 suite\n")
        assert {case: outcome.passed for case, outcome in outcomes.items()} \
            == {"fine": True, "wrong": False, "skipped": False,
                "table": False, "noisy": False}

    def test_only_what_no_listener_saw_is_excused(self):
        def report(*stack):
            return "unreferenced object 0x1 (size 64):\n" + "".join(
                f"    {name}+0x28/0x30\n" for name in (
                    "kmemleak_alloc", "__kmalloc_cache_noprof", *stack))

        copy = report("kmemdup_noprof", "cm_event_handler", "siw_cm_upcall",
                      "siw_proc_mpareq.part.0", "siw_cm_work_handler")
        endpoint = report("siw_cep_alloc", "siw_cm_work_handler")
        work = report("siw_cm_work_handler", "process_one_work")
        ours = report("rdsib_ep_alloc", "siw_cm_work_handler")
        assert leaks.unexplained(endpoint + 4 * work + copy) == []
        assert leaks.unexplained(endpoint + 3 * work + ours) == [ours]
        assert len(leaks.unexplained(endpoint + 4 * work)) == 5
        assert leaks.unexplained(endpoint + work) == [endpoint, work]
        assert leaks.unexplained(2 * endpoint + copy + ours) == [
            endpoint, ours]

    def test_nothing_outlives_a_killed_runner(self, tmp_path):
        script = ("import rig; c = rig.Cluster(nodes=1, module='none'); "
                  "print('up', flush=True); input()")
        with subprocess.Popen(
                [sys.executable, "-c", script],
                env={**ENVIRONMENT, "TMPDIR": str(tmp_path)},
                stdin=subprocess.PIPE, stdout=subprocess.PIPE) as runner:
            try:
                assert runner.stdout.readline() == b"up\n"
                children = [os.pidfd_open(pid) for pid in children_of(runner)]
            finally:
                runner.kill()
        assert len(children) == 2, "QEMU and the switch"
        for child in children:
            assert select.select([child], [], [], 30)[0]
            os.close(child)


def children_of(parent):
    for status in Path("/proc").glob("[0-9]*/status"):
        try:
            if f"\nPPid:\t{parent.pid}\n" in status.read_text():
                yield int(status.parent.name)
        except OSError:
            continue    # Some other process, which has just ended.


def replies(node, address, count=1, wait=1):
    """How many of count pings are answered."""
    ping = node.run(["busybox", "ping", "-q", "-c", count, "-i", "0.01",
                     "-W", wait, address], check=False)
    received = re.search(r"(\d+) packets received", ping.stdout)
    assert received or "unreachable" in ping.stderr, ping
    return int(received[1]) if received else 0


def reaches(node, address):
    return replies(node, address, wait=20) == 1


def echo_requests(node):
    names, values = node.run("grep ^Icmp: /proc/net/snmp").stdout.splitlines()
    return int(dict(zip(names.split(), values.split()))["InEchos"])


def rdma_works(client, server, link=0):
    """Whether rping moves checked data over a reliable connection."""
    options = ["-a", server.address(link), "-C", 3, "-V"]
    listener = server.start(["stdbuf", "-oL", "rping", "-s", "-d", *options])
    try:
        listener.expect("rdma_listen")
        return client.run(["rping", "-c", *options], check=False).status == 0
    except CommandError:
        return False
    finally:
        listener.kill()


def round_trip(node, address, size=56):
    """In seconds. The first ping also waits for ARP."""
    for _ in range(2):
        done = node.run(["/run/busybox", "ping", "-c", 1, "-s", size, address])
    return float(re.search(r"time=([\d.]+) ms", done.stdout)[1]) / 1000


@pytest.mark.parametrize("provider", ["rxe", "ib"])
def test_four_links(provider):
    with Cluster("6.12", links=4, module="none", provider=provider) as cluster:
        a, b = cluster.nodes
        for link in range(4):
            a.wait_for_link(link)
            b.wait_for_link(link)
            assert reaches(a, b.address(link))
            assert reaches(a, b.address6(link))


@pytest.mark.cluster(kernel="6.12", nodes=3, links=2, module="none")
class TestCluster:
    def test_commands(self, cluster, tmp_path):
        node = cluster.nodes[0]
        data = "".join(f"{number}\n" for number in range(100_000))
        result = node.run("cat; echo oops >&2; exit 3", stdin=data,
                          check=False)
        assert (result.status, result.stderr) == (3, "oops\n")
        assert result.stdout == data
        with pytest.raises(CommandError, match="status 1"):
            node.run(["false"])

        sleeper = node.start("echo ready; exec sleep 1000")
        assert sleeper.readline() == "ready"
        with pytest.raises(GuestError, match="time ran out"):
            sleeper.wait(timeout=0.1)
        sleeper.signal(signal.SIGINT)
        assert sleeper.wait(check=False).status == -signal.SIGINT

        (tmp_path / "note").write_text("from the host")
        note = node.run(["cat", guest_path(tmp_path / "note")])
        assert note.stdout == "from the host"

    def test_every_address_answers(self, cluster):
        a, *others = cluster.nodes
        for node in others:
            for link in (0, 1):
                assert reaches(a, node.address(link))
                assert reaches(a, node.address6(link))
                assert reaches(a, f"{node.link_local(link)}%eth{link}")

    def test_pulled_cable(self, cluster):
        a, b, c = cluster.nodes
        cluster.links[0].pull_cable(b)
        b.wait_for_link(0, up=False)
        assert not replies(a, b.address(0))
        assert reaches(a, b.address(1)) and reaches(a, c.address(0))
        cluster.links[0].restore()
        b.wait_for_link(0)
        assert reaches(a, b.address(0))

    def test_silent_loss(self, cluster):
        a, b, _ = cluster.nodes
        cluster.links[0].drop()
        assert not replies(a, b.address(0))
        assert a.run("cat /sys/class/net/eth0/carrier").stdout == "1\n"
        assert reaches(a, b.address(1))
        cluster.links[0].restore()
        assert reaches(a, b.address(0))

    def test_loss_in_one_direction(self, cluster):
        a, b, _ = cluster.nodes
        assert reaches(a, b.address())
        before = echo_requests(b)
        cluster.links[0].drop(source=b, target=a)
        assert not replies(a, b.address())
        assert echo_requests(b) == before + 1

    def test_random_loss(self, cluster):
        a, b, _ = cluster.nodes
        assert reaches(a, b.address())
        cluster.links[0].drop(0.25, source=a, target=b)
        assert 45 < replies(a, b.address(), count=100) < 95

    def test_delay(self, cluster):
        a, b, _ = cluster.nodes
        cluster.links[0].shape(delay=0.25)
        assert 0.5 <= round_trip(a, b.address(0))
        assert round_trip(a, b.address(1)) < 0.5
        cluster.links[0].restore()
        assert round_trip(a, b.address(0)) < 0.5

    def test_rate(self, cluster):
        """Each way takes half a second."""
        a, b, _ = cluster.nodes
        cluster.links[0].shape(rate=100e3)
        assert 1 <= round_trip(a, b.address(0), size=50_000)
        assert round_trip(a, b.address(0)) < 0.5

    @pytest.mark.parametrize("shape", [{"rate": -1}, {"rate": 0.5},
                                       {"rate": 1e10}, {"delay": -1}])
    def test_impossible_shape(self, cluster, shape):
        with pytest.raises(ValueError, match="a link cannot"):
            cluster.links[0].shape(**shape)

    def test_removed_device(self, cluster):
        a, b, _ = cluster.nodes
        b.remove_device(0)
        assert not rdma_works(a, b, 0)
        assert rdma_works(a, b, 1)
        b.add_device(0)
        assert rdma_works(a, b, 0)

    def test_removed_address(self, cluster):
        a, b, _ = cluster.nodes
        b.remove_address(0)
        assert not replies(a, b.address(0))
        b.add_address(0)
        assert reaches(a, b.address(0))

    def test_frozen_node_holds_up_no_other(self, cluster):
        a, b, c = cluster.nodes
        assert reaches(a, b.address())
        b.freeze()
        assert not replies(a, b.address())
        # More than the switch and the sockets can hold for the frozen node.
        a.run(["bash", "-c", "dd if=/dev/zero bs=4000 count=4000 "
               f">/dev/udp/{b.address()}/9"])
        assert reaches(a, c.address())
        b.thaw()
        assert reaches(a, b.address(1))

    def test_panic_and_reboot(self, cluster):
        a, b, _ = cluster.nodes
        with pytest.raises(GuestError, match="(?s)guest died.*Kernel panic"):
            b.run("echo c >/proc/sysrq-trigger")
        with pytest.raises(KernelError, match="Kernel panic"):
            b.check()
        assert not replies(a, b.address())
        b.reboot()
        assert rdma_works(a, b)

    def test_reset_undoes_faults(self, cluster):
        a, b, c = cluster.nodes
        a.remove_device(0)
        b.remove_address(0)
        cluster.links[0].drop()
        cluster.links[1].pull_cable()
        c.freeze()
        assert cluster.reset()
        assert rdma_works(a, b, 0) and rdma_works(a, c, 1)

        a.run("ip link set eth0 mtu 1500")
        assert not cluster.reset()


def test_entropy_comes_before_the_second_cpu():
    """Later, the patch that it brings could meet a CPU with stale code."""
    with Cluster("6.12", nodes=1, links=0, module="none") as cluster:
        log = cluster.nodes[0].run("dmesg").stdout
    assert log.index("crng init done") < log.index("Booting Node 0 Processor")
