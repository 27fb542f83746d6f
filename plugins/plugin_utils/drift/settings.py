"""The variables that only drift reads, with the acknowledgements that people put in their inventory."""

from __future__ import annotations

from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Annotated

from pydantic import Field

from ..config.documents import Document, Model
from ..config.values import Date, Listed, Text, one_of
from .findings import HOST_KINDS, STACK_KINDS, DriftFinding


class Acknowledgement(Model):
    kind: Annotated[str, one_of(*HOST_KINDS, *STACK_KINDS)]
    subject: Text = "*"
    stack: Text | None = None
    until: Date
    reason: Annotated[Text, Field(min_length=1)]

    def covers(self, found: DriftFinding, stack: str | None) -> bool:
        is_subject = found["subject"] == self.subject or fnmatchcase(found["subject"], self.subject)
        return self.kind == found["kind"] and is_subject and self.stack in (None, stack)


class DriftSettings(Model):
    """The `gpurig_` variables that only drift reads."""

    acknowledged: Annotated[list[Acknowledgement], Listed] = []
    drift_groups: Annotated[list[Text], Listed] | None = None
    deep: bool = False
    report_only: bool = False


def read_wishes(variables: Mapping[str, object], host: str) -> DriftSettings:
    given = {name: value for name, value in variables.items() if value not in (None, "")}
    return Document(f"the `gpurig_` variables of {host}", given).parse(DriftSettings)
