"""What the JAX programs share."""

import os

import jax

from programs import Setting


def configure(setting: Setting) -> None:
    # Otherwise the first process takes most of the GPU's memory.
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    # Otherwise even two plain runs can choose different kernels, and round differently.
    os.environ["XLA_FLAGS"] = "--xla_gpu_autotune_level=0"
    # Otherwise a missing plugin means a quiet run on the CPU.
    jax.config.update("jax_platforms", setting.device)
