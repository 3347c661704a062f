"""Seeded graphs of tiny wheels, and a judge of their solutions that shares no code with pip or jaxfix."""

import random
from functools import lru_cache
from typing import NamedTuple

import wheels
from packaging.requirements import Requirement
from packaging.version import Version

NAMES = ("ash", "birch", "cedar", "elm", "fir", "hazel", "larch", "oak-tree")
# Each is true or false for every Python that runs the tests, so a seed means the same everywhere.
TRUE_MARKERS = ('python_version >= "3.7"', 'os_name == "posix"')
FALSE_MARKERS = ('python_version < "3.7"', 'sys_platform == "win32"')
THIS_PYTHON, OTHER_PYTHON = ">=3.7", "<3.7"


class Release(NamedTuple):
    name: str
    version: str
    requires: tuple = ()
    python: str = ""
    yanked: bool = False

    def __str__(self):
        notes = ["yanked"] * self.yanked + [f"Python {self.python}"] * bool(self.python)
        return f"{self.name} {self.version}" + "".join(f" ({note})" for note in notes) + f": {list(self.requires)}"

    @property
    def is_pre(self):
        return Version(self.version).is_prerelease

    @property
    def is_plain(self):
        """Whether any requirement that admits its version may have it."""
        return not (self.yanked or self.is_pre or self.python == OTHER_PYTHON)

    def needs(self, extra):
        return _applicable(self.requires, extra)

    def build(self, folder):
        return wheels.build(folder, self.name, self.version, self.requires, python=self.python)


# One release of each, so that jaxfix's rules have nothing to choose.
STACK = (
    Release("jax", "0.8.0", ("jaxlib==0.8.0", "numpy")),
    Release("jaxlib", "0.8.0", ("numpy",)),
    Release("numpy", "2.2.0"),
)


class Graph(NamedTuple):
    releases: list  # on the index, the oldest of each package first
    installed: dict  # name -> Release
    request: list
    constraints: list
    options: list
    serves_metadata: bool  # whether the index has metadata files, and gives requires-python on its pages

    def __str__(self):
        sections = {
            "index" + " (with metadata)" * self.serves_metadata: self.releases,
            "installed": self.installed.values(),
            "constraints": self.constraints,
            "options": self.options,
            "request": self.request,
        }
        return "\n".join(f"{title}:" + "".join(f"\n  {row}" for row in rows) for title, rows in sections.items())

    def lay_out(self, index, venv, folder):
        """Fill the index and the environment, and return the arguments of the install."""
        index.metadata = self.serves_metadata
        for release in self.releases:
            details = {"yanked": release.yanked}
            if release.python and self.serves_metadata:
                details["requires-python"] = release.python
            index.details[release.build(index.folder).name] = details
        venv.unpack(*(release.build(folder / "installed") for release in self.installed.values()))
        arguments = [*self.options, *self.request]
        if self.constraints:
            (folder / "constraints.txt").write_text("\n".join(self.constraints))
            arguments += ["-c", str(folder / "constraints.txt")]
        return arguments


def generate(seed):
    return _Generator(seed).graph()


