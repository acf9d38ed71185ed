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
    """A shorter turn would be mostly its start and its end."""
    own_context: bool = False
    """It makes its own context, which the primary context's flag does not reach."""
    can_block: bool = True
    """It has a way to wait without spinning. OpenCL itself has none."""

    def missing(self) -> list[str]:
        return [name for name in self.packages if not find_spec(name)] + [
            name for name in self.commands if not shutil.which(name)
        ]


VISION = ("torch", "torchvision")
PROGRAMS = {
    "decode": Program("decode.start", "tokens", ("torch",)),
    "resnet-item": Program("resnet.reading_each_step", "steps", VISION),
    "resnet-log": Program("resnet.logging_seldom", "steps", VISION, least_steps=8),
    "resnet-upload": Program("resnet.uploading", "steps", VISION, least_steps=3),
    "vit": Program("vit.start", "steps", VISION),
    "server": Program("server.start", "requests", VISION, least_steps=48),
    "ddp": Program("ddp.start", "steps", ("torch",), first_steps=2),
    "cupy": Program("poisson.start", "iterations", ("cupy",), first_steps=2),
    "cupy-fft": Program("spectrum.start", "steps", ("cupy",)),
    "jax": Program("heat.start", "iterations", ("jax",)),
    "jax-ode": Program("lorenz.start", "solutions", ("jax", "diffrax")),
    "openmm": Program("water.start", "steps", ("openmm",), own_context=True),
    "hashcat": Program(
        "hashcat.start",
        "searches",
        commands=("hashcat",),
        first_steps=0,
        own_context=True,
    ),
    "openmm-opencl": Program(
        "water.on_opencl", "steps", ("openmm",), own_context=True, can_block=False
    ),
    "pyopencl": Program(
        "bodies.start", "steps", ("pyopencl",), own_context=True, can_block=False
    ),
    "hashcat-opencl": Program(
        "hashcat.on_opencl",
        "searches",
        commands=("hashcat",),
        first_steps=0,
        own_context=True,
    ),
}
