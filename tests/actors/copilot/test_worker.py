import sys
from unittest.mock import Mock

from fieldhand.actors.copilot import skills
from fieldhand.actors.copilot.task_inputs import DOCUMENT, PAYLOAD
from fieldhand.actors.copilot.worker import Job, Worker


async def parsed(folder, document):
    (folder / PAYLOAD).write_text("{}")
    (folder / DOCUMENT).write_bytes(document)
    worker = Worker(Mock())
    try:
        return worker._run(Job("task", "doc-parse", str(folder), b"", True))
    finally:
        await worker.close()


async def test_a_proposal_too_large_for_the_core_fails_in_the_host(tmp_path, monkeypatch):
    monkeypatch.setattr(skills, "LARGEST_PROPOSAL", 100)
    outcome = await parsed(tmp_path, b"Tag Name,Address,Data Type\nVoltage,400001,Float\n")
    assert (outcome.result, "send a part" in outcome.message) == (None, True)


async def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr("resource.getrlimit", lambda _: (1 << 30, 1 << 30))  # as in the AI host
    monkeypatch.delitem(sys.modules, "fieldhand.knowledge.documents.containers.pdf", raising=False)
    for name in ("pypdfium2", "pypdfium2.raw"):
        monkeypatch.setitem(sys.modules, name, None)
    assert "fieldhand[documents]" in (await parsed(tmp_path, b"%PDF-1.4")).message
