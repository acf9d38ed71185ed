"""A JAX `while_loop` of Jacobi iterations over a grid of 8,192 by 8,192.

The loop's condition depends on the data, so XLA reads it back after each iteration.
"""

from typing import Any

import jax
import jax.numpy as jnp

from programs import Setting, Work
from programs.xla import configure

TOLERANCE = 1e-12


def relax(grid: Any, steps: Any) -> tuple[Any, Any]:
    def goes_on(state: Any) -> Any:
        _, change, done = state
        return (change > TOLERANCE) & (done < steps)

    def iterate(state: Any) -> Any:
        old, _, done = state
        wide = jnp.pad(old, 1)
        new = (wide[:-2, 1:-1] + wide[2:, 1:-1] + wide[1:-1, :-2] + wide[1:-1, 2:]) / 4
        # Unlike a sum, a maximum is the same in whatever order it is taken.
        return new, jnp.abs(new - old).max(), done + 1

    first = (grid, jnp.float32(jnp.inf), jnp.int32(0))
    grid, change, done = jax.lax.while_loop(goes_on, iterate, first)
    return grid, jnp.append(grid.diagonal()[::128], jnp.array([change, done]))


def start(setting: Setting) -> Work:
    configure(setting)
    side = setting.size(8192, 512)
    grid, compiled = jax.random.uniform(jax.random.key(0), (side, side)), jax.jit(relax)

    def work(steps: int) -> list[float]:
        nonlocal grid
        grid, samples = compiled(grid, steps)
        return list(samples.tolist())

    return work
