# SPDX-License-Identifier: GPL-2.0-only
"""What can go wrong."""


class RigError(Exception):
    """The base of all the rig's errors."""


class CommandError(RigError):
    """A command in a guest failed, or ended before its expected output."""


class GuestError(RigError):
    """A guest died, or it or one of its commands missed a deadline."""


class KernelError(RigError):
    """A guest's kernel reported a bug or a leak."""
