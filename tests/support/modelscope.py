"""A stand-in for ModelScope. The real client passes against it, in test_modelscope_client.py."""

import hashlib
import io
import json
import re
from http.cookies import SimpleCookie
from pathlib import PurePosixPath
from urllib.parse import parse_qsl, quote, urlsplit

from tests.support.serving import Reply, Server, ranged_reply, text_reply

NO_REPOSITORY, NO_ACCESS, NO_REVISION, NO_FILE = 10010205001, 10010200001, 10990101004, 10990101007
_LARGE = (".safetensors", ".parquet", ".zip")


def _json(body, status=200):
    return text_reply(json.dumps({**body, "RequestId": "1"}, ensure_ascii=False), "application/json", status)


def _data(data, **more):
    return _json({"Code": 200, "Success": True, "Message": "success", "Data": data, **more})


class Storage(Server):
    """Another host, with the large files by their hashes."""

    def __init__(self):
        super().__init__()
        self.blobs = {}

    def answer(self, request):
        data = self.blobs[request.path.split("/")[1]]
        return ranged_reply(io.BytesIO(data), len(data), request)


class ModelScope(Server):
    """`push` makes a commit. A repository is named `models/OWNER/NAME` or `datasets/OWNER/NAME`.

    Its habits are the service's: a range comes with the status 200, a model's listing is cut off without a word, and
    a private repository looks like a missing one. With `error_status=200`, an error shows only in the body.
    """

    def __init__(self, *, storage=None, error_status=404, **options):
        super().__init__(**options)
        self.storage, self.error_status, self.longest_listing, self.longest_page = storage, error_status, 3000, 500
        self.commits, self.refs, self.tokens, self.told = {}, {}, {}, {}

    def push(self, repo, files, ref="master", token=None, commit=None):
        files = {name: data.encode() if isinstance(data, str) else data for name, data in files.items()}
        commit = commit or hashlib.sha1(repr((repo, files)).encode()).hexdigest()
        self.commits[repo, commit], self.tokens[repo] = files, token
        self.refs.setdefault(repo, {})[ref] = commit
        return commit

    def fetched(self):
        """The files that were asked for since the last call."""
        names = [each.query["FilePath"] for each in self.requests if each.method == "GET" and "FilePath" in each.query]
        self.requests.clear()
        return sorted(names)

    def record(self, handler, path):
        """A file's name is added to the path, so that a fault can pick it."""
        query = dict(parse_qsl(urlsplit(handler.path).query))
        request = super().record(handler, f"{path}/{query['FilePath']}" if "FilePath" in query else path)
        request.query = query
        return request

    def error(self, code, words):
        return _json({"Code": code, "Success": False, "Message": words}, self.error_status)

    def answer(self, request):
        found = re.fullmatch(
            r"/api/v1/(\w+/[^/]+/[^/]+)(?:/(commits|repo/files|repo/tree|repo)(?:/.+)?)?", request.path
        )
        repo, verb = found.groups() if found else (None, None)
        if repo not in self.refs:
            return self.error(NO_REPOSITORY, "没有这个仓库")
        cookie = SimpleCookie(request.headers.get("Cookie", "")).get("m_session_id")
        if self.tokens[repo] not in (None, cookie and cookie.value):
            return self.error(NO_ACCESS, "没有权限")
        ref = request.query.get("Ref" if verb == "commits" else "Revision", "master")
        commit = self.refs[repo].get(ref, ref)
        files = self.commits.get((repo, commit))
        if verb == "commits":
            return _data({"Commit": None if files is None else [{"Id": commit, "ShortId": commit[:8]}]})
        if files is None:
            return self.error(NO_REVISION, "没有这个版本")
        if verb == "repo":
            return self._file(request, files)
        if verb != ("repo/tree" if repo.startswith("datasets/") else "repo/files"):
            return Reply(404)
        return self._listing(request.query, files, verb == "repo/tree")

    def _listing(self, query, files, has_pages):
        root, is_recursive = PurePosixPath(query.get("Root", "").strip("/")), query.get("Recursive") == "True"
        folders = {str(parent) for name in files for parent in PurePosixPath(name).parents} - {"."}
        entries = [
            {"Name": path.name, "Path": name, "Type": "tree", "Size": 0, "Sha256": "", "IsLFS": False}
            | ({"Type": "blob", "Size": len(files[name]), "IsLFS": name.endswith(_LARGE)} if name in files else {})
            | ({"Sha256": hashlib.sha256(files[name]).hexdigest()} if name in files else {})
            | self.told.get(name, {})
            for name in sorted({*folders, *files})
            if (path := PurePosixPath(name)).parent == root or (is_recursive and root in path.parents)
        ]
        if not has_pages:
            return _data({"Files": entries[: self.longest_listing] or None})
        size = min(int(query["PageSize"]), self.longest_page)
        return _data({"Files": entries[(int(query["PageNumber"]) - 1) * size :][:size]}, TotalCount=len(entries))

    def _file(self, request, files):
        if not (data := files.get(name := request.query["FilePath"])):  # Also for an empty one.
            return self.error(NO_FILE, "没有这个文件")
        if self.storage and name.endswith(_LARGE) and request.method == "GET":
            self.storage.blobs[key := hashlib.sha256(data).hexdigest()] = data
            return Reply(302, headers={"Location": f"{self.storage.url}/{key}/{quote(name)}?auth_key=1"})
        reply = ranged_reply(io.BytesIO(data), len(data), request)
        reply.status = 200 if reply.status == 206 else reply.status
        reply.headers["Content-Type"] = "application/json" if name.endswith(".json") else "application/octet-stream"
        return reply
