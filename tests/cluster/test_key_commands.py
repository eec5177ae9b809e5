# SPDX-License-Identifier: GPL-2.0-only
"""rdsctl key, and how the other commands show keys."""

import re
import subprocess

import pytest

from diag import await_state, parameter, rdsctl, tool
from installed import install, installed
from keyfiles import (FOLDER, KEYS, fingerprint, key_folder, ring, ring_of,
                      text, write)
from traffic import connect

pytestmark = [pytest.mark.cluster(kernel="6.12", links=2),
              pytest.mark.not_with_keys]

REFUSED, USAGE, NO_PRIVILEGE = 1, 2, 4
ONE, TWO = KEYS[:2]
LINE = text(ONE)
USER = ["setpriv", "--reuid", 1234, "--regid", 1234, "--clear-groups"]


def on_host(*arguments, **how):
    """Only for commands that end before they look for a module."""
    how.setdefault("stdout", subprocess.PIPE)
    return subprocess.run([tool("rdsctl"), *arguments], text=True, timeout=10,
                          stderr=subprocess.PIPE, **how)


def key(node, *arguments, prefix=(), stdin=""):
    return node.run([*prefix, tool("rdsctl"), "key", *arguments], check=False,
                    stdin=stdin)


def quotes(output, secret=ONE):
    digits = secret.hex()
    return any(digits[at:at + 10] in output.lower()
               for at in range(len(digits) - 9))


@pytest.fixture
def node(cluster):
    rdsctl(cluster.nodes[0], "key", "clear")
    return cluster.nodes[0]


def test_generate(tmp_path):
    first, second = on_host("key", "generate"), on_host("key", "generate")
    assert re.fullmatch(r"rds_ib-key-1:[0-9a-f]{64}\n", first.stdout)
    assert first.stdout != second.stdout and not first.stderr
    for mode, warns in ((0o600, False), (0o640, True), (0o604, True)):
        with open(tmp_path / "key", "w") as file:
            (tmp_path / "key").chmod(mode)
            result = on_host("key", "generate", stdout=file)
        assert (result.returncode, "chmod 600" in result.stderr) == (0, warns)
    with open("/dev/full", "w") as full:
        assert on_host("key", "generate", stdout=full).returncode == REFUSED


BAD_FILES = {
    "empty": (" \n", "is empty"),
    "bare": (ONE.hex(), "does not start with"),
    "later": (LINE.replace("-1:", "-2:"), "unknown to this rdsctl"),
    "comment": ("# ours\n" + LINE, "text before"),
    "trailer": (LINE + "ours\n", "text after"),
    "two": (LINE + text(TWO), "more than one key"),
    "short": (LINE[:-2], "63 hex digits"),
    "long": (LINE.strip() + "0", "65 hex digits"),
    "wrapped": (LINE[:40] + "\n" + LINE[40:], "line break"),
    "typo": (LINE[:20] + "O" + LINE[21:], "character 8 "),
    "utf16": (LINE.encode("utf-16"), "UTF-16"),
    "huge": (LINE + " " * 5000, "too large")}


@pytest.mark.parametrize("content, cause", BAD_FILES.values(), ids=BAD_FILES)
def test_bad_file_is_explained_and_not_quoted(tmp_path, content, cause):
    file = tmp_path / "key"
    file.touch(0o600)
    file.write_bytes(content.encode() if isinstance(content, str) else content)
    result = on_host("key", "fingerprint", file)
    assert (result.returncode, result.stdout) == (USAGE, "")
    assert cause in result.stderr and not quotes(result.stderr)


@pytest.mark.parametrize("mode", [0o640, 0o604, 0o620, 0o601], ids=oct)
def test_shared_file_is_refused(tmp_path, mode):
    file = tmp_path / "key"
    file.write_text(LINE)
    file.chmod(mode)
    with file.open() as stdin:
        for name in (file, "-"):
            result = on_host("key", "fingerprint", name, stdin=stdin)
            assert result.returncode == USAGE and "chmod 600" in result.stderr


@pytest.mark.parametrize("arguments", [
    ["key", "load", LINE.strip()], ["key", "load", LINE[:50]],
    ["key", "revoke", ONE.hex().upper()], [f"--key={ONE.hex()}"],
    [LINE], ["sessions", ONE.hex()]],
    ids=["whole", "cut", "bare", "option", "command", "address"])
def test_key_as_an_argument_is_refused_and_not_repeated(arguments):
    result = on_host(*arguments)
    assert (result.returncode, result.stdout) == (USAGE, "")
    assert "looks like a key" in result.stderr and not quotes(result.stderr)


