"""Helpers for tests of the API."""

from collections.abc import Callable
from dataclasses import dataclass

import httpx
import pytest

from antiphon.control.services import Services
from antiphon.control.tenancy.access import SCOPES

API_KEY = "project-key-for-tests"
ADMIN_KEY = "operator-key-for-tests"
CONFIG = {"instructions": "Answer briefly."}

on_both_databases = pytest.mark.parametrize("database", ["sqlite", "postgresql"], indirect=True)


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


def ok(response, status=200):
    assert response.status_code == status, response.text
    return response.json()


def refused(response, status):
    """The message of an error response."""
    body = ok(response, status)
    assert list(body) == ["error"]
    return body["error"]


@dataclass
class Api:
    url: str
    http: httpx.AsyncClient  # with the default project's all-scopes key
    admin: httpx.AsyncClient
    services: Services
    talk_link: str
    drain: Callable  # does what SIGTERM does, and waits for the worker to stop

    @property
    def origin(self):
        return self.services.settings.origin

    async def create_session(self, headers=None, **fields):
        source = {} if "agent" in fields else {"config": CONFIG}
        body = {"subject": "user", "origin": self.origin} | source | fields
        return await self.http.post("/v1/sessions", json=body, headers=headers)

    async def ticket(self, config=None, subject="user", **fields):
        return ok(
            await self.create_session(subject=subject, **fields, **{"config": config} if config else {}), 201
        )

    async def change_project(self, project="default", **fields):
        return ok(await self.admin.patch(f"/v1/admin/projects/{project}", json=fields))

    async def new_key(self, project="default", scopes=SCOPES, **fields):
        body = {"scopes": scopes, **fields}
        return ok(await self.admin.post(f"/v1/admin/projects/{project}/keys", json=body), 201)

    async def new_project(self, name="other", **fields):
        """Headers with an all-scopes key for it."""
        body = {"name": name, "origins": [self.origin], **fields}
        ok(await self.admin.post("/v1/admin/projects", json=body), 201)
        return bearer((await self.new_key(name))["key"])
