"""The commands' client, given wrong settings or a server that is no gateway."""

import socket
import threading

import pytest

from fieldhand.config.errors import Invalid
from fieldhand.protocols.ean.http_client import HttpClient
from tests.support.libmodbus import unused_port


@pytest.mark.parametrize(
    "url",
    [
        "127.0.0.1:80",
        "ftp://gw",
        "http://",
        "http://gw:port",
        "http://[::1",
        "http://a b",
        "http://a..b",
        "http://me:secret@gw",
    ],
)
def test_a_wrong_url_is_refused_and_not_repeated(url):
    with pytest.raises(Invalid, match="must look like") as refusal:
        HttpClient(url, "token")
    assert "secret" not in str(refusal.value)


@pytest.mark.parametrize("token", ["two\nlines", "令牌"])
def test_a_token_that_fits_no_header_is_refused(token):
    with pytest.raises(Invalid, match="one line of ASCII"):
        HttpClient("http://127.0.0.1", token)


def test_a_missing_authority_file_is_named(tmp_path):
    with pytest.raises(Invalid, match=r"ca\.pem"):
        HttpClient("https://127.0.0.1", "token", ca_file=str(tmp_path / "ca.pem"))


def test_a_call_that_was_never_sent_says_so():
    with pytest.raises(ConnectionError, match="cannot reach"):
        HttpClient(f"http://127.0.0.1:{unused_port()}", "token").invoke("system.status")


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (b"", "may have taken effect"),
        (b"HTTP/1.1 200 OK\r\n\r\n<html>", "no gateway"),
        (b"HTTP/1.1 200 OK\r\n\r\n7", "no gateway"),
        (b"HTTP/1.1 503 Busy\r\n\r\n{}", "HTTP 503"),
    ],
)
def test_another_servers_answer_is_an_error(answer, message):
    def serve():
        with server.accept()[0] as connection:
            connection.recv(1 << 16)
            connection.sendall(answer)

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=serve, daemon=True).start()
        with pytest.raises(ConnectionError, match=message):
            HttpClient(f"http://127.0.0.1:{server.getsockname()[1]}", "token").capabilities()
