import asyncio
import os
import subprocess
import sys

import pytest

from tests.api.support import ADMIN_KEY, API_KEY, ok

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"


async def test_the_document_states_bodies_bounds_and_scopes(start_api):
    api = await start_api(limits={"speech_chars": 77})
    document = ok(await api.http.get("/openapi.json", headers={"Authorization": ""}))
    schemas, create = document["components"]["schemas"], document["paths"]["/v1/sessions"]["post"]
    assert create["security"] == [{"projectKey": ["sessions:write"]}]
    assert list(create["responses"]) == ["201", "4XX", "5XX"]
    assert schemas["Ticket"]["required"] == ["id", "url", "token", "expiresIn", "protocol"]
    assert schemas["SpeechRequest"]["properties"]["text"]["maxLength"] == 77


async def test_the_document_describes_openais_routes_apart_from_our_own(start_api):
    api = await start_api(limits={"openai_speech_chars": 88})
    document = ok(await api.http.get("/openapi.json"))
    paths, schemas = document["paths"], document["components"]["schemas"]

    def schema_of(part, media_type="application/json"):
        return schemas[part["content"][media_type]["schema"]["$ref"].rpartition("/")[2]]

    speech, upload = paths["/v1/audio/speech"]["post"], paths["/v1/audio/transcriptions"]["post"]
    assert speech["security"] == upload["security"] == [{"projectKey": ["speech:write"]}]
    assert schema_of(speech["requestBody"])["properties"]["input"]["maxLength"] == 88
    assert "text" in schema_of(paths["/v1/speech"]["post"]["requestBody"])["properties"]
    form = schema_of(upload["requestBody"], "multipart/form-data")
    assert form["required"] == ["file"] and "srt" in form["properties"]["response_format"]["enum"]
    assert schema_of(paths["/v1/models"]["get"]["responses"]["4XX"])["required"] == ["error"]
    assert schemas["OpenAiProblem"]["required"] == list(ok(await api.http.get("/v1/models/no"), 404)["error"])
    names = [operation["operationId"] for path in paths.values() for operation in path.values()]
    assert len(names) == len(set(names))


@pytest.mark.parametrize(
    "database, phases, examples",
    [
        ("postgresql", "fuzzing", 3),
        pytest.param("sqlite", "coverage,fuzzing", 100, marks=pytest.mark.slow),
        pytest.param("postgresql", "coverage,fuzzing", 100, marks=pytest.mark.slow),
    ],
    indirect=["database"],
)
async def test_schemathesis_finds_no_server_error(start_api, tmp_path, phases, examples):
    api = await start_api(llm_api_key="unused", limits={"speech_chars": 20, "openai_speech_chars": 20})
    await api.new_project("target")
    (tmp_path / "schemathesis.toml").write_text(
        f"""
        parameters = {{ "path.project" = "target" }}
        auth.openapi.projectKey.bearer = "{API_KEY}"
        auth.openapi.operatorKey.bearer = "{ADMIN_KEY}"
        """
    )
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{api.url}/openapi.json", "--seed=1"]
    command += [f"--checks={CHECKS}", f"--phases={phases}", f"--max-examples={examples}"]
    command += ["--suppress-health-check=all", "--request-timeout=120", "--exclude-path=/v1/keys/{id}"]
    run = await asyncio.to_thread(
        subprocess.run,
        command,
        cwd=tmp_path,
        env=os.environ | {"NO_PROXY": "*"},
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0 and "Authentication failed" not in run.stdout, run.stdout + run.stderr
    actions = {entry["action"] for entry in ok(await api.admin.get("/v1/admin/audit"))}
    assert len(actions) > 3, "the run changed too little to have been let in"
