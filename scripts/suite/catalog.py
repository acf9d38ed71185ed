"""The programs of the suite. Each module of `programs` describes its own."""

import shutil
from dataclasses import dataclass
from importlib.util import find_spec


@dataclass(frozen=True)
class Program:
    entry: str
    """MODULE.FUNCTION in `programs`. The function takes a `Setting` and returns a `Work`."""
    unit: str
    """What its steps are called."""
    packages: tuple[str, ...] = ()
    commands: tuple[str, ...] = ()
    first_steps: int = 1
    """How many steps it takes to have run every kernel."""
    least_steps: int = 1
    """A turn is a multiple of this. Less would be mostly its start and its end, or uneven work."""
    least_turn_s: float = 0.0
    cycle: int = 1
    """After so many steps, it has done all that it does."""
    whole_runs: bool = False
    """Each step is a run of a command, which a warm-up would not warm."""
    gigabytes: int = 2
    """About how much of the GPU's memory a process takes."""
    quota: int = 0
    """The CPUs in each process's cgroup quota, if it gets one after its set-up."""
    cores: int = 0
    """How many cores it is pinned to after its set-up, if it is."""
    on_opencl: bool = False
    own_context: bool = False
    """It makes its own context, which the primary context's flag does not reach."""
    can_block: bool = True
    """It can be told to wait without spinning. OpenCL itself cannot."""
    blocks_itself: bool = False

    @property
    def is_confined(self) -> bool:
        return bool(self.quota or self.cores)

    def missing(self) -> list[str]:
        return [name for name in self.packages if not find_spec(name)] + [
            name for name in self.commands if not shutil.which(name)
        ]


VISION = ("torch", "torchvision")
# OpenMM sorts its atoms on the CPU once in so many steps.
SORT_EVERY = 251
PROGRAMS = {
    "decode": Program("decode.start", "tokens", ("torch",), gigabytes=4),
    "resnet-item": Program("resnet.reading_each_step", "steps", VISION, gigabytes=14),
    "resnet-log": Program(
        "resnet.logging_seldom", "steps", VISION, least_steps=8, cycle=50, gigabytes=14
    ),
    "resnet-upload": Program(
        "resnet.uploading", "steps", VISION, least_steps=3, cycle=50, gigabytes=14
    ),
    "vit": Program("vit.start", "steps", VISION, gigabytes=13),
    "server": Program("server.start", "requests", VISION, least_steps=48, gigabytes=10),
    "ddp": Program("ddp.start", "steps", ("torch",), first_steps=2, gigabytes=4),
    "loader": Program(
        "spectra.start", "steps", ("torch",), least_turn_s=1.0, gigabytes=3, cores=2
    ),
    "quota": Program("scramble.start", "steps", ("cupy",), least_turn_s=1.0, quota=2),
    "idle-server": Program("scoring.start", "requests", ("cupy",)),
    "cupy": Program("poisson.start", "iterations", ("cupy",), first_steps=2),
    "cupy-fft": Program("spectrum.start", "steps", ("cupy",)),
    "jax": Program("heat.start", "iterations", ("jax",)),
    "jax-ode": Program("lorenz.start", "solutions", ("jax", "diffrax")),
    "openmm": Program(
        "water.start", "steps", ("openmm",), least_steps=SORT_EVERY, own_context=True
    ),
    "hashcat": Program(
        "hashcat.start",
        "searches",
        commands=("hashcat",),
        first_steps=0,
        whole_runs=True,
        own_context=True,
        can_block=False,
        blocks_itself=True,
    ),
    "openmm-opencl": Program(
        "water.on_opencl",
        "steps",
        ("openmm",),
        least_steps=SORT_EVERY,
        on_opencl=True,
        own_context=True,
        can_block=False,
    ),
    "pyopencl": Program(
        "bodies.start",
        "steps",
        ("pyopencl",),
        on_opencl=True,
        own_context=True,
        can_block=False,
    ),
    "hashcat-opencl": Program(
        "hashcat.on_opencl",
        "searches",
        commands=("hashcat",),
        first_steps=0,
        whole_runs=True,
        on_opencl=True,
        own_context=True,
    ),
}


def groups(needs: dict[str, int], most: int, memory: float) -> list[list[str]]:
    """Puts each program in the first group that has room for it and for the memory that it needs."""
    found: list[list[str]] = []
    for name, need in needs.items():
        for group in found:
            if len(group) < most and sum(needs[it] for it in group) + need <= memory:
                group.append(name)
                break
        else:
            found.append([name])
    return found
