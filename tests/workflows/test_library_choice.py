"""Which release of a library goes with which jax, decided before anything is run. pip is real, and the wheels tiny."""

import pytest
from library_world import ANY_JAX, BEFORE_NEW, MIDDLE, NEW, OLD, ONLY_NEW, shop_fixture  # noqa: F401

from jaxfix.pip.fetch import digest

pytestmark = pytest.mark.registry


@pytest.fixture
def haiku(shop):
    """Hollow releases, of which only the measured table can know that the last needs a jax after OLD."""
    for version in ("0.0.11", "0.0.12", "0.0.17"):
        shop.publish("dm-haiku", version, "", requires=['jax; extra == "jax"'])


@pytest.fixture
def idle(shop):
    """Its last release was measured to fail with NEW."""
    shop.publish("tensorflow-probability", "0.25.0", "", requires=())


@pytest.mark.parametrize("installer", ["pip", "uv"])
def test_a_measured_library_comes_in_the_newest_release_that_fits(shop, haiku, installer):
    shop.publish("app", "1", "", requires=["dm-haiku"])
    assert shop.plan("--installer", installer, f"jax=={OLD}", "app") == {"jax": OLD, "app": "1", "dm-haiku": "0.0.12"}


def test_a_library_that_fits_the_newest_jax_holds_nothing_back(shop, haiku):
    result = shop.run("plan", "jax", "dm-haiku")
    assert (result.json["pins"]["jax"], result.json["others"]) == (NEW, {"dm-haiku": "0.0.17"})
    assert "again" not in result.err and "do not fit" not in result.err


@pytest.mark.parametrize("installer", ["pip", "uv"])
def test_an_idle_library_lowers_jax_and_the_others_follow(shop, idle, installer):
    shop.publish("lib", "1", BEFORE_NEW)
    shop.publish("lib", "2", requires=[f"jax>={NEW}"])
    chosen = shop.run("plan", "--installer", installer, "jax", "tensorflow-probability", "lib").json
    assert "tree_map" not in str(chosen["reasons"])
    assert (chosen["pins"]["jax"], chosen["others"]["lib"]) == (MIDDLE, "1")
    assert any("tensorflow-probability 0.25.0 fails with a jax after 0.6.2" in why for why in chosen["reasons"])


def test_a_release_that_came_after_the_table_is_given_its_chance(shop, idle):
    assert shop.plan("jax", "tensorflow-probability")["jax"] == MIDDLE
    assert f"jaxlib-{NEW}-py3-none-any.whl" not in shop.server.downloads()
    shop.publish("tensorflow-probability", "99", requires=())
    assert shop.plan("jax", "tensorflow-probability") == {"jax": NEW, "tensorflow-probability": "99"}


def test_two_pins_that_were_measured_to_clash_are_refused_with_the_nearest_pairs(shop, haiku):
    error = shop.run("plan", f"jax=={OLD}", "dm-haiku==0.0.17", code=3).json["error"]
    assert error["cause"] == "python-dep-drift"
    assert f"jax=={MIDDLE}" in str(error["suggestions"]) and "dm-haiku==0.0.1" in str(error["suggestions"])
    waived = shop.run("plan", f"jax=={OLD}", "dm-haiku==0.0.17", "--allow", "python-dep-drift").json
    assert any("dm-haiku 0.0.17" in warning for warning in waived["warnings"])


def test_the_table_serves_offline(shop, idle):
    shop.run("refresh")
    chosen = shop.run("plan", "--offline", "jax", "tensorflow-probability").json
    assert (chosen["pins"]["jax"], chosen["others"]) == (MIDDLE, {"tensorflow-probability": "0.25.0"})
    assert any("needs of tensorflow-probability==0.25.0 are not" in each for each in chosen["warnings"])


def test_a_working_jax_stays_when_an_older_library_will_do(shop, haiku):
    shop.publish("lib", "1")
    shop.publish("lib", "2", requires=[f"jax>={NEW}"])
    shop.have(OLD)
    assert shop.plan("dm-haiku", "lib") == {"jax": OLD, "dm-haiku": "0.0.12", "lib": "1"}
    assert shop.plan("lib==2") == {"jax": NEW, "lib": "2"}


def test_even_a_library_that_jax_has_outgrown_goes_back_before_the_installed_jax_does(shop):
    shop.releases("lib", ANY_JAX, BEFORE_NEW)
    assert shop.plan("lib") == {"jax": MIDDLE, "lib": "2"}
    shop.have(NEW)
    assert shop.plan("lib") == {"jax": NEW, "lib": "1"}


@pytest.mark.parametrize("version, is_a_checkout", [("0.0.17", True), ("0.0.5", False)])
def test_the_table_dislodges_neither_a_checkout_nor_a_release_that_it_never_ran(shop, haiku, version, is_a_checkout):
    shop.publish("dm-haiku", version, "", requires=())
    shop.publish("app", "1", "", requires=["jax", "dm-haiku"])
    shop.have(OLD, dm_haiku=version)
    if is_a_checkout:
        (shop.venv.site / f"dm_haiku-{version}.dist-info" / "direct_url.json").write_text('{"dir_info": {}}')
    assert "dm-haiku" not in shop.plan("app")


def test_a_dependents_pin_on_an_unmeasured_release_survives_the_second_round(shop, idle):
    shop.publish("optax", "0.1.3")
    shop.publish("lib", "1")
    shop.publish("lib", "2", requires=[f"jax>={NEW}"])
    shop.publish("app", "1", "", requires=["tensorflow-probability", "lib", "optax==0.1.3"])
    assert shop.plan("jax", "app")["jax"] == MIDDLE


