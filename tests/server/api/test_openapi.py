"""Schemathesis against the running server. `FUZZ_EXAMPLES=200` makes a longer run."""

import asyncio
import os

import pytest
import requests
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from schemathesis import GenerationMode

from tests.workspace.board import remote
from tests.workspace.board.surface import NAMES, furnished, is_reference, references, rows_of

office = remote.office

EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", "4"))


def cases_of(operation):
    cases = []

    @given(operation.as_strategy(GenerationMode.POSITIVE) | operation.as_strategy(GenerationMode.NEGATIVE))
    @settings(
        max_examples=EXAMPLES,
        derandomize=True,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    def collect(case):
        cases.append(case)

    collect()
    return cases


def aim(case, reference):
    """Points a generated case at things that exist, so that it gets past the 404."""
    case.path_parameters = {name: NAMES.get(name, reference) for name in case.path_parameters or ()}
    for fields in (case.query, case.body):
        if isinstance(fields, dict):
            fields.update({name: reference for name in fields if is_reference(name)})


def fuzz(url, document, tokens, known):
    """Returns each request as its operation, its status and its case."""
    answers = []

    def send(case):
        if "adapter_id" in (case.path_parameters or ()):
            case.path_parameters["adapter_id"] = NAMES["adapter_id"]
        for token in tokens:
            request = case.as_transport_kwargs(url)
            request["headers"]["Authorization"] = f"Bearer {token}"
            with session.request(**request, stream=True, allow_redirects=False, timeout=remote.WAIT_S) as response:
                answers.append((case.operation.label, response.status_code, request))
            if response.status_code != 403:
                break
        return response.status_code

    found = [result.ok() for result in schemathesis.openapi.from_dict(document).get_all_operations()]
    # Deleting comes last, from the inside out, so that the others have something to work on.
    found.sort(key=lambda it: (it.method.upper() == "DELETE", "/projects/" in it.path, "comments" not in it.path))
    with requests.Session() as session:
        session.trust_env = False
        for operation in found:
            candidates = known
            for case in cases_of(operation):
                if send(case) not in (400, 404) or not (case.path_parameters or case.query or case.body):
                    continue
                for reference in candidates:
                    aim(case, reference)
                    status = send(case)
                    if status != 404:
                        candidates = candidates if status == 400 else [reference]
                        break
    return answers


# The server shares this process, and its backoff draws from `random` while cases are being generated.
@pytest.mark.filterwarnings("ignore:Do not use the `random` module")
@pytest.mark.timeout(600)
async def test_no_generated_request_gets_a_server_error(office):
    document = (await office.api(None).request("GET", "/api/openapi.json")).json()
    async with furnished(office) as tokens:
        known = references(await office.store.read(rows_of, office.workspace_id))
        answers = await asyncio.to_thread(fuzz, office.url, document, tokens, known)

    assert [answer for answer in answers if answer[1] >= 500] == []
    succeeded = {label for label, status, _ in answers if status == 200}
    assert {"POST /api/events", "POST /api/projects/{uuid}/tasks", "PATCH /api/tasks/{uuid}"} <= succeeded
