"""--uploaded-prior-to and --exclude-newer, for the stack as for the rest."""

from datetime import datetime, timedelta, timezone

import pytest
import wheels
from harness import jaxfix
from planning import LISTING

from jaxfix.model.errors import BadInput
from jaxfix.request import dates


@pytest.mark.parametrize(
    ("option", "typed", "first_too_late"),
    [
        ("uploaded-prior-to", "2025-01-01", "2025-01-01T00:00:00"),
        ("exclude-newer", "2024-12-31", "2025-01-01T00:00:00"),
        ("uploaded-prior-to", "2025-01-01T01:30:00+02:00", "2024-12-31T23:30:00"),
        ("uploaded-prior-to", "20250101T0130+0200", "2024-12-31T23:30:00"),
        ("exclude-newer", "2025-01-01t12:00:00z", "2025-01-01T12:00:01"),
    ],
)
def test_moments(option, typed, first_too_late):
    assert dates.cutoff(option, typed) == f"{first_too_late}+00:00"


@pytest.mark.parametrize("typed", ["P3D", "3 days", "72h"])
def test_spans(typed):
    ago = datetime.now(timezone.utc) - datetime.fromisoformat(dates.cutoff("exclude-newer", typed))
    assert timedelta(days=3) <= ago < timedelta(days=3, minutes=1)


@pytest.mark.parametrize("typed", ["", "P", "01/02/2024", "2024-13-01", "yesterday", "9999-12-31", "2024"])
def test_what_is_no_date(typed):
    with pytest.raises(BadInput):
        dates.cutoff("exclude-newer", typed)


def plan(*arguments, python="3.11", code=0):
    return jaxfix("plan", "--offline", "--json", "--python-version", python, *arguments, code=code).json


def days(chosen):
    return {name: LISTING.get(name, version).date for name, version in chosen["pins"].items()}


@pytest.mark.parametrize("date", [("--uploaded-prior-to", "2025-01-01"), ("--exclude-newer", "2024-12-31")], ids=str)
def test_the_whole_stack_is_from_before_the_date(on, date):
    on("580.65", "8.0")
    chosen = plan(*date)
    assert chosen["pins"]["jax"] == "0.4.38" and max(days(chosen).values()) < "2025-01-01" and not chosen["warnings"]


def test_only_exclude_newer_takes_the_day_itself(on):
    day = LISTING.get("jax", "0.4.38").date
    assert plan("--exclude-newer", day)["pins"]["jax"] == "0.4.38"
    assert plan("--uploaded-prior-to", day)["pins"]["jax"] == "0.4.37"


def test_a_jaxlib_that_was_uploaded_again_counts_from_its_jax(on):
    assert plan("--exclude-newer", "2023-07-15")["pins"]["jaxlib"] == "0.4.13"


def test_the_date_gives_way_to_the_gpu_with_a_warning(on):
    on("580.65", "12.0")
    chosen = plan("--uploaded-prior-to", "2024-06-01")
    assert chosen["pins"]["jax"] == "0.6.0"
    assert "No JAX from before 2024-06-01 can use this GPU" in " ".join(chosen["warnings"])


def test_the_date_does_not_give_way_to_a_pin(on):
    remedy = plan("--uploaded-prior-to", "2024-06-01", "jax==0.5.3", code=3)["error"]["remedy"]
    assert "--uploaded-prior-to 2025-03-20, in place of your date, would allow jax 0.5.3" in remedy
    assert plan("--uploaded-prior-to", "2025-03-20", "jax==0.5.3")["pins"]["jax"] == "0.5.3"


def test_the_date_does_not_give_way_to_a_wish_for_a_cuda(on):
    on("580.65", "8.0")
    assert "2025-09" in plan("--uploaded-prior-to", "2024-06-01", "jax[cuda13]", code=3)["error"]["remedy"]


def test_a_refusal_says_why_the_date_moved(on):
    on("580.65", "12.0")
    assert "No JAX from before 2024-06-01" in str(plan("--uploaded-prior-to", "2024-06-01", "jax==0.4.28", code=3))


def test_with_no_jax_the_gpu_does_not_move_the_date(index, venv, on):
    on("580.65", "12.0")
    for version in "12":
        wheels.build(index.folder, "tool", version)
    late = ("jax-0.8", "jaxlib-0.8", "jax_cuda12_plugin-0.8", "jax_cuda12_pjrt-0.8", "tool-2")
    index.details = {"": {"upload-time": "2024-01-01T00:00:00Z"}}
    index.details.update((start, {"upload-time": "2026-01-01T00:00:00Z"}) for start in late)
    chosen = venv.jaxfix("plan", "--json", "tool", "--installer", "uv", "--exclude-newer", "2025-01-01").json
    assert (chosen["others"], chosen["warnings"]) == ({"tool": "1"}, [])


def test_an_installed_jax_from_after_the_date_is_said_to_stay(index, venv):
    index.details = {"": {"upload-time": "2024-01-01T00:00:00Z"}, "jax-0.8": {"upload-time": "2026-01-01T00:00:00Z"}}
    venv.install()
    said = venv.jaxfix("plan", "-U", "--exclude-newer", "2025-01-01").text
    assert "jax 0.8.0 is installed and stays" in said and "newest release from before" not in said


@pytest.mark.parametrize("installer", ["pip", "uv"])
def test_the_date_holds_for_every_package_with_the_pip_that_is_there(index, venv, installer):
    for version in "12":
        wheels.build(index.folder, "lib", version, ["jax", "tool"])
        wheels.build(index.folder, "tool", version)
    late = ("jax-0.8", "jaxlib-0.8", "numpy-2", "lib-2")
    index.details = {"": {"upload-time": "2024-01-01T00:00:00Z"}, "tool-2": {"upload-time": "2025-01-01T12:00:00Z"}}
    index.details.update((start, {"upload-time": "2026-01-01T00:00:00Z"}) for start in late)
    venv.install("lib", "--installer", installer, "--uploaded-prior-to", "2025-01-01T12:00:00Z")
    assert [venv.versions()[name] for name in ("jax", "numpy", "lib", "tool")] == ["0.5.3", "1.26.4", "1", "1"]
    assert not [path for path, _ in index.requests if path.startswith("/simple/pip")]


def test_without_jax_the_date_still_holds_and_to_the_second(index, venv):
    for version in "123":
        wheels.build(index.folder, "tool", version)
        index.details[f"tool-{version}"] = {"upload-time": f"2025-01-01T12:00:0{version}.5Z"}
    venv.install("tool", PIP_UPLOADED_PRIOR_TO="2025-01-01T12:00:03Z")
    assert venv.versions() == {"tool": "2"}


def test_a_package_that_has_no_date_is_refused_unless_it_is_pinned_or_one_of_jaxs(index, venv):
    wheels.jax(index.folder, "0.8.99")
    wheels.build(index.folder, "tool", "1")
    index.details = {name: {"upload-time": "2024-01-01T00:00:00Z"} for name in ("jaxlib", "opt_einsum")}
    assert "no date for tool 1," in venv.jaxfix("plan", "jax", "tool", "--uploaded-prior-to", "2030-01-01", code=3).err
    said = venv.jaxfix("plan", "jax", "tool==1", "--uploaded-prior-to", "2030-01-01").err
    assert "The index gives no date for jax 0.8.99 and tool 1," in said
