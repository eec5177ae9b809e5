# SPDX-License-Identifier: GPL-2.0-only
"""Cases that run together in one guest, yet are judged one by one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from .errors import RigError
from .keeper import Keeper
from .node import Node


@dataclass(frozen=True)
class Outcome:
    passed: bool
    log: str


Outcomes = dict[str, Outcome]

# Runs the named cases of a group. It fills in the outcomes that it has, even
# if it then raises.
RunGroup = Callable[[Node, str, Sequence[str], Outcomes], None]


class Batches:
    """Runs a group when its first case is asked about.

    Loading the module and starting a program take seconds on the debug
    kernel, which is too long to spend on each of hundreds of cases.
    """

    def __init__(self, keeper: Keeper, shape: dict[str, Any], run: RunGroup,
                 selected: Sequence[tuple[str, str]]) -> None:
        """selected lists (group, case) in the order of asking."""
        self._keeper = keeper
        self._shape = shape
        self._run = run
        self._selected = selected
        self._outcomes: dict[str, Outcomes] = {}

    def outcome(self, group: str, case: str) -> Outcome:
        if group not in self._outcomes:
            self._outcomes[group] = self._run_group(group)
        return self._outcomes[group][case]

    def _run_group(self, group: str) -> Outcomes:
        cases = [case for name, case in self._selected if name == group]
        outcomes: Outcomes = {}
        errors = []
        node, = self._keeper.lend(self._shape, group).nodes
        try:
            self._run(node, group, cases, outcomes)
        except RigError as error:
            errors.append(str(error))
        try:
            self._keeper.take_back(scan=group == self._selected[-1][0])
        except RigError as error:
            errors.append(str(error))

        unfinished = [case for case in cases if case not in outcomes]
        for case in unfinished:
            outcomes[case] = Outcome(False, "The case gave no result.")
        if errors:
            # The case that was cut short, or else the last, answers for them.
            case = unfinished[0] if unfinished else cases[-1]
            outcomes[case] = Outcome(False, "\n".join(
                [outcomes[case].log, f"Somewhere in {group}:", *errors]))
        return outcomes
