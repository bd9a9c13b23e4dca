"""What the second release adds to the schema."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    _add_board_versions()


def _add_board_versions() -> None:
    for table in ("projects", "items", "comments"):
        op.add_column(table, sa.Column("version", sa.BigInteger(), server_default="1", nullable=False))
        op.add_column(table, sa.Column("field_versions", sa.Text(), nullable=True))
    op.add_column("items", sa.Column("editor_ids", sa.Text(), nullable=True))
