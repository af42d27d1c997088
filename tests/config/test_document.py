import json

import pytest
import yaml

from tests.config.documents import FULL, first_device, with_point

AS_JSON = json.dumps(yaml.load(FULL, yaml.BaseLoader), indent="\t")
BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(30))
CHAIN = "a0: &a0 $x\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(2000))


def test_a_scalar_stays_text_until_its_fields_type_is_known(loaded):
    device = first_device(loaded(with_point("name: no, group: 3.10, unit: 010", "config: {slave_id: 010},")))
    [point] = device.points
    assert (point.name, point.group, point.unit, device.config.slave_id) == ("no", "3.10", "010", 10)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(("text", "name"), [(FULL, "a.yml"), (AS_JSON, "a.JSON")], ids=["yaml", "json"])
def test_yaml_and_json_mean_the_same_however_windows_saves_them(loaded, text, name, encoding):
    assert loaded(text.replace("\n", "\r\n").encode(encoding), name) == loaded(FULL)


def test_json_numbers_and_booleans_are_read_by_their_fields_type(loaded):
    text = '{"agent": {"name": 3.10}, "uplinks": [{"id": 7, "url": "nats://127.0.0.1", "enable": false}]}'
    found = loaded(text, "a.json")
    assert (found.agent.name, found.uplinks[0].id, found.uplinks[0].enable) == ("3.10", "7", False)


def test_anchors_merge_and_own_keys_win(loaded):
    found = loaded("uplinks:\n- &a {id: a, url: 'nats://127.0.0.1', permission: write}\n- {<<: *a, id: b}")
    assert [(uplink.id, uplink.permission) for uplink in found.uplinks] == [("a", "write"), ("b", "write")]


@pytest.mark.parametrize(
    ("content", "start", "says"),
    [
        ("agent:\n  id: a\n  id: b", "site.yaml:3: ", "'id' is given twice"),
        ("agent:\n\tid: a", "site.yaml:2: ", "spaces, not tabs"),
        ("agent: {id: ${ID}}", "site.yaml:1: ", "put quotes around"),
        ("agent:\n  id:\xa0a\n  name: b", "site.yaml:3: ", "no-break space"),
        ("agent:\n\xa0\xa0id: a", "site.yaml:2: ", "no-break space"),
        ("```yaml\nagent: {}\n```", "site.yaml:1: ", "remove the ``` lines"),
        ("agent: {id: a\uff0cname: b}", "site.yaml:1: ", "full-width comma"),
        ("agent:\n  id\uff1aa\n  name: b", "site.yaml:3: ", "full-width colon"),
        ("agent: *base", "site.yaml:1: ", "no anchor above"),
        ("agent: &a {name: *a}", "site.yaml:1: ", "no anchor above"),
        ("agent:\n  name: !secret boss", "site.yaml:2: ", "tags are not supported"),
        ("agent: {}\n---\nhttp: {}", "site.yaml:3: ", "second document"),
        ("? [a]\n: b", "site.yaml:1: ", "plain text"),
        ("- id: line", "site.yaml: ", "put 'channels:' above"),
        ("# nothing yet", "site.yaml: ", "empty"),
        ("agent: {name: Küche}".encode("latin-1"), "site.yaml: ", "UTF-8"),
        pytest.param("[" * 100, "site.yaml:1: ", "nested more than", id="deep"),
        pytest.param(CHAIN, "site.yaml:", "nested more than", id="deep through aliases"),
        pytest.param(BOMB, "site.yaml:", "aliases expand", id="alias bomb"),
    ],
)
def test_a_broken_yaml_file_is_refused_with_the_line_and_the_cause(refusal, content, start, says):
    message = refusal(content)
    assert message.startswith(start)
    assert says in message


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ('{"agent": {},\n "agent": {}}', "a.json:2: the key 'agent' is given twice"),
        ('{"agent": {},\n"http" {}}', "a.json:2: not valid JSON"),
        ('{\n\t"http": {\n\t\t"port": NaN}}', "a.json:3: http.port: 'NaN' is not a whole number"),
        ('{"agent": {"name": "\\ud800"}}', "a.json: agent.name: this holds a NUL, or bytes that are not"),
        ("", "a.json: the file is empty"),
        pytest.param("[" * 100_000, "a.json: nested more than", id="deep"),
    ],
)
def test_a_broken_json_file_is_refused_likewise(refusal, content, expected):
    assert refusal(content, "a.json").startswith(expected)


@pytest.mark.parametrize(("content", "says"), [("// mine\n{}", "no comments"), ('{"agent": {},\n}', "comma")])
def test_json_habits_from_other_languages_are_named(refusal, content, says):
    assert says in refusal(content, "a.json")
