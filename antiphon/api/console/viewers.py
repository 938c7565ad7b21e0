"""Who is at the console and what they may reach. Every route that acts for someone starts here."""

from dataclasses import dataclass
from typing import Annotated
from urllib.parse import urlsplit

from fastapi import Depends, Path, Response
from starlette.requests import HTTPConnection

from antiphon.api.state import services_of
from antiphon.control.access import SCOPES, Caller
from antiphon.control.administration import Administration
from antiphon.control.errors import Forbidden, NotFound, Unauthorized
from antiphon.control.services import Services
from antiphon.control.shapes import NO_CONTROLS
from antiphon.control.store import projects, sign_ins
from antiphon.control.store.sign_ins import Viewer
from antiphon.control.vault import digest

COOKIE = "antiphon_sign_in"


@dataclass(frozen=True, kw_only=True)
class ConsoleCaller(Caller):
    viewer: Viewer

    @property
    def actor(self) -> str:
        return self.viewer.actor


def set_cookie(services: Services, response: Response, name: str, value: str, seconds: int) -> None:
    """Zero seconds removes it. It is Lax, since the provider sends the browser back from another site."""
    url = urlsplit(services.settings.url)
    path, secure = f"{url.path}/console", url.scheme == "https"
    response.set_cookie(name, value, seconds, path=path, secure=secure, httponly=True, samesite="lax")


def administration(services: Services, actor: str) -> Administration:
    return Administration(services.settings, services.store, services.vault, actor)


async def from_own_page(connection: HTTPConnection) -> Services:
    """Browsers name the origin of every socket and of every request that can change something."""
    services = services_of(connection)
    settings = services.settings
    if connection.scope.get("method") != "GET" and connection.headers.get("origin") != settings.origin:
        raise Forbidden(f"Open the console at {settings.url}/console, or set --public-url to its address.")
    return services


async def find_viewer(connection: HTTPConnection) -> Viewer | None:
    """Nothing is cached, so a removal holds at once on every replica."""
    services, cookie = await from_own_page(connection), connection.cookies.get(COOKIE)
    return await services.store.read(sign_ins.find_viewer, digest(cookie)) if cookie else None


async def signed_in(connection: HTTPConnection) -> Viewer:
    if viewer := await find_viewer(connection):
        return viewer
    raise Unauthorized("You are signed out. Sign in again in another tab, then retry.")


async def super_admin(connection: HTTPConnection) -> Administration:
    viewer = await signed_in(connection)
    if not viewer.super_admin:
        raise Forbidden("This is for super admins.")
    return administration(services_of(connection), viewer.actor)


async def _in_project(
    connection: HTTPConnection, project: Annotated[str, Path(pattern=NO_CONTROLS)]
) -> ConsoleCaller:
    viewer = await signed_in(connection)
    found = await services_of(connection).store.read(projects.find, project)
    if found is None or not viewer.sees(found.id):
        raise NotFound("There is no such project.")
    if found.disabled and not viewer.super_admin:
        raise Forbidden("This project is disabled.")
    return ConsoleCaller(found, list(SCOPES), sign_in_id=viewer.sign_in_id, viewer=viewer)


OwnPage = Annotated[Services, Depends(from_own_page)]
SignedIn = Annotated[Viewer, Depends(signed_in)]
SuperAdmin = Annotated[Administration, Depends(super_admin)]
Member = Annotated[ConsoleCaller, Depends(_in_project)]
