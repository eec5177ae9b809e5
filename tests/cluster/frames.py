# SPDX-License-Identifier: GPL-2.0-only
"""The Ethernet frames that Node.capture() has written."""

import struct

FILE_HEADER = 24
RECORD = struct.Struct("<8xI4x")


def captured(file):
    data, at = file.read_bytes(), FILE_HEADER
    while at < len(data):
        length, = RECORD.unpack_from(data, at)
        at += RECORD.size + length
        yield data[at - length:at]
