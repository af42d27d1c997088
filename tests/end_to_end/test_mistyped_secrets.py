"""A slip in the YAML around a password does not put the password in the log."""

import pytest


@pytest.mark.parametrize("entry", ["password: *hunter2", "password:hunter2"])
def test_a_mistyped_password_is_not_quoted(run, entry):
    daemon = run({})
    assert not daemon.reload(f"uplinks: [{{id: up, url: 'nats://127.0.0.1', {entry}}}]")
    assert "hunter2" not in daemon.log
