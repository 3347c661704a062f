"""The measured table of libraries, and the searches that build it and that stand in for it."""

import random

import pytest

from jaxfix.libraries import measured
from jaxfix.libraries.search import Fit, newest_fitting
from jaxfix.model import names
from jaxfix.model.environment import Dist
from jaxfix.model.libraries import Span
from jaxfix.model.links import link_to
from jaxfix.probes.libraries import USES
from jaxfix.rules.ecosystem import KNOWN_LIBRARIES
from tools.measure import library_table, search
from tools.measure.search import Edge, Outcome

SPANS = [
    Span("1", "2023-01-01", "0.1", "0.2", None, "0.3"),
    Span("2", "2023-06-01", None, None),
    Span("3", "2024-01-01", "0.2", "0.3", "0.1", "0.4"),
    Span("4", "2024-06-01", "0.4", "0.5", None, None),
]
TABLE = measured.Table(["0.1", "0.2", "0.3", "0.4", "0.5"], {"lib": SPANS})


def specs(table, name, version):
    """What the table's patches ask of jax for one release."""
    own = names.version(version)
    patches = (patch for patch in table.patches() if patch.library == name)
    return [each.need.spec for each in patches if names.version(each.oldest) <= own <= names.version(each.newest)]


def test_only_a_failure_that_was_seen_is_a_limit():
    assert [specs(TABLE, "lib", version) for version in "1345"] == [["<0.3"], [">0.1", "<0.4"], [""], []]


def test_a_release_that_never_worked_is_like_the_next_that_did():
    assert specs(TABLE, "lib", "2") == specs(TABLE, "lib", "3")


@pytest.mark.parametrize(
    "version, jax, speaks",
    [("3", "0.3", True), ("3", "0.5", True), ("4", "0.9", True), ("4", "0.1", False), ("2", "0.2", False), ("5", "0.5", False)],
)  # fmt: skip
def test_the_table_is_silent_on_what_it_did_not_run(version, jax, speaks):
    assert TABLE.speaks_for(Dist("lib", version), jax) is speaks


def test_the_releases_for_one_jax():
    assert [span.version for span in TABLE.fitting("lib", "0.2")] == ["1", "3"]
    assert TABLE.unfit("lib", "0.2") == {"4"} and TABLE.unfit("lib", "0.9") == {"1", "3"}


def test_offline_the_working_releases_stand_in_with_the_floor_that_they_declare():
    found = {release.version: release.requires for release in TABLE.as_releases().releases("lib")}
    assert found == {"1": (), "3": (), "4": ("jax>=0.4",)}


def test_a_table_survives_its_file_and_a_later_format_is_refused():
    text = measured.dump(TABLE)
    assert vars(measured.load(text)) == vars(TABLE)
    with pytest.raises(ValueError, match="format 2"):
        measured.load(text.replace('"format": 1', '"format": 2'))


def test_every_known_library_has_a_use_and_rows():
    assert USES.keys() == KNOWN_LIBRARIES.keys()
    assert measured.bundled().libraries.keys() == library_table.LIBRARIES.keys() == USES.keys() - {"tfp-nightly"}
    for name, spans in measured.bundled().libraries.items():
        versions = [names.version(span.version) for span in spans]
        assert versions == sorted(versions) and any(span.oldest for span in spans), name
        assert all(span.covers(span.newest) for span in spans if span.oldest), name


@pytest.mark.parametrize(
    "library, jax, works",
    [
        ("tensorflow-probability 0.25.0", "0.6.2", True),
        ("tensorflow-probability 0.25.0", "0.7.0", False),
        ("numpyro 0.20.1", "0.9.2", True),
        ("numpyro 0.20.1", "0.10.0", False),
        ("flax 0.7.5", "0.4.26", False),
        ("flax 0.12.9", "0.11.2", False),
        ("orbax-checkpoint 0.11.13", "0.8.0", False),
        ("orbax-checkpoint 0.11.24", "0.5.3", False),
        ("dm-haiku 0.0.17", "0.4.33", False),
        ("dm-haiku 0.0.17", "0.4.38", True),
        ("blackjax 1.3", "0.4.25", False),
    ],
)
def test_the_bundled_table_agrees_with_what_users_have_met(library, jax, works):
    dist, table = Dist(*library.split()), measured.bundled()
    assert table.span(dist).covers(jax) is works
    assert names.admits(",".join(specs(table, dist.name, dist.version)), jax) is works


@pytest.mark.parametrize("seed", range(30))
def test_the_measurement_finds_every_edge_in_a_fraction_of_the_trials(seed):
    rng, jaxes, count = random.Random(seed), 50, 40
    homes = sorted(rng.randrange(jaxes) for _ in range(count))
    walls = sorted({0, jaxes, *rng.sample(range(jaxes), 5)})
    oldest = [max(wall for wall in walls if wall <= home) for home in homes]
    newest = [min(wall for wall in walls if wall > home) - 1 for home in homes]
    declared_floor = rng.choice([0, oldest[0]])
    tried = set()

    def trial(release, jax):
        tried.add((release, jax))
        return Outcome.WORKS if oldest[release] <= jax <= newest[release] else Outcome.FAILS

    grid = search.Grid(jaxes, homes, trial, is_declared=lambda release, jax: jax >= declared_floor)
    assert search.edges(grid, search.OLDER) == [Edge(jax, jax > declared_floor) for jax in oldest]
    assert search.edges(grid, search.NEWER) == [Edge(jax, jax < jaxes - 1) for jax in newest]
    assert len(tried) < jaxes * count / 6


def test_a_release_that_never_works_has_no_edge():
    grid = search.Grid(9, [2, 4, 6], lambda release, jax: Outcome.FAILS if release == 2 else Outcome.WORKS, lambda *_: True)  # fmt: skip
    assert search.edges(grid, search.NEWER) == [Edge(8, False), Edge(8, False), None]


@pytest.mark.parametrize("seed", range(60))
def test_the_newest_release_that_fits_is_found_whatever_the_dates_say(seed):
    rng = random.Random(seed)
    count = rng.randrange(60)
    first, last = sorted(rng.randrange(count + 1) for _ in range(2))
    has_dates = rng.random() < 0.5
    releases = [
        link_to(f"lib-{count - n}-py3-none-any.whl")._replace(uploaded=f"{2100 - n}" * has_dates) for n in range(count)
    ]
    tried = []

    def trial(release):
        tried.append(release)
        position = releases.index(release)
        return Fit.TOO_NEW if position < first else Fit.FITS if position < last else Fit.TOO_OLD

    found = newest_fitting(releases, trial, as_of=str(rng.randrange(2030, 2110)))
    assert found == (releases[first] if first < last else None)
    assert len(tried) == len(set(tried)) <= 14


def test_a_date_spares_trials():
    releases = [link_to(f"lib-{50 - n}-py3-none-any.whl")._replace(uploaded=str(2100 - n)) for n in range(50)]
    tried = []

    def trial(release):
        tried.append(release)
        return Fit.FITS if int(release.version) <= 10 else Fit.TOO_NEW

    releases[3] = releases[3]._replace(uploaded="")
    assert newest_fitting(releases, trial, as_of="2060") == tried[0] == releases[40]
