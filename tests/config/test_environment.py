import pytest

from tests.config.documents import with_point


@pytest.mark.parametrize(
    ("written", "name"),
    [
        ("a ${SET} b", "a x: [1] b"),
        ("${UNSET:-spare}", "spare"),
        ("${EMPTY:-spare}", "spare"),
        ("${EMPTY}", ""),
        ("$${SET} $SET $${", "${SET} $SET ${"),
    ],
)
def test_a_variable_fills_in_text_and_adds_no_structure(loaded, monkeypatch, written, name):
    monkeypatch.setenv("SET", "x: [1]")
    monkeypatch.setenv("EMPTY", "")
    assert loaded(f"agent:\n  name: {written}").agent.name == name


def test_an_unset_variable_is_named_with_its_line(refusal):
    assert refusal("agent:\n  name: ${UNSET}").startswith(
        "site.yaml:2: agent.name: the environment variable UNSET"
    )


@pytest.mark.parametrize("written", ["${A", "${A:b}", "${ A }", "${A-B}"])
def test_a_misspelt_variable_is_not_taken_as_text(refusal, written):
    assert "${NAME:-default}" in refusal(f"agent:\n  name: {written}")


@pytest.mark.parametrize("secret", ["Hunter 2/x", " Hunter\\2 x'\n", "Hunter 2 " * 30])
@pytest.mark.parametrize(
    "document",
    [
        "agent: {id: '${SECRET}'}",
        "http: {port: 'x${SECRET}'}",
        "http: {cert_file: '${SECRET}', key_file: '${SECRET}'}",
        "uplinks: [{id: a, url: 'ftp://u:${SECRET}@127.0.0.1'}]",
        "uplinks: [{id: a, url: 'nats://127.0.0.1', permission: '${SECRET}'}]",
        "channels: [{id: a, protocol: '${SECRET}'}]",
        "channels: [{id: a, protocol: modbus-tcp, config: {ip: '${SECRET}'}}]",
        with_point(device="interval: '${SECRET}',"),
        with_point(device="template: '${SECRET}',"),
        with_point("scale_factor: '${SECRET}'"),
    ],
    ids=range(10),
)
def test_no_message_repeats_a_variables_value(refusal, monkeypatch, document, secret):
    monkeypatch.setenv("SECRET", secret)
    assert "hunter" not in refusal(document).lower()