def test_one_library_that_is_held_does_not_hold_the_others(shop):
    for name in "ab":
        shop.releases(name, ANY_JAX, ONLY_NEW)
    shop.publish("app", "1", "", requires=["a>=2"])
    assert shop.plan(f"jax=={MIDDLE}", "app", "b") == {"jax": MIDDLE, "app": "1", "a": "2", "b": "1"}


def test_scipy_comes_with_a_library_unless_every_file_has_a_hash(shop, tmp_path):
    for name, version in [("jax", "0.12.2"), ("jaxlib", "0.12.2"), ("scipy", "1.14.1")]:
        shop.publish(name, version, "", requires=["numpy", "jaxlib"][: 1 + (name == "jax")])
    shop.releases("lib", ANY_JAX)
    assert "scipy" in shop.plan("lib") and "scipy" not in shop.plan("jax")
    pins = [("jax", "0.12.2"), ("jaxlib", "0.12.2"), ("numpy", "1.26.4"), ("lib", "1")]
    lines = (f"{name}=={version} --hash={digest(str(shop.wheels[name, version]))}\n" for name, version in pins)
    (tmp_path / "lock.txt").write_text("".join(lines))
    assert shop.plan("-r", tmp_path / "lock.txt") == {"jax": "0.12.2", "lib": "1"}


def test_an_installed_library_moves_with_jax(shop, haiku):
    shop.have(NEW, dm_haiku="0.0.17")
    result = shop.run("plan", f"jax=={OLD}").json
    assert result["others"] == {"dm-haiku": "0.0.12"} and "must move with it" in result["reasons"][-1]


def test_what_an_unnamed_library_declares_binds_until_it_is_named(shop):
    shop.publish("jraph", "0.0.5")
    shop.publish("jraph", "0.0.9", requires=[f"jax>={NEW}"])
    shop.have(NEW, jraph="0.0.9")
    assert "Naming jraph" in shop.run("plan", f"jax=={OLD}", code=3).err
    assert shop.plan(f"jax=={OLD}", "jraph") == {"jax": OLD, "jraph": "0.0.5"}


@pytest.mark.parametrize("has_dates", [True, False])
def test_the_names_in_an_unmeasured_library_choose_its_release(shop, has_dates):
    shop.releases("lib", BEFORE_NEW, BEFORE_NEW, ANY_JAX, ONLY_NEW, ONLY_NEW, ONLY_NEW)
    if has_dates:  # they point at release 1, which is no reason to go that far back
        days = {"lib-1": "2024", "lib": "2026", f"jax-{OLD}": "2023", f"jax-{MIDDLE}": "2024-06", f"jax-{NEW}": "2025"}
        shop.server.details = {start: {"upload-time": f"{day}-01-01"[:10]} for start, day in reversed(days.items())}
    assert shop.plan(f"jax=={MIDDLE}", "lib") == {"jax": MIDDLE, "lib": "3"}


def test_names_lower_jax_but_never_refuse(shop):
    shop.releases("lib", BEFORE_NEW)
    lowered = shop.run("plan", "lib").json
    assert lowered["pins"]["jax"] == MIDDLE and any("jax.tree_map" in why for why in lowered["reasons"])
    assert any("jax.tree_map" in warning for warning in shop.run("plan", "lib", f"jax=={NEW}").json["warnings"])


def test_a_library_that_lowered_jax_a_little_follows_one_that_lowers_it_more(shop):
    shop.publish("first", "1")
    shop.publish("first", "2", BEFORE_NEW, requires=[f"jax>={MIDDLE}"])
    shop.publish("second", "1", "import jax.config")
    assert shop.plan("first", "second") == {"jax": OLD, "first": "1", "second": "1"}


def test_a_package_that_only_offers_jax_under_an_extra_leaves_jax_alone(shop):
    shop.publish("tool", "1", "def convert():\n    import jax\n    jax.tree_map", requires=['jax; extra == "jax"'])
    shop.have(NEW)
    assert shop.run("plan", "tool").json["backend"] is None


def test_requirements_and_download_carry_the_choice(shop, haiku, tmp_path):
    shop.publish("app", "1", "", requires=["dm-haiku"])
    assert "dm-haiku==0.0.12" in shop.run("requirements", f"jax=={OLD}", "app").json["text"].splitlines()
    shop.publish("top", "1")
    assert "top==" not in shop.run("requirements", "--only-deps", "top").json["text"]
    result = shop.run("download", "-d", tmp_path / "wheels", f"jax=={OLD}", "app")
    assert "dm_haiku-0.0.12-py3-none-any.whl" in [path.name for path in (tmp_path / "wheels").iterdir()]
    assert "dm-haiku==0.0.12" in result.err


def test_a_long_install_is_listed_briefly_and_a_plan_in_full(shop):
    small = [f"small{number}" for number in range(30)]
    for name in small:
        shop.publish(name, "1", "", requires=())
    shop.publish("zoo", "1", requires=["jax", *small])
    whole, brief = (shop.venv.jaxfix(*command, "zoo").out for command in (["plan"], ["install", "--no-verify"]))
    assert f"install: jax {NEW}, jaxlib {NEW}, zoo 1, numpy 1.26.4, 30 more (-v lists them)\n" in brief
    assert all(f"{name} 1" in whole.partition("install: ")[2] for name in small)
