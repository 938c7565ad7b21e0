"""Public routes that serve files and pages. None needs a key."""

from pathlib import Path

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse

from antiphon.api.rest.inputs import Worker
from antiphon.api.web import hosted, reference
from antiphon.api.web.assets import Asset, Folder
from antiphon.api.web.bundle import bundle

_FOLDER = Path(__file__).with_name("modules")
_MODULES = Folder(_FOLDER)
_ANY_SITE = {"Access-Control-Allow-Origin": "*", "Cross-Origin-Resource-Policy": "cross-origin"}
_SCRIPT = Asset(
    bundle(_FOLDER / "leadlock-voice.js").encode(),
    "text/javascript",
    _ANY_SITE | {"Cache-Control": "public, max-age=300"},
)

router = APIRouter(include_in_schema=False)


@router.get("/web/{name}")
async def module(request: Request, name: str) -> Response:
    return _MODULES.respond(request, name)


@router.get("/v1/leadlock-voice.js")
async def page_script(request: Request) -> Response:
    return _SCRIPT.respond(request)


@router.get("/d/{slug}")
async def demo_page(services: Worker, slug: str) -> Response:
    return await hosted.page(services, "demo", slug)


@router.get("/share/{slug}")
async def share_page(services: Worker, slug: str) -> Response:
    return await hosted.page(services, "share", slug)


@router.get("/llms.txt")
async def reference_index(services: Worker) -> Response:
    return PlainTextResponse(reference.index(services.settings.url))


@router.get("/llms-full.txt")
async def whole_reference(services: Worker) -> Response:
    return PlainTextResponse(reference.everything(services.settings.url))


@router.get("/docs/{name}")
async def reference_page(services: Worker, name: str) -> Response:
    return PlainTextResponse(reference.page(services.settings.url, name))
