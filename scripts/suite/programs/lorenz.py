"""Diffrax: the Lorenz 96 model with two million variables, by an adaptive Runge-Kutta method.

XLA reads each loop's condition back, so a solution is hundreds of short waits.
"""

from typing import Any

import diffrax
import jax
import jax.numpy as jnp

from programs import Setting, Work
from programs.xla import configure

FORCING = 8.0


def slope(_time: Any, state: Any, _arguments: Any) -> Any:
    advection = (jnp.roll(state, -1) - jnp.roll(state, 2)) * jnp.roll(state, 1)
    return advection - state + FORCING


def solve(state: Any) -> Any:
    solution = diffrax.diffeqsolve(
        diffrax.ODETerm(slope),
        diffrax.Tsit5(),
        t0=0.0,
        t1=2.0,
        dt0=0.01,
        y0=state,
        stepsize_controller=diffrax.PIDController(rtol=1e-5, atol=1e-5),
    )
    return jnp.asarray(solution.ys)[-1, :: len(state) // 16]


def start(setting: Setting) -> Work:
    configure(setting)
    count = setting.size(1 << 21, 1 << 10)
    state = FORCING + jax.random.normal(jax.random.key(0), (count,))
    compiled = jax.jit(solve)
    return lambda steps: [it for _ in range(steps) for it in compiled(state).tolist()]
