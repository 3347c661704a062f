"""When a cut-off date gives way, and to which day: the planner alone, on the bundled index."""

import pytest
from machines import A100, RTX_5090
from planning import LISTING, SNAPSHOT, box, inputs, plan, said

from jaxfix.model.dating import Cutoff
from jaxfix.model.environment import Dist
from jaxfix.model.errors import Refusal
from jaxfix.model.releases import Index
from jaxfix.planner import dates
from jaxfix.wording.sentences import say

JUNE_2024 = Cutoff("2024-06-01")


def taken(machine, *requirements, cutoff=JUNE_2024, **options):
    return dates.for_the_gpu(inputs(machine, "jax", *requirements, cutoff=cutoff, **options))


def test_a_date_stands_where_the_gpu_is_not_the_trouble():
    assert taken(A100) == taken(box()) == taken(A100, "jax==0.6.2") == JUNE_2024
    assert taken(A100, "jax[cuda13]") == taken(A100, cuda=13) == JUNE_2024
    assert taken(RTX_5090, cpu=True) == JUNE_2024
    before_any_wheel = Cutoff("2020-01-01")
    assert taken(A100, cutoff=before_any_wheel) == before_any_wheel


def test_a_date_stands_where_no_later_one_would_help():
    assert taken(box("390.1", "3.0")) == JUNE_2024
    assert taken(box("390.1", "3.0"), cutoff=Cutoff("2999-01-01")).day == "2999-01-01"


def test_a_new_gpu_moves_the_date_to_the_day_after_the_first_jax_for_it():
    assert LISTING.get("jax-cuda12-plugin", "0.6.0").date == "2025-04-17"
    assert taken(RTX_5090) == taken(RTX_5090, cutoff=Cutoff("2025-04-17")) == Cutoff("2025-04-18")


def test_nvidias_wheels_get_a_later_date_before_jax_does():
    late = Index.of(release._replace(date="2024-07-01") for release in LISTING.releases("nvidia-cudnn-cu12"))
    asked = inputs(box("580.65", "8.0"), "jax[cuda12]", cutoff=JUNE_2024)
    without_cuda_11 = Index((name for name in SNAPSHOT.projects if "cu11" not in name), SNAPSHOT.releases)
    asked = asked._replace(listing=without_cuda_11.plus(late))
    assert dates.for_the_gpu(asked) == Cutoff("2024-06-01", for_nvidia="2024-07-02")


def test_the_reasons_and_warnings_name_the_date():
    chosen = plan(box(), cutoff=JUNE_2024)
    assert "jax 0.4.28 is the newest release from before 2024-06-01" in said(chosen.reasons) and not chosen.warnings
    installed = [Dist(name, "0.4.30", LISTING.get(name, "0.4.30").requires) for name in ("jax", "jaxlib")]
    chosen = plan(box(), cutoff=JUNE_2024, installed=installed, upgrade=True)
    assert "from before" not in said(chosen.reasons) and "0.4.30 is installed and stays" in said(chosen.warnings)


def test_a_date_before_the_indexs_jaxlibs_gets_the_archive():
    with pytest.raises(Refusal) as refused:
        plan(box(), cutoff=Cutoff("2023-06-01"), python=11)
    assert "JAX keeps old ones" in say(refused.value.message) and "2023-06-24" in say(refused.value.remedy)