class _Generator:
    """Most random graphs have no solution, so one is planted, and the other releases lead away from it."""

    def __init__(self, seed):
        self.chance = random.Random(seed)
        self.names = self.chance.sample(NAMES, self.chance.randint(5, len(NAMES)))
        self.versions = {name: self.some_versions() for name in self.names}
        self.planted = {name: self.chance.choice(self.versions[name]) for name in self.names}
        self.is_planted = self.happens(0.8)

    def happens(self, probability):
        return self.chance.random() < probability

    def some_versions(self):
        versions = [f"{major}.0" for major in range(1, self.chance.randint(2, 4) + 1)]
        if self.happens(0.2):
            versions.append(f"{self.chance.randint(2, len(versions) + 1)}.0rc1")
        return sorted(versions, key=Version)

    def specifier(self, name, keeps_planted):
        while True:
            operator = self.chance.choice(["", ">=", ">=", ">=", "<", "<", "<=", "==", "!=", "~="])
            version = self.chance.choice(self.versions[name])
            if operator == "<" and Version(version) <= Version(self.versions[name][0]):
                continue
            text = operator and operator + version
            if not (keeps_planted and self.is_planted) or _admits(Requirement(name + text), self.planted[name]):
                return text

    def requirement(self, name, keeps_planted):
        extras = ""
        if self.happens(0.25):
            extras = self.chance.choice(["[fast]", "[fast]", "[plot]", "[fast,plot]", "[all]", "[unknown]"])
        return name + extras + self.specifier(name, keeps_planted)

    def release(self, name, version):
        is_planted = version == self.planted[name]
        # Requirements point down the list, but for the odd cycle.
        others = self.names[self.names.index(name) + 1 :]
        if self.happens(0.1):
            others = [other for other in self.names if other != name]
        requires = []
        for other in self.chance.sample(others, min(len(others), self.chance.randint(1, 3))):
            line = self.requirement(other, is_planted)
            if self.happens(0.2):
                line += "; " + self.chance.choice(TRUE_MARKERS + FALSE_MARKERS)
            requires.append(line)
        if others and self.happens(0.5):
            for extra in ("fast", "plot"):
                marker = f"{self.chance.choice(TRUE_MARKERS + FALSE_MARKERS)} and " * self.happens(0.2)
                requires.append(
                    f'{self.requirement(self.chance.choice(others), is_planted)}; {marker}extra == "{extra}"'
                )
            if self.happens(0.6):
                requires.append(f'{name}[fast,plot]; extra == "all"')
        if self.happens(0.25):
            requires.append(self.chance.choice(["jax", "jax>=0.4", "numpy", "numpy>=1.20"]))
        if not is_planted and self.happens(0.04):
            requires.append("absent")
        python = THIS_PYTHON * self.happens(0.2)
        if not is_planted and self.happens(0.1):
            python = OTHER_PYTHON
        return Release(name, version, tuple(requires), python, yanked=self.happens(0.04 if is_planted else 0.12))

    def environment(self, releases):
        installed = []
        if self.happens(0.7):
            installed += STACK
        for name in self.names:
            usable = [release for release in releases if release.name == name and release.python != OTHER_PYTHON]
            if self.happens(0.65):
                installed.append(self.chance.choice(usable[:-1] or usable))  # so that -U has work to do
            elif self.happens(0.1):
                installed.append(self.release(name, "1.5")._replace(python="", yanked=False))  # on no index
        if self.happens(0.5):
            needs = [self.requirement(name, False) for name in self.chance.sample(self.names, 2)]
            installed.append(Release("bystander", "1.0", tuple(needs)))
        return {release.name: release for release in installed}

    def graph(self):
        releases = [self.release(name, version) for name in self.names for version in self.versions[name]]
        request = ["jax"]
        for name in self.chance.sample(self.names[:4], self.chance.randint(1, 3)):
            is_yanked = any(r.yanked for r in releases if (r.name, r.version) == (name, self.planted[name]))
            if is_yanked:
                request.append(f"{name}=={self.planted[name]}")
            elif self.happens(0.5):
                request.append(self.requirement(name, True))
            else:
                request.append(name + self.chance.choice(["", "", "[all]", "[fast]"]))
        if self.happens(0.15):
            request.append(f"{self.names[-1]}; {self.chance.choice(TRUE_MARKERS + FALSE_MARKERS)}")
        self.chance.shuffle(request)
        constraints, options, installed = [], [], {}
        if self.happens(0.35):
            constraints = [name + self.specifier(name, True) for name in self.chance.sample(self.names, 3)]
        if self.happens(0.15):
            options.append("--pre")
        if self.happens(0.6):
            installed = self.environment(releases)
            options += self.chance.choices([[], ["-U"], ["-U", "--upgrade-strategy=eager"]], weights=[2, 2, 3])[0]
        return Graph([*STACK, *releases], installed, request, constraints, options, self.happens(0.5))


def _admits(requirement, version):
    return requirement.specifier.contains(version, prereleases=True)


@lru_cache(maxsize=None)  # the search asks at every step
def _applicable(lines, extra=""):
    return [need for need in map(Requirement, lines) if not need.marker or need.marker.evaluate({"extra": extra})]


def _requested(graph):
    return list(_applicable(tuple(graph.request)))


def _in_force(graph, chosen):
    """The requirements that the request leads to through the chosen releases, the nearest first."""
    needs, followed = _requested(graph), set()
    for need in needs:  # the list grows
        for extra in ("", *sorted(need.extras)):
            if need.name in chosen and (need.name, extra) not in followed:
                followed.add((need.name, extra))
                needs.extend(chosen[need.name].needs(extra))
    reached = {need.name for need in needs}
    return needs + [limit for limit in _applicable(tuple(graph.constraints)) if limit.name in reached]


def _unmet(needs, chosen):
    return [need for need in needs if need.name not in chosen or not _admits(need, chosen[need.name].version)]


def _candidates(graph, name, needs):
    """The installed and plain releases that meet the requirements, the most wanted first."""
    found = [release for release in reversed(graph.releases) if release.name == name and release.is_plain]
    if name in graph.installed:
        is_named = any(need.name == name for need in _requested(graph))
        found.insert(0, graph.installed[name])
        if "--upgrade-strategy=eager" in graph.options or ("-U" in graph.options and is_named):
            found.sort(key=lambda release: Version(release.version), reverse=True)
    return [release for release in found if all(_admits(need, release.version) for need in needs if need.name == name)]


