"""The real Apprise, against a server on loopback that has the limits and the answers of chat services."""

import json
import logging

import apprise
import pytest

from gpurig._nightly import chat, notify
from gpurig._nightly.job import NightlyFolder
from tests.support.serving import Server, text_reply

TOKEN = "a1b2c3d4e5f6a7b8"
LAST = "The whole of it: gpurig report"
LONG = "\n".join([*(f"- 节点{n}: 训练环境里的文件被修改了 <b>" for n in range(900)), LAST])


class Chat(Server):
    status, says = 200, {"errcode": 0, "ok": True}

    def serve(self, handler):
        request = self.record(handler, handler.path)
        self.raw = handler.rfile.read(int(handler.headers["Content-Length"]))
        self.send(handler, request, text_reply(json.dumps(self.says), "application/json", self.status))


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with Chat() as server:

        def aimed(url):
            monkeypatch.setattr(type(apprise.Apprise.instantiate(url)), "notify_url", server.url + "/hook")
            return url

        server.aimed = aimed
        yield server
    logging.disable(logging.NOTSET)


@pytest.mark.parametrize(
    ("url", "size", "limit"),
    [
        (f"discord://{'1' * 18}/{TOKEN}", lambda raw: len(json.loads(raw)["content"]), 2000),
        (f"wecombot://{TOKEN}", lambda raw: len(json.loads(raw)["text"]["content"].encode()), 2048),
        (f"tgram://123456789:{TOKEN}/1234", lambda raw: len(json.loads(raw)["text"]), 4096),
        (f"dingtalk://{TOKEN}", len, 20000),
    ],
    ids=["Discord", "WeCom", "Telegram", "DingTalk"],
)
@pytest.mark.slow
def test_a_message_fits_the_service_and_says_where_the_rest_is(server, url, size, limit):
    assert chat.deliver(server.aimed(url), "gpurig on laptop: 900 new", LONG) is None
    assert len(server.requests) == 1 and limit / 5 < size(server.raw) <= limit
    assert LAST.encode() in server.raw.replace(b"&nbsp;", b" ")


@pytest.mark.parametrize(
    ("scheme", "status", "says", "told"),
    [
        ("dingtalk", 200, {"errcode": 310000, "errmsg": "keywords not in content"}, "error 310000: keywords not in"),
        ("wecombot", 200, {"errcode": 93000, "errmsg": f"invalid key {TOKEN}"}, "error 93000: invalid key ****"),
        ("feishu", 200, {"code": 19021, "msg": "sign match fail"}, "error 19021: sign match fail"),
        ("wecombot", 502, [], "HTTP status 502"),
    ],
)
def test_a_refusal_is_no_delivery(server, scheme, status, says, told):
    server.status, server.says = status, says
    assert told in chat.deliver(server.aimed(f"{scheme}://{TOKEN}"), "title", "body")


@pytest.mark.parametrize("room", [-5, 10, 60, 160])
@pytest.mark.parametrize("body", ["字" * 500, LONG, "x" * 500 + "\n" + LAST], ids=["line", "lines", "two"])
def test_any_body_is_cut_to_any_room(body, room):
    assert 0 < len(chat.fitted(body, room).encode()) <= max(room, 3)


@pytest.mark.slow
def test_other_news_goes_to_the_same_addresses(server, tmp_path):
    home = NightlyFolder.of("default", tmp_path)
    assert notify.announce(home, "run 7 ended", "well") == [] and not home.path.exists()
    home.create()
    home.urls.write_text(f"json://127.0.0.1:{server.port}/\n")
    assert notify.announce(home, "run 7 ended", "well") == [{"address": "address 1 (json)", "status": "sent"}]
    sent = json.loads(server.raw)
    assert sent["title"].endswith("run 7 ended") and sent["message"] == "well"