@pytest.mark.slow
def test_load_list_and_revoke(node):
    files = [write(node, f"/tmp/{at}.key", one) for at, one in enumerate(KEYS)]
    assert key(node, "load", files[0], "/dev/null").status == USAGE
    assert ring(node) == []

    assert key(node, "load", "--optional", *files[:2]).stdout.split() == [
        fingerprint(ONE), fingerprint(TWO)]
    assert rdsctl(node, "key", "list") == [
        {"fingerprint": fingerprint(one), "preferred": one is TWO,
         "required": False} for one in (TWO, ONE)]

    result = key(node, "load", *files[2:])
    assert result.status == REFUSED and "too many keys" in result.stderr
    assert ring(node) == ring_of(TWO, ONE, required=False)
    rdsctl(node, "key", "load", *files[2:4], files[2], files[0])
    assert ring(node) == ring_of(ONE, KEYS[2], KEYS[3], TWO)
    assert key(node, "load", files[4]).status == REFUSED

    assert key(node, "revoke", files[4]).status == REFUSED
    for word in (files[2], fingerprint(KEYS[3]).upper(), fingerprint(ONE)):
        rdsctl(node, "key", "revoke", word)
    result = key(node, "revoke", files[1])
    assert result.status == REFUSED and "--force" in result.stderr
    assert ring(node) == ring_of(TWO)
    rdsctl(node, "key", "revoke", "--force", files[1])
    assert rdsctl(node, "key") == [
        {"fingerprint": None, "preferred": False, "required": True}]
    assert "every peer is refused" in key(node).stderr
    rdsctl(node, "key", "clear")
    assert ring(node) == []


@pytest.mark.slow
def test_files_as_people_have_them(node):
    for content in (LINE.strip(), LINE.upper(), f"\ufeff{LINE.strip()}\r\n",
                    f"\r\n\n \t{LINE.strip()}\u00a0 \n\n"):
        assert key(node, "fingerprint", "-", stdin=content.encode()
                   ).stdout == fingerprint(ONE) + "\n"
    assert ring(node) == []


def test_ordinary_user_can_only_list(node):
    node.load_key(ONE)
    for words in (["load", "-"], ["fingerprint", "-"], ["clear"],
                  ["revoke", "--force", fingerprint(ONE)]):
        result = key(node, *words, prefix=USER, stdin=text(TWO))
        assert result.status == NO_PRIVILEGE and not quotes(result.stderr, TWO)
    assert key(node, prefix=USER).stdout.split()[3:] == [
        fingerprint(ONE), "yes", "yes"]


def protected(node):
    return re.findall(r"(?m)^rds_ib_session_protected{.*} (\d)$",
                      node.run([tool("rdsctl"), "metrics"]).stdout)


@pytest.mark.slow
def test_protection_is_shown(cluster):
    a, b = cluster.nodes
    cluster.each(lambda node: rdsctl(node, "key", "clear"))
    connect(a, b)
    assert (rdsctl(a)[0]["key"], protected(a)) == (None, ["0"])
    b.load_key(ONE, "--optional")
    a.load_key(ONE)
    connect(a, b)
    row, = rdsctl(a)
    assert (row["key"], protected(a)) == (fingerprint(ONE), ["1"])
    assert "key" in row["features"]
    assert {path["key"] for path in rdsctl(a, "paths")
            if path["state"] == "active"} == {fingerprint(ONE)}


@pytest.mark.slow
def test_nothing_shows_the_key(cluster):
    a, b = cluster.nodes
    monitor = a.start([tool("rdsctl"), "monitor"])
    monitor.expect("listening")
    cluster.each(lambda node: node.load_key(ONE))
    connect(a, b)
    monitor.expect("path_up")
    shown = a.run(["sh", "-ec", """
        for command in key sessions paths sockets devices pools counters \\
            metrics table traffic; do "$0" $command; "$0" -j $command; done
        dmesg
        grep -r . /sys/module/rds_ib/parameters /proc/sys/net/rds_ib
        """, tool("rdsctl")]).stdout + monitor.stdout
    assert fingerprint(ONE) in shown
    assert not quotes(shown) and ONE[:8].decode() not in shown


@pytest.mark.slow
def test_key_reaches_no_core_dump(node):
    """A process that may not dump has its files in /proc given to root."""
    reader = node.start([*USER, "sh", "-c", 'echo $$; exec "$0" key load -',
                         tool("rdsctl")])
    pid = int(reader.readline())
    await_state(node, lambda: node.chore(
        f"cat /proc/{pid}/comm; stat -c %u /proc/{pid}/mem"
        ).split() == ["rdsctl", "0"], "rdsctl to forbid dumps")


@pytest.mark.slow
@pytest.mark.not_newest
def test_older_module_is_named(node):
    node.unload()
    node.load("released")
    for words in ([], ["load", "-"], ["clear"]):
        result = key(node, *words, stdin=LINE)
        assert result.status == REFUSED and "too old" in result.stderr


@pytest.mark.not_newest
def test_modprobe_requires_a_key_if_there_is_a_file(node):
    def reload():
        node.run("rmmod rds_ib")
        node.run(installed("modprobe", "rds_ib", "allow=192.0.2.0/24"))
        assert parameter(node, "allow") == "192.0.2.0/24"
        return ring(node)

    install(node)
    with key_folder(node):
        write(node, f"{FOLDER}/a.key.old", ONE)
        assert reload() == []
        write(node, f"{FOLDER}/a.key", ONE)
        assert reload() == ring_of(None)
