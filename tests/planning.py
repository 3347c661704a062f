"""Call the planner on the bundled index."""

from jaxfix import planner
from jaxfix.index import legacy, store
from jaxfix.model.environment import Dist, Environment
from jaxfix.model.machine import Driver, Gpu, GpuState, Machine, Toolkit
from jaxfix.model.platforms import Platform
from jaxfix.planner.records import Inputs
from jaxfix.request.entries import parse_entry
from jaxfix.model.request import Request

SNAPSHOT = store.snapshot()
CATALOG = SNAPSHOT.plus(legacy.bundled())


def box(driver=None, *gpus, **facts):
    described = Machine(glibc="2.35", driver=driver and Driver(driver), gpus=tuple(Gpu(None, cc) for cc in gpus))
    return described._replace(**{"gpu_state": GpuState.READY if driver or gpus else GpuState.NO_GPU, **facts})


def kit(cuda, cudnn, **facts):
    return Toolkit(f"/usr/local/cuda-{cuda}", cuda, cudnn, cuda)._replace(**facts)


def inputs(machine, *requirements, python=12, installed=(), **options):
    environment = Environment(Platform((3, python, 99)), {dist.name: dist for dist in installed})
    request = Request(tuple(map(parse_entry, requirements)), **options)
    machines = (machine,) if isinstance(machine, Machine) else tuple(machine)
    return Inputs(machines, environment, request, CATALOG if request.legacy else SNAPSHOT)


def plan(*arguments, **options):
    return planner.plan(inputs(*arguments, **options))


def after(chosen, installed=()):
    """What is installed once a plan has been carried out."""
    dists = {dist.name: dist for dist in installed if dist.name not in chosen.remove}
    dists.update(
        {pin.name: Dist(pin.name, pin.version, CATALOG.get(pin.name, pin.version).requires) for pin in chosen.changes}
    )
    return list(dists.values())
