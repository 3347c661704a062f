"""The finder in this process, with no planner and no pip."""

import os
import sys
from types import SimpleNamespace

import pytest

from jaxfix.index.repository import Repository
from jaxfix.index.store import Store
from jaxfix.model.environment import Environment
from jaxfix.model.errors import JaxfixError
from jaxfix.model.options import PipOptions, Sources
from jaxfix.model.platforms import Platform
from jaxfix.model.progress import Progress


class Finder(Progress):
    """Each call is a command of its own, and only the cache lasts. Keywords are fields of Sources."""

    def __init__(self, folder, index_url=None, **settings):
        usual = {"cert": os.environ["REQUESTS_CA_BUNDLE"], "legacy_index": "none", "retries": 0}
        self.sources, self.downloads = Sources(index_url, **{**usual, **settings}), folder / "downloads"
        self.notes = []
        self.note = self.notes.append

    def open(self, fetching=False, **settings):
        self.notes.clear()
        environment = Environment(Platform(sys.version_info[:3]), {})
        options = PipOptions(self.sources._replace(**settings))
        pip = SimpleNamespace(options=options, progress=self, environment=environment, downloads=str(self.downloads))
        return Repository(pip, fetching)

    def releases(self, name, **settings):
        with self.open(**settings) as repository:
            return repository.releases(name)

    def versions(self, name, **settings):
        return [release.version for release in self.releases(name, **settings)]

    def requirements(self, name, **settings):
        """Those of the newest release."""
        with self.open(**settings) as repository:
            release = repository.releases(name)[0]
            return repository.described(release, next(iter(release.files))).requires

    def failure(self, name, **settings):
        with pytest.raises(JaxfixError) as raised:
            self.releases(name, **settings)
        return raised.value

    def store(self):
        return Store(self.sources)

    def cached(self, name):
        releases = self.store().cached(name)
        return releases and [release.version for release in releases]
