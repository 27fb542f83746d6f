"""Package mirrors and a proxy on loopback. Each is a `serving.Server`, with `url`, `requests`, `auth=` and `fault`."""

import datetime
import functools
import hashlib
import html
import http.client
import json
import re
import select
import socket
import subprocess
import sys
import urllib.error
import urllib.request
from pathlib import Path
from urllib.parse import quote, urljoin, urlsplit

from packaging.utils import canonicalize_name, parse_sdist_filename, parse_wheel_filename

from tests.support.builders import make_git_repo, make_sdist, make_wheel, project_files
from tests.support.serving import Reply, Server, file_reply, text_reply

__all__ = [
    "Proxy",
    "PythonIndex",
    "Relay",
    "Static",
    "dead_url",
    "make_git_repo",
    "make_sdist",
    "make_wheel",
    "project_files",
]

_JSON = "application/vnd.pypi.simple.v1+json"
_DEFAULT_ADDRESS = {
    "pypi": "from pip._internal.models.index import PyPI; print(PyPI.simple_url)",
    "conda": "import rattler; print(rattler.Channel('conda-forge').base_url)",
}
_reserved_ports = []


def dead_url():
    """An address that refuses connections. The port stays bound, so that no other server can take it."""
    holder = socket.socket()
    holder.bind(("127.0.0.1", 0))
    _reserved_ports.append(holder)
    return f"http://127.0.0.1:{holder.getsockname()[1]}"


def _page(links):
    anchors = "".join(f'<a href="{html.escape(href)}">{html.escape(text)}</a><br>\n' for text, href in links)
    return text_reply(f"<!DOCTYPE html>\n<html><body>\n{anchors}</body></html>\n")


def _release(path):
    name, version, *__ = (parse_wheel_filename if path.suffix == ".whl" else parse_sdist_filename)(path.name)
    return name, str(version)


class Static(Server):
    """Serves the files under `folder`, with a page of links for each folder."""

    def __init__(self, folder, **options):
        super().__init__(**options)
        self.folder = Path(folder)

    def answer(self, request):
        path = self.folder / request.path.lstrip("/")
        if ".." in path.relative_to(self.folder).parts or not path.exists():
            return Reply(404)
        if path.is_dir():
            return _page((child.name, quote(f"{request.path.rstrip('/')}/{child.name}")) for child in path.iterdir())
        return file_reply(path, request)


class PythonIndex(Server):
    """A PEP 503 and 691 index over wheels and sdists. `files` is a list that may grow while the index runs.

    Upload dates are in the JSON form only. With `flat=True`, `url` is one page of links, as for `--find-links`.
    """

    def __init__(self, files, dates=True, json=True, *, flat=False, **options):
        super().__init__(**options)
        self.files = list(files)
        self.dates, self.json, self.flat = dates, json, flat
        self.prefix = "/files/" if flat else "/simple"

    def _entry(self, path):
        with path.open("rb") as content:
            digest = hashlib.file_digest(content, "sha256").hexdigest()
        status = path.stat()
        entry = {"filename": path.name, "url": f"/files/{quote(path.name)}", "hashes": {"sha256": digest}}
        entry["size"] = status.st_size
        if self.dates:
            entry["upload-time"] = f"{datetime.datetime.fromtimestamp(status.st_mtime, datetime.UTC):%FT%TZ}"
        return entry

    def _links(self, paths):
        entries = map(self._entry, paths)
        return _page((entry["filename"], f"{entry['url']}#sha256={entry['hashes']['sha256']}") for entry in entries)

    def answer(self, request):
        files = {path.name: path for path in map(Path, self.files)}
        area, __, name = request.path.strip("/").partition("/")
        if area == "files" and name in files:
            return file_reply(files[name], request)
        if self.flat or area != "simple":
            return self._links(files.values()) if self.flat and (area, name) == ("files", "") else Reply(404)
        if not name:
            return _page((name, f"/simple/{name}/") for name in sorted({_release(path)[0] for path in files.values()}))
        name = canonicalize_name(name)
        paths = [path for path in files.values() if _release(path)[0] == name]
        if not paths:
            return Reply(404)
        if not self.json or _JSON not in request.headers.get("Accept", ""):
            return self._links(paths)
        versions = sorted({_release(path)[1] for path in paths})
        page = {"meta": {"api-version": "1.1"}, "name": name, "versions": versions}
        return text_reply(json.dumps(page | {"files": [self._entry(path) for path in paths]}), _JSON)


@functools.cache
def _default_address(kind):
    # In a child, because importing pip changes logging and warnings, and py-rattler can crash at interpreter exit.
    done = subprocess.run(
        [sys.executable, "-u", "-c", _DEFAULT_ADDRESS[kind]], capture_output=True, text=True, check=False
    )
    if not done.stdout.strip():
        raise RuntimeError(f"cannot learn the default address for {kind}:\n{done.stderr}")
    return done.stdout.strip().rstrip("/")


