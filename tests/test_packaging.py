# SPDX-License-Identifier: GPL-2.0-only
"""What installing puts where, and the help that comes with rdsctl."""

import re
import shutil
import subprocess

import pytest

from rig import ROOT, build, build_programs, host

RDSCTL = ROOT / "scripts/rdsctl"
TOOLS = {"sbin/rdsctl", "share/man/man8/rdsctl.8", "include/linux/rds_ib.h",
         "share/bash-completion/completions/rdsctl",
         "share/rds-ib/rds_ib.lua", "share/rds-ib/rds_ib.py",
         "include/linux/rds_ib_socket.h", "sbin/rds-ib-upgrade",
         "share/man/man8/rds-ib-upgrade.8", "share/rds-ib/rds-ib.rules.yml",
         "lib/udev/rules.d/89-rds-ib.rules",
         "lib/systemd/system/rds-ib-keys.service",
         "lib/systemd/system/rds-ib-table.service"}
PACKAGED = {*TOOLS, "share/doc/rds-ib-tools/Documentation/netlink/rds_ib.yaml"}


def make(*arguments):
    return build.make("-C", ROOT, *arguments)


def files(root):
    return {str(path.relative_to(root)) for path in root.rglob("*")
            if path.is_file()}


def module_sources():
    return {"Kbuild", "dkms.conf", "scripts/version.sh",
            *(str(path.relative_to(ROOT))
              for folder in ("include", "net_rds_ib")
              for path in (ROOT / folder).rglob("*.[ch]"))}


def run_rdsctl(*arguments):
    return subprocess.run([build_programs() / "tools/rdsctl", *arguments],
                          capture_output=True, text=True, timeout=10)


def version():
    return run_rdsctl("--version").stdout.split()[1]


def test_later_commit_has_a_later_version(tmp_path):
    (tmp_path / "scripts").mkdir()
    for name in ("dkms.conf", "scripts/version.sh"):
        shutil.copy(ROOT / name, tmp_path / name)
    versions = [host.output(tmp_path / "scripts/version.sh")]
    host.output("git", "init", "-q", tmp_path)
    for date in ("2027-01-09T23:00:00Z", "2027-01-09T16:00:00-08:00"):
        host.output("env", f"GIT_COMMITTER_DATE={date}", "git", "-C", tmp_path,
                    "-c", "user.name=test", "-c", "user.email=test@invalid",
                    "commit", "-q", "--allow-empty", "-m", date)
        versions.append(host.output(tmp_path / "scripts/version.sh"))
    for old, new in zip(["0.1.0", *versions], versions):
        host.output("dpkg", "--compare-versions", old, "lt", new)
        assert host.output(
            "rpm", "-E", f"%{{lua:print(rpm.vercmp('{old}', '{new}'))}}"
            ) == "-1"


def test_staged_install_is_undone(tmp_path):
    stage = tmp_path / "a folder"
    make("install-dkms", f"DESTDIR={stage}")
    assert files(stage) == {
        "etc/modprobe.d/rds-ib.conf",
        *(f"usr/local/{name}" for name in TOOLS),
        *(f"usr/src/rds-ib-{version()}/{name}" for name in module_sources())}
    make("uninstall", f"DESTDIR={stage}")
    assert not files(stage)


def test_packages(tmp_path):
    make("deb")
    for name in ("dkms", "tools"):
        package, = (build.BUILD / "deb").glob(f"rds-ib-{name}_*.deb")
        assert host.output("dpkg-deb", "-f", package, "Version") == version()
        host.output("dpkg-deb", "-x", package, tmp_path / name)
    assert files(tmp_path / f"dkms/usr/src/rds-ib-{version()}"
                 ) == module_sources()
    assert host.output("sh", tmp_path / f"dkms/usr/src/rds-ib-{version()}"
                       / "scripts/version.sh") == version()
    assert "lib/modprobe.d/rds-ib.conf" in files(tmp_path / "dkms")
    tools = files(tmp_path / "tools/usr")
    assert PACKAGED <= {name.replace(".8.gz", ".8") for name in tools}


def test_rpms():
    def query(name, *options):
        package, = (build.BUILD / "rpm").glob(f"rds-ib-{name}-*.rpm")
        return host.output("rpm", "-qp", *options, package)

    def contents(name):
        listing = query(name, "--qf", "[%{FILEMODES:perms} %{FILENAMES}\n]")
        return {line.split()[1].removeprefix("/usr/").removesuffix(".gz")
                for line in listing.splitlines() if line.startswith("-")}

    make("rpm")
    assert query("dkms", "--qf", "%{VERSION} %{ARCH}") == f"{version()} noarch"
    assert contents("dkms") == {
        "lib/modprobe.d/rds-ib.conf",
        *(f"src/rds-ib-{version()}/{name}" for name in module_sources())}
    assert "dkms" in query("dkms", "--requires").split()
    for verb in ("install", "remove --all"):
        assert f"dkms {verb} rds-ib/{version()}" in query("dkms", "--scripts")
    assert PACKAGED <= contents("tools")
    assert "libmnl.so" in query("tools", "--requires")


def complete(*words):
    script = ('source "$0"; COMP_WORDS=(rdsctl "$@"); COMP_CWORD=$#; _rdsctl;'
              'printf "%s\\n" "${COMPREPLY[@]}"')
    return set(host.output("bash", "-c", script, RDSCTL / "completion.sh",
                           *words).split())


def test_help_manual_and_completion_agree():
    text = run_rdsctl("--help").stdout
    commands = set(re.findall(r"(?m)^  (\w+)", text.partition("Actions")[0]))
    options = set(re.findall(r"--\w+", text))
    assert commands and commands == complete("")
    assert options and options == complete("--")

    manual = subprocess.run(["man", "--warnings", "-l", RDSCTL / "rdsctl.8"],
                            capture_output=True, text=True, timeout=30)
    assert not manual.stderr
    entries = set(re.findall(r"(?m)^ {7}(?:-\w, )?([-\w]+)", manual.stdout))
    assert commands | options <= entries


def test_completion_follows_the_words():
    assert complete("-j", "s") == {"sessions", "sockets", "stalls"}
    assert complete("-Q", "8", "table", "l") == {"load"}
    assert complete("table", "set", "192.0.2.1", "192.0.2.2", "") == {
        "allow", "standby", "forbid"}
    assert complete("key", "l") == {"list", "load"}
    for words in ("load --optional a.key", "fingerprint", "revoke"):
        assert complete("key", *words.split(), f"{ROOT}/dkms.") == {
            f"{ROOT}/dkms.conf"}


@pytest.mark.parametrize("arguments", [
    ["nonsense"], ["--nonsense"], ["drain"], ["sockets", "extra"],
    ["sessions", "not-an-address"], ["-Q", "256"], ["-c", "0"], ["-W", "1s"],
    ["table", "set", "192.0.2.1"], ["table", "load", "/nonexistent"],
    ["key", "load"], ["key", "nonsense"], ["key", "fingerprint", "/"],
    ["key", "revoke", "/nonexistent"], ["\x1b[2J"]], ids=repr)
def test_wrong_usage(arguments):
    result = run_rdsctl(*arguments)
    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr.replace("\n", "").isprintable() and result.stderr
