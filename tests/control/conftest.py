from tests.api.conftest import api, database, postgres, start_api  # noqa: F401
