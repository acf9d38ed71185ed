"""OpenMM: Langevin dynamics of 98,304 atoms of TIP3P water, with PME, in mixed precision.

OpenMM sets its own flags. Plain and gpunap run it with `UseBlockingSync` off, its default, which
spins; blocking turns that on, for its context and its events. The result is positions: with
`DeterministicForces` those repeat, while energies are still summed in any order. Its OpenCL
platform has neither setting, and always sums forces in fixed point.
"""

import math
import sys
from itertools import combinations, product
from typing import Any

import openmm

from programs import Setting, Work

# In nanometres, daltons, elementary charges and kJ/mol.
SPACING = 0.3107
BOND, ANGLE = 0.09572, math.radians(104.52)
# Mass, charge, sigma and epsilon.
OXYGEN, HYDROGEN = (15.999, -0.834, 0.31507, 0.636), (1.008, 0.417, 1.0, 0.0)
MOLECULE = [
    (OXYGEN, (0.0, 0.0)),
    (HYDROGEN, (BOND, 0.0)),
    (HYDROGEN, (BOND * math.cos(ANGLE), BOND * math.sin(ANGLE))),
]


def box(side: int) -> tuple[Any, list[Any]]:
    """A system of rigid molecules, and their positions on a cubic lattice."""
    system, force, edge = openmm.System(), openmm.NonbondedForce(), side * SPACING
    system.setDefaultPeriodicBoxVectors((edge, 0, 0), (0, edge, 0), (0, 0, edge))
    force.setNonbondedMethod(openmm.NonbondedForce.PME)
    force.setCutoffDistance(0.9)
    positions = []
    for x, y, z in product([SPACING * it for it in range(side)], repeat=3):
        atoms = []
        for (mass, *parameters), offset in MOLECULE:
            atoms.append((system.addParticle(mass), offset))
            force.addParticle(*parameters)
            positions.append(openmm.Vec3(x + offset[0], y + offset[1], z))
        for (one, here), (other, there) in combinations(atoms, 2):
            system.addConstraint(one, other, math.dist(here, there))
            force.addException(one, other, 0.0, 1.0, 0.0)
    system.addForce(force)
    return system, positions


def platform(setting: Setting, name: str) -> tuple[Any, dict[str, str]]:
    if not setting.on_gpu:
        return openmm.Platform.getPlatformByName("Reference"), {}
    # If the platform is missing, these say why.
    print(*openmm.Platform.getPluginLoadFailures(), sep="\n", file=sys.stderr)
    properties = {"Precision": "mixed"}
    if name == "CUDA":
        properties["DeterministicForces"] = "true"
        properties["UseBlockingSync"] = "true" if setting.blocking else "false"
    return openmm.Platform.getPlatformByName(name), properties


def on_opencl(setting: Setting) -> Work:
    return start(setting, "OpenCL")


def start(setting: Setting, name: str = "CUDA") -> Work:
    system, positions = box(setting.size(32, 6))
    integrator = openmm.LangevinMiddleIntegrator(300, 5, 0.002)
    integrator.setRandomNumberSeed(1)
    context = openmm.Context(system, integrator, *platform(setting, name))
    context.setPositions(positions)

    def work(steps: int) -> list[float]:
        integrator.step(steps)
        places = context.getState(positions=True).getPositions(asNumpy=True)
        return list(places.value_in_unit(places.unit)[::128].ravel().tolist())

    return work
