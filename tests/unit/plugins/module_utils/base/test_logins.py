from urllib.parse import unquote, urlsplit

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ansible_collections.gpurig.lab.plugins.module_utils.base.logins import encoded, without_logins

SERVERS = ["mirror.example.org/pypi/simple", "10.1.2.3:8080", "[::1]:81/x", "nexus:8081/a", "h.example/feed@Local/x"]


@settings(max_examples=300, derandomize=True, database=None, deadline=None)
@given(st.sampled_from(["me", "me@lab.example"]), st.text("xZ7@/#?:!$&+=,;%密", min_size=1), st.sampled_from(SERVERS))
def test_any_password_is_found_as_it_was_typed(user, password, server):
    password = password.replace("%", "%z").replace("://", ":/x")
    url = f"https://{user}:{password}@{server}"
    assert (
        without_logins(f"cannot reach {url}, nor '{url}'") == f"cannot reach https://{server}, nor 'https://{server}'"
    )
    parts = urlsplit(encoded(url))
    assert (unquote(parts.username), unquote(parts.password)) == (user, password)
    assert encoded(encoded(url)) == encoded(url) and encoded(url).endswith(f"@{server}")


@pytest.mark.parametrize("login", ["me:a#b", "me:2024?x", "me:a/b", "me:a@b", "token"])
def test_a_server_with_a_plain_name(login):
    assert without_logins(f"http://{login}@mirror/simple") == "http://mirror/simple"


@pytest.mark.parametrize(
    "text",
    [
        "git+https://github.com/a/b.git@v1.2#egg=b",
        "https://h.example:8443/users/me@lab.example/simple",
        "http://mirror:8080/feed@Local/simple",
        "http://[::1]:80/a@b.example",
        "file:///data/models/a@b.example",
        "see http://node:8265 or write to me@lab.example",
    ],
)
def test_an_address_without_a_login_stays(text):
    assert without_logins(text) == text
