"""What each robot has sent lately, for the console."""

from datetime import datetime
from typing import NamedTuple

import sqlalchemy as sa

from fleetsift_common.catalog.database import Database
from fleetsift_common.catalog.schema import episodes
from fleetsift_common.catalog.tokens import LOCAL


class Intake(NamedTuple):
    """What one robot sent in one hour."""

    robot_id: str
    """For an episode that names none, the credential that sent it, if there was one."""
    last: datetime
    episodes: int


def hourly_intake(database: Database, since: datetime) -> list[Intake]:
    hour = sa.cast(sa.extract("epoch", episodes.c.received_at), sa.BigInteger) // sa.literal_column("3600", sa.Integer)
    groups = (episodes.c.robot_id, episodes.c.uploader)
    query = sa.select(*groups, sa.func.max(episodes.c.received_at), sa.func.count()).where(
        episodes.c.received_at >= since
    )
    with database.reading() as connection:
        rows = connection.execute(query.group_by(*groups, hour)).all()
    return [Intake(row.robot_id or ("" if row.uploader == LOCAL else row.uploader), *row[2:]) for row in rows]
