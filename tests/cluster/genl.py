# SPDX-License-Identifier: GPL-2.0-only
"""What a node's kernel says about a generic netlink family.

iproute2 6.1's genl prints no command flags for a family of version 1, and
Python is slow to start in a guest. So socat carries the messages, and they are
made and read here. The numbers are from <linux/netlink.h> and
<linux/genetlink.h>.
"""

import errno
import struct
from collections import defaultdict

# AF_NETLINK, SOCK_RAW, NETLINK_GENERIC, and the address of the guest's kernel.
RELAY = ["socat", "-b", 32768, "-", "SOCKET-DATAGRAM:16:3:16:x" + "00" * 10]

HEADER, GENL_HEADER, ATTRIBUTE = map(struct.Struct, ("=IHHII", "=BBH", "=HH"))
ERROR, DONE, CONTROLLER = 2, 3, 16
REQUEST, ACK, DUMP = 0x1, 0x4, 0x300
TYPE_MASK = 0x3fff

GETFAMILY, GETPOLICY = 3, 10
FAMILY_NAME, VERSION, HDRSIZE, OPS, GROUPS, POLICY, OP_POLICY = (
    2, 3, 4, 6, 7, 8, 9)
OP_ID, OP_FLAGS, GROUP_NAME = 1, 2, 1

# The rest are in the words of a spec.
FLAGS = ("admin-perm", "do", "dump", "has-policy", "uns-admin-perm")
MODES = {1: "do", 2: "dump"}
TYPES = {1: "flag", 2: "u8", 3: "u16", 4: "u32", 5: "u64", 10: "binary",
         11: "unterminated string", 12: "string", 13: "nest"}
RULES = {1: "type", 4: "min", 5: "max", 6: "min-len", 7: "max-len", 8: "nest"}
NEST_MAXTYPE, PAD = 9, 11


def number(data):
    return int.from_bytes(data, "little")


def attributes(data):
    found = {}
    while data:
        length, kind = ATTRIBUTE.unpack_from(data)
        found[kind & TYPE_MASK] = data[ATTRIBUTE.size:length]
        data = data[length + -length % 4:]
    return found


def nests(data):
    return {kind: attributes(nest) for kind, nest in attributes(data).items()}


def ask(relay, command, flags, family):
    """The attributes of each message of the controller's answer."""
    name = family.encode() + b"\0"
    body = (GENL_HEADER.pack(command, 1, 0)
            + ATTRIBUTE.pack(ATTRIBUTE.size + len(name), FAMILY_NAME)
            + name + bytes(-len(name) % 4))
    relay.write(HEADER.pack(HEADER.size + len(body), CONTROLLER,
                            REQUEST | flags, 0, 0) + body)
    data, answer = b"", []
    while True:
        while len(data) < max(HEADER.size, number(data[:4])):
            more = relay.read()
            assert more, relay.stderr
            data += more
        length, kind, *_ = HEADER.unpack_from(data)
        body, data = data[HEADER.size:length], data[length:]
        if kind in (ERROR, DONE):
            error, = struct.unpack_from("=i", body)
            assert not error, f"{family}: {errno.errorcode[-error]}"
            return answer
        answer.append(attributes(body[GENL_HEADER.size:]))


def rules_of(policies, index):
    """{attribute: its rules}. A rule that has no name here keeps its number.
    """
    policy = {}
    for attribute, raw in policies[index].items():
        rules = policy[attribute] = {
            RULES.get(kind, kind): number(value) for kind, value in raw.items()
            if kind not in (NEST_MAXTYPE, PAD)}
        rules["type"] = TYPES.get(rules["type"], rules["type"])
        if "nest" in rules:
            rules["nest"] = rules_of(policies, rules["nest"])
    return policy


def describe(node, name):
    """A family, with flags by command and policies by command and mode."""
    relay = node.start(RELAY)
    family, = ask(relay, GETFAMILY, ACK, name)
    messages = ask(relay, GETPOLICY, DUMP, name)
    relay.kill()

    policies, indices = defaultdict(dict), {}
    for message in messages:
        indices.update(nests(message.get(OP_POLICY, b"")))
        for index, policy in attributes(message.get(POLICY, b"")).items():
            policies[index].update(nests(policy))
    return {
        "version": number(family[VERSION]),
        "header": number(family[HDRSIZE]),
        "groups": {group[GROUP_NAME].rstrip(b"\0").decode()
                   for group in nests(family.get(GROUPS, b"")).values()},
        "flags": {number(op[OP_ID]): {flag for bit, flag in enumerate(FLAGS)
                                      if number(op[OP_FLAGS]) >> bit & 1}
                  for op in nests(family[OPS]).values()},
        "policies": {(command, MODES[mode]): rules_of(policies, number(index))
                     for command, modes in indices.items()
                     for mode, index in modes.items()}}
