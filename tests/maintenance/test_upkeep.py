"""The steps of the `upkeep` session do only what new releases call for. Installs and trials are made up."""

import random
import runpy

import pytest
from tiny_index import jax, release

from jaxfix.index import store
from jaxfix.libraries import jax_names, measured
from jaxfix.model.libraries import Name, Span
from jaxfix.model.links import link_to
from jaxfix.model.releases import Index
from jaxfix.rules import audited, rocm
from tools import new_releases
from tools.audit import catalog, command, stacks, vendors
from tools.audit.catalog import JaxRelease
from tools.measure import library_table, names_table, published
from tools.measure.published import Published
from tools.measure.search import Outcome

# The audit


class Audit:
    """jaxfix's command line is replaced, and all else is real."""

    def __init__(self, monkeypatch, folder):
        self.installed, self.passes, self.pins = [], True, {}
        self.record = folder / "audited.py"
        self.releases = [JaxRelease(version, version, (12,), ()) for version in ("0.6.2", "0.9.0", "0.99.0")]
        self.listed = [*jax("0.99.0"), *jax("0.6.3")]
        monkeypatch.setenv("JAXFIX_AUDIT_DIR", str(folder))
        monkeypatch.setattr(new_releases, "RECORD", self.record)
        monkeypatch.setattr(audited, "PASSED", {None: "0.6.2 0.9.0", 12: "0.6.2"})
        monkeypatch.setattr(catalog, "jax_releases", lambda: self.releases)
        monkeypatch.setattr(store, "snapshot", lambda: Index.of(self.listed))
        monkeypatch.setattr(command.Jaxfix, "_document", lambda _, *arguments: self._answer(arguments))
        monkeypatch.setattr(stacks, "SOURCES", [])
        for name in ("new_environment", "uv", "_python_for"):
            monkeypatch.setattr(stacks, name, lambda *_: "python")

    def _answer(self, arguments):
        if arguments[0] != "install":
            return {"level": "cpu", "passed": self.passes, "checks": []}
        (version,) = (word[len("jax==") :] for word in arguments if word.startswith("jax=="))
        self.installed.append(version)
        return {"backend": "cpu", "pins": {"jax": version, "jaxlib": version, **self.pins}}

    def recorded(self):
        return {major: listed.split() for major, listed in runpy.run_path(str(self.record))["PASSED"].items()}


@pytest.fixture
def audit(monkeypatch, tmp_path):
    return Audit(monkeypatch, tmp_path)


def test_only_new_releases_are_tried_and_a_pass_is_recorded(audit):
    audit.releases.append(JaxRelease("0.6.3", "0.6.3", (12,), ()))
    assert new_releases.main() == 0
    assert sorted(audit.installed) == ["0.6.3", "0.99.0"]
    assert audit.recorded() == {None: ["0.6.2", "0.6.3", "0.9.0", "0.99.0"], 12: ["0.6.2"]}


def test_with_nothing_new_nothing_is_installed(audit):
    audit.releases.pop()
    assert (new_releases.main(), audit.installed, audit.record.exists()) == (0, [], False)


def test_a_failed_smoke_test_records_nothing(audit, capsys):
    audit.passes = False
    assert (new_releases.main(), audit.record.exists()) == (1, False)
    assert "jax 0.99.0 on the CPU: the smoke test failed" in capsys.readouterr().out


@pytest.mark.parametrize(
    "line, pins, unknown",
    [("numpy", {"numpy": "3.0"}, "numpy 3"), ('jax-cuda14-plugin; extra == "cuda14"', {}, "jax-cuda14-plugin")],
)
def test_a_pass_is_not_recorded_if_that_would_end_a_warning(audit, capsys, line, pins, unknown):
    audit.listed, audit.pins = jax("0.99.0", needs=[line]), pins
    assert (new_releases.main(), audit.record.exists()) == (1, False)
    assert f"no rules for {unknown}" in capsys.readouterr().out


@pytest.mark.parametrize("floor, problems", [("12.1.105", 0), ("12.6.77", 1)])
def test_a_plugin_whose_floor_is_above_the_rules_is_a_contradiction(audit, floor, problems):
    audit.listed = [release("jax-cuda12-plugin 0.99.0", f'nvidia-cuda-runtime-cu12>={floor}; extra == "with-cuda"')]
    assert len(list(new_releases.beyond_the_rules({"jax-cuda12-plugin": "0.99.0"}))) == problems


def test_a_plugin_that_comes_later_than_its_jax_is_still_to_be_tried(audit):
    late = stacks.combinations([JaxRelease("0.9.0", "0.9.0", (12,), (12,))])
    assert {each.major for each in late if not new_releases.has_passed(each)} == {12}


def test_only_a_rocm_plugin_without_a_row_is_read(audit, monkeypatch, capsys):
    monkeypatch.setattr(rocm, "BUILDS", [row for row in rocm.BUILDS if row.major != 6])
    monkeypatch.setattr(vendors, "_read_wheels", lambda work, plugin: {"read": plugin.name})
    assert (new_releases.main(), audit.record.exists()) == (1, False)
    lines = [line for line in capsys.readouterr().out.splitlines() if "CONTRADICTION" in line]
    assert lines and all("jax-rocm60-plugin" in line for line in lines)


def test_the_record_is_as_the_session_writes_it_and_covers_the_snapshot():
    assert new_releases.record([]) == new_releases.RECORD.read_text(encoding="utf-8")
    assert [
        str(each) for each in stacks.combinations(catalog.jax_releases()) if not new_releases.has_passed(each)
    ] == []