def _passed_on(response, request):
    headers = {name: response.headers[name] for name in ("Content-Type", "Content-Range", "Accept-Ranges", "Location")}
    headers = {name: value for name, value in headers.items() if value}
    if response.headers["Content-Length"] is not None or request.method == "HEAD":
        return Reply(response.status, response, int(response.headers["Content-Length"] or 0), headers)
    with response:
        reply = text_reply(response.read(), status=response.status)
    reply.headers = headers
    return reply


class Relay(Server):
    """A mirror of the real PyPI (`kind="pypi"`) or conda-forge (`"conda"`). `url` is the index, or the channel."""

    def __init__(self, kind, dates=True, **options):
        super().__init__(**options)
        self.kind = {"conda-forge": "conda"}.get(kind, kind)
        self.dates = dates
        self.prefix = {"pypi": "/simple", "conda": "/conda-forge"}[self.kind]
        # Only the index and the file hosts that its pages name are ever asked.
        self._upstreams = {self.prefix: _default_address(self.kind)}

    def answer(self, request):
        area, __, rest = request.path[1:].partition("/")
        if f"/{area}" not in self._upstreams or ".." in rest.split("/"):
            return Reply(404)
        undated_conda = self.kind == "conda" and not self.dates and "repodata" in rest
        if undated_conda and not rest.endswith(".json"):
            return Reply(404)
        edited = undated_conda or f"/{area}" == "/simple"
        names = ("Accept",) if edited else ("Accept", "Range")
        upstream = urllib.request.Request(
            f"{self._upstreams[f'/{area}']}/{quote(rest)}",
            headers={name: request.headers[name] for name in names if name in request.headers},
            method=request.method,
        )
        try:
            response = urllib.request.urlopen(upstream, timeout=180)
            if not edited or request.method == "HEAD":
                return _passed_on(response, request)
            with response:
                text = response.read().decode()
        except urllib.error.HTTPError as error:
            error.close()
            return Reply(error.code)
        except OSError as error:
            return text_reply(str(error), "text/plain", 502)
        kind = response.headers["Content-Type"]
        return text_reply(_undated(text) if undated_conda else self._project(text, kind, response.url), kind)

    def _own_link(self, link, page_url):
        parts = urlsplit(urljoin(page_url, link))
        origin = f"{parts.scheme}://{parts.netloc}"
        area = f"/files-{hashlib.sha256(origin.encode()).hexdigest()[:6]}"
        self._upstreams[area] = origin
        return parts._replace(scheme="", netloc="", path=area + parts.path).geturl()

    def _project(self, text, kind, page_url):
        if "json" not in kind:
            text = re.sub(r'(?<=href=")[^"]+', lambda link: self._own_link(link[0], page_url), text)
            return text if self.dates else re.sub(r' data-upload-time="[^"]*"', "", text)
        page = json.loads(text)
        for entry in page.get("files", []):
            entry["url"] = self._own_link(entry["url"], page_url)
            entry.pop("provenance", None)
            if not self.dates:
                entry.pop("upload-time", None)
        return json.dumps(page)


def _undated(repodata):
    channel = json.loads(repodata)
    for group in ("packages", "packages.conda"):
        for record in channel.get(group, {}).values():
            record.pop("timestamp", None)
    return json.dumps(channel)


class Proxy(Server):
    """A forward proxy that refuses every target but loopback. A request's `path` is its whole URL, or HOST:PORT."""

    challenge = (407, "Proxy-Authorization", "Proxy-Authenticate")

    def serve(self, handler):
        request = self.record(handler, handler.path)
        target = urlsplit(f"//{request.path}" if request.method == "CONNECT" else request.path)
        body = handler.rfile.read(int(request.headers.get("Content-Length", 0)))
        reply = self.refusal(request)
        if reply is None and target.hostname not in ("127.0.0.1", "localhost"):
            reply = Reply(403)
        if reply is None:
            connection = http.client.HTTPConnection("127.0.0.1", target.port or 80, timeout=180)
            try:
                connection.connect()
                if request.method == "CONNECT":
                    return self._tunnel(handler, request, connection.sock)
                headers = {name: value for name, value in request.headers.items() if "proxy-" not in name.lower()}
                path = target._replace(scheme="", netloc="").geturl() or "/"
                connection.request(request.method, path, body or None, headers)
                response = connection.getresponse()
                reply = _passed_on(response, request)
                if challenge := response.headers["WWW-Authenticate"]:
                    reply.headers["WWW-Authenticate"] = challenge
                return self.send(handler, request, reply)
            except ConnectionRefusedError:
                reply = Reply(502)
            finally:
                connection.close()
        return self.send(handler, request, reply)

    def _tunnel(self, handler, request, upstream):
        request.status = 200
        handler.send_response(200)
        handler.end_headers()
        handler.close_connection = True
        peer = {handler.connection: upstream, upstream: handler.connection}
        while True:
            for source in select.select(list(peer), [], [])[0]:
                if not (chunk := source.recv(1 << 16)):
                    return
                peer[source].sendall(chunk)
