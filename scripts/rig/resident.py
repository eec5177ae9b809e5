# SPDX-License-Identifier: GPL-2.0-only
"""A program that stays in a guest and answers requests.

On the debug kernel, starting a program takes ten times as long as asking one.
"""

import threading
from collections.abc import Callable

from .errors import CommandError, RigError
from .process import TIMEOUT, Process

# With a status after it, this line ends each answer.
END = "-- end "


class Resident:
    def __init__(self, start: Callable[[], Process]) -> None:
        self._start = start
        self._process: Process | None = None
        self._turn = threading.Lock()

    def ask(self, request: str = "", timeout: float = TIMEOUT) -> str:
        """The answer. A status other than 0 raises."""
        with self._turn:
            process = self._process or self._start()
            # After a failure, a late answer must not meet the next request.
            self._process = None
            try:
                answer, status = self._exchange(process, request, timeout)
            except RigError:
                process.evict()
                raise
            self._process = process
        if status:
            raise CommandError(f"status {status} from `{request}`:\n{answer}")
        return answer

    @staticmethod
    def _exchange(process: Process, request: str,
                  timeout: float) -> tuple[str, int]:
        process.tell(request)
        answer = ""
        while not (line := process.readline(timeout)).startswith(END):
            answer += line + "\n"
        return answer, int(line.removeprefix(END))
