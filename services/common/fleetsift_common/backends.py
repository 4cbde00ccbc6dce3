"""The log, catalog and bucket that the settings name."""

from fleetsift.store import open_store
from fleetsift_common.catalog.backlog import Backlog
from fleetsift_common.catalog.database import Database
from fleetsift_common.catalog.edits import Edits
from fleetsift_common.catalog.episodes import Episodes
from fleetsift_common.catalog.erasures import Erasures
from fleetsift_common.catalog.overrides import Overrides
from fleetsift_common.catalog.releases import Releases
from fleetsift_common.catalog.sessions import Sessions
from fleetsift_common.catalog.splits import SplitPositions
from fleetsift_common.catalog.summaries import StoredSummaries
from fleetsift_common.catalog.tasks import Tasks
from fleetsift_common.catalog.tokens import Tokens
from fleetsift_common.log import open_log
from fleetsift_common.settings import Settings


class Backends:
    """Nothing is contacted until it is used."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.log = open_log(settings)
        self.store = open_store(settings.bucket or settings.data_dir / "bucket", settings)
        self.database = Database(settings)
        self.episodes = Episodes(self.database)
        self.backlog = Backlog(self.database)
        self.tasks = Tasks(self.database)
        self.overrides = Overrides(self.database, self.store)
        self.edits = Edits(self.database, self.store)
        self.splits = SplitPositions(self.database, self.store)
        self.releases = Releases(self.database)
        self.summaries = StoredSummaries(self.database)
        self.erasures = Erasures(self.database, self.store)
        self.tokens = Tokens(self.database, self.store)
        self.sessions = Sessions(self.database)
        self.journals = [each.journal for each in (self.erasures, self.overrides, self.edits, self.splits, self.tokens)]

    def __enter__(self) -> "Backends":
        return self

    def __exit__(self, *_: object) -> None:
        self.log.close()
        self.database.close()

    def set_up(self) -> None:
        """Create what is missing and migrate the catalog. Safe to repeat, also from several processes."""
        self.database.migrate()
        self.store.create()
        self.log.create()
