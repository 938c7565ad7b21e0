"""Demos and shares."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "doors",
        sa.Column("slug", sa.Text(), primary_key=True),
        sa.Column("kind", sa.Text(), primary_key=True),
        sa.Column("project_id", sa.Text(), sa.ForeignKey("projects.id"), nullable=False),
        sa.Column("settings", sa.JSON(), nullable=False),
    )
    op.create_index("doors_by_project", "doors", ["project_id", "kind", "slug"])
