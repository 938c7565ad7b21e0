import asyncio
import json

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from antiphon.conversation.tools.schema import check_schema, find_problem
from antiphon.errors import InvalidInput


def holding(schema, **more):
    return {"type": "object", "properties": {"x": schema}, "additionalProperties": False, **more}


@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        (holding({"type": "string", "maxLength": 3}), "été", "long"),
        (holding({"enum": ["a", "b"]}), "a", "c"),
        (holding({"pattern": r"^\d+$"}), "12", "12\n"),
        (holding({"pattern": r"^(?!\.)\p{L}+$"}), "Zoë", ".a"),
        (holding({"type": "string", "format": "email"}), "formats are not checked", 1),
        (holding({"$ref": "#/$defs/n"}, **{"$defs": {"n": {"type": "integer"}}}), 1, 1.5),
        (holding({"$ref": "#"}), {"x": {}}, {"y": 1}),
        (
            holding({"items": [{"type": "null"}]}, **{"$schema": "http://json-schema.org/draft-07/schema#"}),
            [None],
            [0],
        ),
    ],
)
async def test_arguments_are_held_to_the_schema(schema, good, bad):
    check_schema(schema)
    assert await find_problem(schema, {"x": good}) is None
    assert (await find_problem(schema, {"x": bad})).startswith("x")


@pytest.mark.parametrize(
    "broken", [{"type": "text"}, {"pattern": "("}, {"$ref": "#/nowhere"}, {"minimum": "1"}]
)
def test_a_broken_schema_is_refused(broken):
    with pytest.raises(InvalidInput, match="JSON Schema"):
        check_schema(holding(broken))


async def test_nothing_is_fetched(tmp_path):
    fetched = []

    async def serve(request):
        fetched.append(request.path)
        return web.json_response({})

    file = tmp_path / "schema.json"
    file.write_text(json.dumps({}))
    async with RawTestServer(serve) as server:
        url = str(server.make_url("/schema.json"))
        for schema in (holding({"$ref": url}), holding({"$ref": file.as_uri()}), {"$schema": url}):
            with pytest.raises(InvalidInput):
                await asyncio.to_thread(check_schema, schema)
    assert not fetched


async def test_a_costly_schema_fails_alone():
    costly = holding({"pattern": "(?=.*)" * 200 + "(?=x)"})
    problems = await asyncio.gather(
        find_problem(costly, {"x": "a" * 16_000}), *(find_problem(holding({}), {"x": 1}) for _ in range(8))
    )
    assert problems == ["the schema is too costly to apply", *[None] * 8]