def test_a_new_jax_needs_no_row_for_its_libtpu(audit):
    audit.listed = jax("0.99.0", needs=['libtpu==0.0.99.*; extra == "tpu"'])
    assert store.bundled().releases("libtpu")[0].version == "0.0.99"
    assert list(vendors.compare_tpu({"0.99.0": "libtpu==0.0.99.*"})) == []


# The tables


def publish(monkeypatch, **projects):
    """Each project maps its versions to their years."""

    def releases(name):
        listed = projects["jax" if name == "jaxlib" else name].items()
        return [
            Published(version, str(year), link_to(f"{name}-{version}-py3-none-any.whl")) for version, year in listed
        ]

    monkeypatch.setattr(published, "releases", releases)


def test_names_are_read_only_from_new_releases_wherever_they_fall(monkeypatch, tmp_path):
    sources, read = {"0.3": b"old = kept = 1", "0.3.1": b"fix = kept = 1", "0.4": b"kept = 1", "0.5": b"new = 1"}, []

    def table(work, old, *versions):
        publish(monkeypatch, jax=dict.fromkeys(versions, 2030))
        return jax_names.dump(*names_table.build(tmp_path / work, old))

    def files(release):
        read.append(release.version)
        return {"jax/__init__.py": sources[release.version]}

    monkeypatch.setattr(names_table, "_sources", files)
    extended = table("b", table("a", None, "0.3", "0.4"), *sources)
    assert read == ["0.3", "0.4", "0.3.1", "0.5"]
    assert extended == table("c", None, *sources)
    assert [jax_names.load(extended).has(Name("jax", ("kept",)), each) for each in sources] == [True, True, True, False]


class Bench:
    """`works` is given the library, its version and the jax."""

    def __init__(self, works):
        self.works, self.tried = works, []

    def stack(self, jax, minor):
        return [jax]

    def minor_for(self, release, jax):
        return 12

    def trial(self, release, jax, limits):
        self.tried.append((release.file.name, release.version, jax.version))
        return Outcome.WORKS if self.works(*self.tried[-1]) else Outcome.FAILS


@pytest.fixture
def measure(monkeypatch):
    def run(works, old, **projects):
        libraries = {"lib": (), "user": ("lib",)}
        monkeypatch.setattr(library_table, "LIBRARIES", {name: libraries[name] for name in projects if name != "jax"})
        publish(monkeypatch, **projects)
        bench = Bench(works)
        return library_table.measure(bench, old or measured.Table([], {}), workers=1), bench.tried

    return run


def years(*versions):
    return {str(version): 2030 + int(float(version)) for version in versions}


@pytest.mark.parametrize("seed", range(40))
def test_an_extended_table_is_the_one_that_measuring_anew_gives(measure, seed):
    rng = random.Random(seed)
    walls = sorted({0, 30, *rng.sample(range(30), 3), *rng.sample(range(25, 30), 1)})

    def works(name, version, jax):
        return not any(min(int(version), int(jax)) < wall <= max(int(version), int(jax)) for wall in walls)

    now = {"jax": years(*range(30)), "lib": years(*sorted(rng.sample(range(30), 20)))}
    late = str(rng.randrange(1, 25))  # a fix to an older series
    then = {name: {v: year for v, year in listed.items() if int(v) < 27 and v != late} for name, listed in now.items()}
    old, _ = measure(works, None, **then)
    new, tried = measure(works, old, **now)
    assert vars(new) == vars(measure(works, None, **now)[0])
    assert [each for each in tried if each[1] in then["lib"] and each[2] in then["jax"]] == []
    assert measure(works, new, **now)[1] == []


def test_a_new_jax_that_breaks_nothing_takes_two_trials(measure):
    old, _ = measure(lambda *_: True, None, jax=years(1, 2), lib=years(*range(40)))
    new, tried = measure(lambda *_: True, old, jax=years(1, 2, 3), lib=years(*range(40)))
    assert sorted(tried) == [("lib", "0", "3"), ("lib", "39", "3")]
    assert {span.newest for span in new.libraries["lib"]} == {"3"}


def test_a_library_is_tried_again_once_its_dependency_serves_the_jax(measure):
    def works(name, version, jax):
        return jax == "1" or (name, version) == ("lib", "2")

    old, _ = measure(works, None, jax=years(1, 2), lib=years(1), user=years(1))
    assert old.libraries["user"][0].fails_from == "2"
    now = {"jax": years(1, 2), "lib": years(1, 2), "user": years(1)}
    new, _ = measure(lambda name, *pair: name == "user" or works(name, *pair), old, **now)
    assert new.libraries["user"] == [Span("1", "2031", "1", "2")]
    assert list(library_table.changes(old, new)) == ["lib 2: jax 1 to 2", "user 1: jax 1 to 2"]
    still_failing, _ = measure(works, old, **now)
    assert still_failing.libraries["user"] == old.libraries["user"] and measure(works, still_failing, **now)[1] == []


def test_a_release_that_came_before_its_jax_is_tried_again_and_a_withdrawn_one_goes(measure):
    def works(name, version, jax):
        return (version, jax) == ("2", "3")

    old, _ = measure(works, None, jax=years(1, 2), lib=years(0, 1, 2))
    new, tried = measure(works, old, jax=years(1, 2, 3), lib=years(1, 2))
    assert {version for _, version, _ in tried} == {"2"}
    assert list(library_table.changes(old, new)) == ["jax: added 3", "lib 2: jax 3 to 3", "lib: gone 0"]
