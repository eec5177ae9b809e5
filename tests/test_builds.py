# SPDX-License-Identifier: GPL-2.0-only
"""The module compiles for kernels that no guest runs."""

import re
from pathlib import Path

import pytest

from rig import build, host

pytestmark = pytest.mark.soak

ELF_MACHINE, AARCH64 = 18, 183


def compile_for(kernel, *settings):
    build.kernel_dir(kernel)
    return Path(host.output(
        "env", "RDSIB_STRICT=1", build.SCRIPTS / "module.sh", kernel, "-s",
        *settings, timeout=1500))


def exports_that_need_ipv6():
    folder = build.kernel_dir("source") / "net/ipv6"
    rules = (folder / "Makefile").read_text().replace("\\\n", " ")
    always = " ".join(re.findall(r"(?m)^obj-(?:y|\$\(CONFIG_INET\)).*", rules))
    return {name for file in folder.glob("*.c")
            if f"{file.stem}.o" not in always.split()
            for name in re.findall(r"EXPORT_SYMBOL\w*\((\w+)",
                                   file.read_text())}


def imports(module):
    return set(host.output("nm", "--undefined-only", module).split())


def test_each_series_that_debian_has():
    for series in host.output(build.SCRIPTS / "kernel.sh", "series").split():
        assert compile_for(series).exists()


def test_arm64():
    assert compile_for("arm64").read_bytes()[ELF_MACHINE] == AARCH64


def test_without_ipv6():
    missing = exports_that_need_ipv6()
    assert imports(build.build_module("6.12")) & missing
    assert not imports(compile_for("no-ipv6")) & missing


def test_without_rdsv3():
    def names(module):
        return host.output("nm", module)

    assert "rdsib_v3_check_request" in names(build.build_module("6.12"))
    without = names(compile_for("no-ipv6", "CONFIG_RDS_IB_V3=n"))
    # These two are empty.
    assert set(re.findall(r"rdsib_v3_(\w+)", without)) == {"init", "exit"}
