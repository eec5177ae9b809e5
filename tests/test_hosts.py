# SPDX-License-Identifier: GPL-2.0-only
"""What the scripts do to the host, and what they say about it."""

import os
import subprocess

import pytest

from rig import ROOT

SCRIPTS = sorted(path for folder in ("scripts", ".ci")
                 for path in (ROOT / folder).iterdir()
                 if path.is_file() and os.access(path, os.X_OK))


def run_on(system, tmp_path, *command, hidden=()):
    """As on a host of that ID, with no package installed in dpkg's eyes.

    Returns the result, and the calls of apt-get, which does nothing there.
    """
    (tmp_path / "os-release").write_text(f"ID={system}\n")
    calls = tmp_path / "calls"
    calls.touch()
    for name, body in (("apt-get", f'echo "$*" >>{calls}'),
                       ("dpkg-query", ""), ("sudo", '"$@"')):
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o755)
    result = subprocess.run(
        ["bwrap", "--dev-bind", "/", "/", "--ro-bind", tmp_path / "os-release",
         os.path.realpath("/etc/os-release"),
         *(word for folder in hidden for word in ("--tmpfs", folder)),
         "env", "-u", "MAKEFLAGS", f"PATH={tmp_path}:{os.environ['PATH']}",
         f"RDSIB_CACHE={tmp_path}/cache", *command],
        cwd=ROOT, capture_output=True, text=True, timeout=60)
    return result, calls.read_text()


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda path: path.name)
def test_help_installs_nothing(script, tmp_path):
    result, calls = run_on("debian", tmp_path, script, "--help")
    assert (result.returncode, result.stderr, calls) == (0, "", "")
    assert script.name in result.stdout
    assert not (tmp_path / "cache").exists()


def test_debian_gets_what_is_missing(tmp_path):
    result, calls = run_on("debian", tmp_path, "scripts/packages.sh", "demo")
    assert result.returncode == 0
    assert calls.endswith("install -y --no-install-recommends qperf\n")


@pytest.mark.parametrize("target", ["demo", "test"])
def test_another_linux_is_told_all_that_is_missing(target, tmp_path):
    result, calls = run_on("fedora", tmp_path, "make", target,
                           hidden=["/usr/include/libmnl", "/etc/libibverbs.d"])
    assert result.returncode and not calls
    assert [line.split()[-1] for line in result.stderr.splitlines()
            if line.startswith("  ")] == ["ibverbs-providers", "libmnl-dev"]


def test_another_linux_that_has_everything(tmp_path):
    result, calls = run_on("fedora", tmp_path, "scripts/packages.sh", "rig")
    assert (result.returncode, result.stderr, calls) == (0, "", "")
