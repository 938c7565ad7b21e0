import contextlib
import time
from pathlib import Path

import sqlalchemy as sa
from alembic import command
from alembic.config import Config

from antiphon.control.settings import ApiSettings
from antiphon.control.store import audit, migrate, projects, sign_ins
from antiphon.control.store.database import Store
from antiphon.control.tenancy.admin_shapes import NewProject
from tests.api.support import on_both_databases


@on_both_databases
def test_earlier_sign_ins_and_audit_entries_survive_and_gain_no_rights(database):
    database["data_dir"].mkdir()
    config = Config()
    config.set_main_option("script_location", str(Path(migrate.__file__).with_name("migrations")))
    with contextlib.closing(Store(ApiSettings(**database))) as store:
        with store.transaction() as db:
            config.attributes["connection"] = db
            command.upgrade(config, "0002")
            projects.create(
                db,
                "test",
                "shop",
                NewProject(name="Shop").model_dump(by_alias=False) | {"webhook_secret": ""},
            )
            db.execute(
                sa.text("INSERT INTO sign_ins VALUES ('old', 'shop', NULL, 'cookie', :until)"),
                {"until": time.time() + 600},
            )
        migrate.migrate(store)
        with store.transaction() as db:
            assert sign_ins.find_viewer(db, "cookie") == sign_ins.Viewer("old", None, False, ["shop"])
            audit.record(db, None, "test", "member.invite")
            assert [entry.action for entry in audit.page(db, None, 10, 10)] == [
                "member.invite",
                "project.create",
            ]
