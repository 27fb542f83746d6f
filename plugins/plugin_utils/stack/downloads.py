"""The `models` and `datasets` of a stack file. docs/reference/stack-keys.md describes each key for users."""

from __future__ import annotations

import re
from typing import Annotated, Self
from urllib.parse import unquote, urlsplit

from pydantic import NonNegativeInt, PositiveInt, SerializerFunctionWrapHandler, model_serializer, model_validator

from ...module_utils.contract.download_items import MODELSCOPE, MODELSCOPE_BRANCH
from ..config.documents import Model
from ..config.values import HttpUrl, InnerPath, Listed, Name, Sha256, Text, matching, one_of

OpenUrl = Annotated[
    HttpUrl, matching(r"\w+://[^/@]+(/.*)?", "an address that a lock may hold", "put logins in `gpurig_mirrors`")
]
HubRepo = Annotated[str, matching(r"\w[\w.-]*/\w[\w.-]*", "a name on the Hub", "write OWNER/NAME")]
Ref = Annotated[Text, matching(r"\w[\w./+@-]*", "a branch, tag or commit", "write one such as main or v0.4.1")]
HostFolder = Annotated[str, matching(r"(/|~/)[^\0\n]*", "a folder on the host", "start it with / or ~/")]
Patterns = Annotated[list[str], Listed]

_STEPS = ("gsm8k", "geometry3k", "dapo", "open-r1", "vlm-r1")


class Download(Model):
    """Files from a hub, from one address, or in a folder of the user's."""

    hub: Annotated[str, one_of("huggingface", MODELSCOPE)] = "huggingface"
    revision: Ref = "main"
    include: Patterns = []
    exclude: Patterns = []
    url: OpenUrl | None = None
    sha256: Sha256 | None = None
    size: NonNegativeInt | None = None
    path: HostFolder | None = None
    unpack: bool = False

    SHORT_FOR = ("repo",)

    @property
    def file_name(self) -> str:
        return unquote(urlsplit(self.url or "").path).rpartition("/")[2]

    @model_serializer(mode="wrap")
    def _keep_main(self, dump: SerializerFunctionWrapHandler) -> dict[str, object]:
        """On ModelScope `main` is no default, so a dump without defaults must not lose it."""
        data = dump(self)
        return {**data, "revision": self.revision} if data.get("hub") == MODELSCOPE else data

    @model_validator(mode="after")
    def _keys_fit_the_origin(self) -> Self:
        if self.hub == MODELSCOPE and (self.url or self.path):
            raise ValueError("there are two origins; keep either `hub`, or `url` or `path`")
        if self.hub == MODELSCOPE and "revision" not in self.model_fields_set:
            object.__setattr__(self, "revision", MODELSCOPE_BRANCH)
        if self.url and self.path:
            raise ValueError("there are two origins; keep either `url` or `path`")
        if bool(self.url) != bool(self.sha256) or (self.size is not None and not self.url):
            raise ValueError("an address and its checksum go together; give `url` and `sha256` (from `sha256sum FILE`)")
        if self.url and (self.file_name[:1] in ("", ".") or not self.file_name.isprintable()):
            raise ValueError("the address does not end in a file's name; give the address of the file itself")
        if (self.url or self.path) and (self.revision != "main" or self.include or self.exclude):
            raise ValueError("`revision`, `include` and `exclude` choose files on the Hub; remove them")
        if self.path and self.unpack:
            raise ValueError("a folder of your own is read as it is; unpack it yourself, and remove `unpack`")
        return self


class HubModel(Download):
    repo: HubRepo
    """With `url` or `path`, only the name by which checks and runs refer to the model."""


class PrepareOptions(Model):
    step: Annotated[str, one_of(*_STEPS)]
    files: Annotated[list[InnerPath], Listed] = []
    rows: PositiveInt | None = None
    images: Name | None = None
    skip_bad: bool = False

    SHORT_FOR = ("step",)

    @model_validator(mode="after")
    def _options_fit_the_step(self) -> Self:
        if self.images and self.step != "vlm-r1":
            raise ValueError(f"the step {self.step} takes no `images`; remove the key")
        return self


class Dataset(Download):
    name: Name | None = None
    repo: HubRepo | None = None
    prepare: PrepareOptions | None = None

    @property
    def label(self) -> str:
        """Its `name`, or else one made from its origin."""
        last = (self.repo or self.path or "").rstrip("/").rpartition("/")[2]
        return self.name or last or re.sub(r"(\.tar)?\.\w+$", "", self.file_name)

    @model_validator(mode="after")
    def _has_one_origin(self) -> Self:
        if sum(map(bool, (self.repo, self.url, self.path))) != 1:
            raise ValueError("a dataset needs one origin; give `repo`, `url` or `path`")
        if not re.fullmatch(r"[A-Za-z0-9][\w.-]{0,95}", self.label, re.ASCII):
            raise ValueError(f"{self.label!r:.80} cannot be a dataset's name; give it a `name`")
        return self
