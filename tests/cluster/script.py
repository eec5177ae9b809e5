# SPDX-License-Identifier: GPL-2.0-only
"""Python in a guest, with the module that the project ships."""

import ast
import socket
import struct

from rig import ROOT, guest_path

PYTHON = ["env", f"PYTHONPATH={guest_path(ROOT / 'scripts/python')}",
          "/usr/bin/python3", "-BSu"]

RDS_CANCEL_SENT_TO = 1

SERVER = """
import dataclasses, socket, sys
from rds_ib import *

def take(sock):
    news = sock.receive()
    return (type(news).__name__, *[getattr(field, "name", field)
                                   for field in dataclasses.astuple(news)])

for line in sys.stdin:
    print(repr(eval(line)))
"""


class Script:
    """One socket, named s. Calling this evaluates an expression there."""

    def __init__(self, node, port=0, **options):
        self.process = node.start([*PYTHON, "-c", SERVER])
        self.endpoint = self(f"(s := Socket({node.address(), port}, "
                             f"**{options})).getsockname()")

    def __call__(self, expression):
        return ast.literal_eval(self.process.ask(expression))

    def post(self, to, **options):
        self(f"s.post(b'x', {to}, **{options})")

    def cancel(self, to):
        name = struct.pack("HH4s8x", socket.AF_INET, socket.htons(to[1]),
                           socket.inet_aton(to[0]))
        self(f"s.setsockopt(socket.SOL_RDS, {RDS_CANCEL_SENT_TO}, {name})")

    def take(self):
        """The name of the next piece of news, and its fields."""
        return self("take(s)")
