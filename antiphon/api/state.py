"""How a route or a socket reaches its worker's services."""

from starlette.requests import HTTPConnection

from antiphon.control.services import Services


def services_of(connection: HTTPConnection) -> Services:
    return connection.app.state.services
