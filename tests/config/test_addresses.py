import pytest


def uplink(url):
    return f"uplinks: [{{id: up, url: '{url}'}}]"


@pytest.mark.parametrize("mark", "/?#")
def test_a_password_that_cuts_the_url_short_is_not_taken_for_a_port(refusal, mark):
    message = refusal(uplink(f"nats://bob:4711{mark}x@127.0.0.1"))
    assert "belongs in 'password'" in message
    assert "4711" not in message


@pytest.mark.parametrize("url", ["nats://127.0.0.1:0", "mqtt://my broker", "nats://127.0.0.1?token=x"])
def test_no_part_of_a_url_is_ignored(refusal, url):
    assert "uplinks[0].url: expected" in refusal(uplink(url))


@pytest.mark.parametrize("host", ["[::1]", "[fe80::1%eth0]", "broker_1.plant", "127.0.0.1"])
def test_a_broker_is_named_by_any_kind_of_host(loaded, host):
    assert loaded(uplink(f"nats://{host}:4333")).uplinks[0].address.host == host.strip("[]")


@pytest.mark.parametrize("host", ["http://127.0.0.1", "127.0.0.1:8080"])
def test_the_listening_host_is_no_url(refusal, host):
    assert "http.host: give only a name or an address" in refusal(f"http: {{host: '{host}'}}")
