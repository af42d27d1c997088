"""The ways in, each as a function from an invoke's body to the response's."""

import secrets
import time

from tests.end_to_end.plant import AGENT, INVOKE


def envelope(body, source="planner"):
    header = {"message_id": "m-1", "timestamp": round(1000 * time.time()), "source": source, "version": "2.0"}
    return {"header": header | {"correlation_id": secrets.token_hex(4)}, "body": body}


def over_http(daemon):
    return lambda body: daemon.http.post("/api/capability/invoke", json=body).json()


def bare_request(nats):
    client = nats.client()
    return lambda body: client.request(INVOKE, body)


def enveloped_request(nats):
    client = nats.client()

    def invoke(body):
        request = envelope(body)
        return _body_of(client.request(INVOKE, request), request)

    return invoke


def as_edgeos(broker, topic=INVOKE):
    """Publishes, and hears the answer on the caller's own reply topic."""
    client = broker.client("$edgeos/reply/planner")

    def invoke(body):
        client.publish(topic, request := envelope(body))
        wanted = request["header"]["correlation_id"]
        reply = client.wait_for(
            "$edgeos/reply/planner", lambda m: m["header"].get("correlation_id") == wanted
        )
        return _body_of(reply, request)

    return invoke


def _body_of(reply, request):
    expected = {
        "source": AGENT,
        "destination": "planner",
        "message_type": "invoke_response",
        "version": "2.0",
    }
    expected["correlation_id"] = request["header"]["correlation_id"]
    assert expected.items() <= reply["header"].items()
    assert type(reply["header"]["timestamp"]) is int
    return reply["body"]