def solve(graph, backtracks=True, chosen=None):
    """A solution, as name -> Release, by exhaustive search; or None.

    It takes no pre-release or yanked file from the index: whether pip does depends on the order of its search.
    """
    chosen = chosen or {}
    needs = _in_force(graph, chosen)
    unmet = _unmet(needs, chosen)
    if not unmet:
        return chosen
    if any(need.name in chosen for need in unmet):
        return None
    candidates = _candidates(graph, unmet[0].name, needs)
    for release in candidates if backtracks else candidates[:1]:
        solution = solve(graph, backtracks, {**chosen, release.name: release})
        if solution:
            return solution
    return None


def _after(graph, answer):
    return {**graph.installed, **{r.name: r for r in graph.releases if answer.get(r.name) == r.version}}


def faults(graph, answer):
    """What is wrong with an answer, which is name -> version of what would be installed, or None for a refusal."""
    if answer is None:
        solution = solve(graph)
        if solution:
            return [f"there is a solution: { {name: release.version for name, release in solution.items()} }"]
        return []
    chosen = _after(graph, answer)
    needs = _in_force(graph, chosen)
    unmet = list(map(str, _unmet(needs, chosen)))
    if unmet and not solve(graph):  # then a clash among the installed packages may stay
        earlier = (need for release in graph.installed.values() for need in _unmet(release.needs(""), graph.installed))
        clashes = {str(need) for need in earlier if need.name in graph.installed and need.name not in answer}
        unmet = [need for need in unmet if need not in clashes]
    found = [f"{need} is not met" for need in unmet]
    for name, version in answer.items():
        release = chosen.get(name)
        if release not in graph.releases or release.version != version:
            found.append(f"{name} {version} is not on the index")
            continue
        on_it = [need for need in needs if need.name == name]
        clauses = [clause for need in on_it for clause in need.specifier]
        if not on_it:
            found.append(f"nothing needs {name}")
        if release.python == OTHER_PYTHON:
            found.append(f"{name} {version} is for another Python")
        if release.yanked and not any(clause.operator == "==" for clause in clauses):
            found.append(f"{name} {version} is yanked, and not pinned")
        is_invited = "--pre" in graph.options or any(Version(clause.version).is_prerelease for clause in clauses)
        if release.is_pre and not is_invited and _candidates(graph._replace(installed={}), name, needs):
            found.append(f"{name} {version} is a pre-release, where a final one would do")
    return found


def _broken(environment):
    return {f"{r.name} needs {need}" for r in environment.values() for need in _unmet(r.needs(""), environment)}


def breaks(graph, answer):
    """The requirements of installed packages that an answer leaves unmet anew. pip only warns of these."""
    return sorted(_broken(_after(graph, answer or {})) - _broken(graph.installed))


def features(graph):
    """Name -> whether a resolver meets that feature in the graph. One that the request does not lead to is not met."""
    solution = solve(graph)
    needs = _in_force(graph, solution or {})
    reached = {need.name for need in needs}
    used = list((solution or {}).values())
    lines = [line for release in used for line in release.requires]
    in_range = [
        release
        for release in graph.releases
        if release.name in reached
        and all(_admits(need, release.version) for need in needs if need.name == release.name)
    ]
    tempting = [r for r in in_range if solution and Version(r.version) > Version(solution[r.name].version)]
    kept = [release for release in used if graph.installed.get(release.name) == release and release not in STACK]
    is_eager = "--upgrade-strategy=eager" in graph.options
    return {
        "backtracking": bool(solution) and not solve(graph, backtracks=False),
        "no plain solution": not solution,
        "an extra": any(need.marker and "extra" in str(need.marker) for need in needs),
        "a self-referring extra": any(need.marker and '"all"' in str(need.marker) for need in needs),
        "an unknown extra": any("unknown" in need.extras for need in needs),
        "a true marker": any(line.endswith(TRUE_MARKERS) for line in lines),
        "a false marker": any(line.endswith(FALSE_MARKERS) for line in lines),
        "a newer release for another Python": any(release.python == OTHER_PYTHON for release in tempting),
        "a newer pre-release": any(release.is_pre for release in tempting),
        "--pre with a pre-release": "--pre" in graph.options and any(release.is_pre for release in in_range),
        "a requirement on a pre-release": any("rc" in str(need.specifier) for need in needs),
        "a newer yanked release": any(release.yanked for release in tempting),
        "a pin on a yanked release": any(r.yanked and f"{r.name}=={r.version}" in map(str, needs) for r in in_range),
        "a constraint that binds": solution != solve(graph._replace(constraints=[])),
        "-U that moves a package": "-U" in graph.options and solution != solve(graph._replace(options=[])),
        "an eager -U that moves more": is_eager and solution != solve(graph._replace(options=["-U"])),
        "an installed package that stays": bool(kept),
        "an installed package that goes": any(graph.installed.get(r.name, r) != r for r in used),
        "an installed package out of reach": bool(solution and graph.installed.keys() - reached),
        "an installed package that is broken": bool(solution and _broken(graph.installed)),
        "a package that needs jax": any(line.startswith("jax") for r in used if r not in STACK for line in r.requires),
        "a package that needs numpy": any("numpy" in line for r in used if r not in STACK for line in r.requires),
    }
