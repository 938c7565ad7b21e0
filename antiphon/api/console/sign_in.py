"""Signing in by a link or through the provider, asking for access, and signing out."""

import contextlib
import dataclasses
import json
import time
from collections.abc import AsyncIterator
from typing import Annotated, Any

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.responses import RedirectResponse
from pydantic import Field

from antiphon.api.console.oidc import Provider
from antiphon.api.console.viewers import COOKIE, OwnPage, SignedIn, find_viewer, set_cookie
from antiphon.api.rest.inputs import body
from antiphon.control.errors import NotFound, Unauthorized
from antiphon.control.services import Services
from antiphon.control.shapes import Ok, Shape
from antiphon.control.store import members, projects, sign_ins
from antiphon.control.vault import digest, new_token
from antiphon.errors import AntiphonError

# Sealed, and short-lived: a sign-in in progress, then its problem or the stranger who may ask for access.
VISIT_COOKIE = "antiphon_visit"
VISIT_SECONDS = 900


class UsedLink(Shape):
    token: str


class AccessRequest(Shape):
    note: str = Field("", max_length=1_000, pattern=r"^[^\x00]*$")


@contextlib.asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    settings = app.state.services.settings
    app.state.provider = Provider(settings) if settings.oidc_issuer else None
    yield


router = APIRouter(lifespan=_lifespan)


@router.get("/me")
async def me(services: OwnPage, request: Request) -> dict[str, Any]:
    server = {"url": services.settings.url, "provider": services.settings.oidc_issuer}
    viewer = await find_viewer(request)
    if viewer is None:
        visit = _read_visit(services, request)
        stranger = visit.get("stranger", {}).get("email")
        return server | {"signedIn": False, "problem": visit.get("problem"), "stranger": stranger}
    seen = [project for project in await services.store.read(projects.every) if viewer.sees(project.id)]
    return server | {
        "signedIn": True,
        "signInId": viewer.sign_in_id,
        "email": viewer.email,
        "superAdmin": viewer.super_admin,
        "projects": [{"id": each.id, "name": each.name, "disabled": each.disabled} for each in seen],
    }


@router.post("/link")
async def use_link(
    services: OwnPage, link: Annotated[UsedLink, body(UsedLink)], request: Request, response: Response
) -> Ok:
    viewer = await find_viewer(request)
    if viewer and viewer.super_admin:  # they gain nothing from it, and it may be meant for someone else
        return Ok()
    cookie, seconds = new_token("signin"), services.limits.sign_in_seconds
    if await services.store.write(sign_ins.use_link, digest(link.token), digest(cookie), seconds):
        set_cookie(services, response, COOKIE, cookie, seconds)
    elif viewer is None:
        raise Unauthorized("This link was already used or has expired.")
    return Ok()


@router.get("/oidc/start")
async def start(services: OwnPage, request: Request) -> Response:
    flow: dict[str, Any] = {}
    try:
        return _with_visit(services, await _provider(request).redirect(request, flow), flow=flow)
    except AntiphonError as error:
        return _with_visit(services, _to_console(services), problem=str(error))


@router.get("/oidc/callback")
async def callback(services: OwnPage, request: Request) -> Response:
    response, cookie, seconds = _to_console(services), new_token("signin"), services.limits.sign_in_seconds
    try:
        person = await _provider(request).person(request, _read_visit(services, request).get("flow", {}))
        if await services.store.write(members.sign_in, person, digest(cookie), seconds):
            set_cookie(services, response, COOKIE, cookie, seconds)
            set_cookie(services, response, VISIT_COOKIE, "", 0)
            return response
        if person.email is None:
            raise Unauthorized("The provider has not verified this account's email address.")
    except AntiphonError as error:
        return _with_visit(services, response, problem=str(error))
    return _with_visit(services, response, stranger=dataclasses.asdict(person))


@router.post("/access-requests")
async def request_access(
    services: OwnPage, wanted: Annotated[AccessRequest, body(AccessRequest)], request: Request
) -> Ok:
    stranger = _read_visit(services, request).get("stranger")
    if stranger is None:
        raise Unauthorized("Sign in again to ask for access.")
    person = members.Person(**stranger)
    await services.store.write(members.request_access, person, wanted.note, services.limits.access_requests)
    return Ok()


@router.post("/sign-out")
async def sign_out(services: OwnPage, viewer: SignedIn, response: Response) -> Ok:
    await services.store.write(sign_ins.remove, viewer.actor, viewer.sign_in_id)
    set_cookie(services, response, COOKIE, "", 0)
    return Ok()


def _provider(request: Request) -> Provider:
    if request.app.state.provider is None:
        raise NotFound("This server has no OpenID provider.")
    return request.app.state.provider


def _to_console(services: Services) -> Response:
    return RedirectResponse(f"{services.settings.url}/console", 303)


def _with_visit(services: Services, response: Response, **visit: object) -> Response:
    sealed = services.vault.seal(VISIT_COOKIE, json.dumps(visit | {"until": time.time() + VISIT_SECONDS}))
    set_cookie(services, response, VISIT_COOKIE, sealed, VISIT_SECONDS)
    return response


def _read_visit(services: Services, request: Request) -> dict[str, Any]:
    visit = json.loads(services.vault.open(VISIT_COOKIE, request.cookies.get(VISIT_COOKIE, "")) or "{}")
    return visit if visit.get("until", 0) > time.time() else {}
