"""Members, access requests and drafts. Sign-ins and audit entries need no project."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_table(
        "members",
        sa.Column("id", sa.Text(), primary_key=True),
        sa.Column("email", sa.Text(), nullable=False, unique=True),
        sa.Column("super_admin", sa.Boolean(), nullable=False),
        sa.Column("invited_until", sa.Double()),
        sa.Column("identity", sa.Text(), unique=True),
        sa.Column("name", sa.Text()),
        sa.Column("signed_in_at", sa.Double()),
    )
    op.create_table(
        "memberships",
        sa.Column("member_id", sa.Text(), sa.ForeignKey("members.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("project_id", sa.Text(), sa.ForeignKey("projects.id"), primary_key=True),
    )
    op.create_table(
        "access_requests",
        sa.Column("id", sa.Text(), primary_key=True),
        sa.Column("email", sa.Text(), nullable=False, unique=True),
        sa.Column("name", sa.Text()),
        sa.Column("note", sa.Text(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
    )
    op.create_table(
        "drafts",
        sa.Column("project_id", sa.Text(), sa.ForeignKey("projects.id"), primary_key=True),
        sa.Column("id", sa.Text(), primary_key=True),
        sa.Column("revision", sa.Text(), nullable=False),
        sa.Column("base_version", sa.Integer()),
        sa.Column("saved_by", sa.Text(), nullable=False),
        sa.Column("saved_at", sa.Double(), nullable=False),
        sa.Column("config", sa.JSON(), nullable=False),
    )
    with op.batch_alter_table("sign_ins") as sign_ins:
        sign_ins.alter_column("project_id", nullable=True)
        sign_ins.add_column(sa.Column("member_id", sa.Text()))
        sign_ins.create_foreign_key("sign_ins_member", "members", ["member_id"], ["id"], ondelete="CASCADE")
    with op.batch_alter_table("audit") as audit:
        audit.alter_column("project_id", nullable=True)
