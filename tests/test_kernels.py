# SPDX-License-Identifier: GPL-2.0-only
"""What the build finds out about a kernel, and about a vendor's RDMA stack."""

import re
import shutil
import subprocess

import pytest

from rig import ROOT, build, host

KERNEL = "6.12"
# Each probe, with the mainline version that its comment gives.
PROBES = {name: (int(major), int(minor)) for major, minor, name in re.findall(
    r"/\* (\d+)\.(\d+) \*/\n#ifdef PROBE_(\w+)",
    (ROOT / "net_rds_ib/probes.c").read_text())}


def found(module):
    return set(re.findall(r"HAVE_(\w+)",
                          (module.parent / "probed.h").read_text()))


def test_each_probe_has_a_version_and_a_use():
    assert set(PROBES) == set(re.findall(
        r"HAVE_(\w+)", (ROOT / "net_rds_ib/compat.h").read_text()))


@pytest.mark.parametrize("kernel, version", [
    ("6.1", (6, 1)), ("6.12", (6, 12)), ("newest", max(PROBES.values()))])
def test_probes_agree_with_history(kernel, version):
    """A stable series gets backports. A wrong yes would fail the build."""
    assert found(build.build_module(kernel)) >= {
        name for name, since in PROBES.items() if since <= version}


def test_a_probe_can_say_no():
    assert "SOCKADDR_UNSIZED" not in found(build.build_module("6.1"))


@pytest.fixture
def tree(tmp_path):
    tree = tmp_path / "tree"
    for folder in ("include", "net_rds_ib"):
        shutil.copytree(ROOT / folder, tree / folder)
    for file in ("Kbuild", "dkms.conf"):
        shutil.copy(ROOT / file, tree)
    return tree


def kmake(tree, setting):
    return subprocess.run(build.modules_command(KERNEL, tree, setting),
                          capture_output=True, text=True, timeout=600)


def test_broken_header_is_not_taken_for_an_old_kernel(tree):
    result = kmake(tree, "KCFLAGS=-include nonesuch.h")
    assert result.returncode and "nonesuch.h" in result.stderr
    assert not (tree / "probed.h").exists()


def test_folder_that_is_no_rdma_stack(tree, tmp_path):
    result = kmake(tree, f"OFED={tmp_path}")
    assert result.returncode and "has no Module.symvers" in result.stderr


def copy_rdma_stack(headers, folder):
    """The kernel's own, with a mark in a header and another checksum."""
    common, = headers.parent.glob("*-common")
    for part in ("include/rdma", "include/uapi/rdma"):
        shutil.copytree(common / part, folder / part)
    with open(folder / "include/rdma/rdma_cm.h", "a") as header:
        header.write('asm(".ident \\"vendor header\\"");\n')
    symbols = (headers / "Module.symvers").read_text().splitlines(True)
    (folder / "Module.symvers").write_text("".join(
        re.sub(r"^\w+(?=\trdma_listen\t)", "0x0fed0fed", line)
        for line in symbols if "/infiniband/" in line))


@pytest.mark.soak
def test_dkms_finds_a_vendor_stack(tree, tmp_path):
    headers = (build.kernel_dir(KERNEL) / "build").resolve()
    release = headers.name.removeprefix("linux-headers-")
    version = re.search(r'VERSION="(.*)"', (tree / "dkms.conf").read_text())[1]
    sources, state = tmp_path / "src", tmp_path / "dkms"
    copy_rdma_stack(headers, sources / "ofa_kernel/x86_64" / release)
    tree.rename(sources / f"rds-ib-{version}")
    state.mkdir()
    host.output("bwrap", "--unshare-user", "--uid", "0", "--dev-bind", "/",
                "/", "--bind", sources, "/usr/src", "--bind", state,
                "/var/lib/dkms", "env", "-u", "MAKEFLAGS", "dkms", "build",
                f"rds-ib/{version}", "-k", release, "--kernelsourcedir",
                headers)
    module, = state.glob(f"rds-ib/{version}/{release}/*/module/rds_ib.ko*")
    assert "0x0fed0fed\trdma_listen" in host.output(
        "modprobe", "--dump-modversions", module)
    assert b"vendor header" in subprocess.check_output(["xzcat", "-f", module])
