"""Chooses among the runs of several hosts by the IDs that a person has given."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ...module_utils.contract.run_results import RunEntry
from ...module_utils.runs import ids

MOST_UNASKED = 8


@dataclass(frozen=True)
class Known:
    answers: Mapping[str, Sequence[RunEntry]]
    hosts: Sequence[str]
    """Also those that gave no answer."""

    @property
    def entries(self) -> list[RunEntry]:
        return [each for name in sorted(self.answers) for each in self.answers[name]]

    @property
    def silent(self) -> list[str]:
        return sorted(name for name in self.hosts if name not in self.answers)

    def matching(self, word: str) -> list[RunEntry]:
        if not (found := ids.matching(word, self.entries)):
            raise ids.missing(word, sorted(self.answers), self.silent)
        return found

    def one(self, word: str) -> RunEntry:
        if len(found := self.matching(word)) > 1:
            raise ids.ambiguous(word, found)
        return found[0]

    def several(self, words: Sequence[str]) -> list[RunEntry]:
        """A label or a whole id stands for all runs that have it. Without any word, the newest runs."""
        chosen = [] if words else ids.distinct(self.entries)[-MOST_UNASKED:]
        for word in words:
            found = self.matching(word)
            if len(found) > 1 and not ids.is_label(word, found) and found[0]["id"] != word:
                raise ids.ambiguous(word, found)
            chosen += [each for each in found if each not in chosen]
        return chosen
