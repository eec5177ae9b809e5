# SPDX-License-Identifier: GPL-2.0-only
"""Waiting for a condition that announces itself in no other way."""

import time
from collections.abc import Callable

from .errors import GuestError


def wait_until(condition: Callable[[], object], what: str,
               timeout: float = 30) -> None:
    """Poll until condition() is true, or raise GuestError."""
    deadline = time.monotonic() + timeout
    while not condition():
        if time.monotonic() > deadline:
            raise GuestError(f"waited {timeout:g} s for {what}")
        time.sleep(0.02)
