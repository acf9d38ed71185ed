"""hashcat: a search of 80 billion candidates for a few MD5 hashes made here.

A step is one whole run of the command, in a fresh process, with its start-up. With CUDA, hashcat asks
for blocking waits itself and has no option for them, so gpunap only has to do no harm. With OpenCL,
blocking is its own sleep, `--spin-damp`.
"""

import fcntl
import hashlib
import shutil
import subprocess
import sys
from tempfile import NamedTemporaryFile

from programs import Setting, Work

WORDS = ["napping7", "spinner0", "zealous9"]
# No mask matches this one, so every search runs to its end.
ABSENT = "-"
EXHAUSTED = 1
CPUS, GPUS = 1, 2
OPTIONS = [
    "--hash-type=0",
    "--attack-mode=3",
    "--optimized-kernel-enable",
    "--quiet",
    "--outfile-format=2",
    "--potfile-disable",
    "--restore-disable",
    "--logfile-disable",
    "--hwmon-disable",
]


def on_opencl(setting: Setting) -> Work:
    damping = f"--spin-damp={90 if setting.blocking else 0}"
    devices = f"--opencl-device-types={GPUS if setting.on_gpu else CPUS}"
    return searches(setting, ["--backend-ignore-cuda", devices, damping])


def start(setting: Setting) -> Work:
    ignored = "opencl" if setting.on_gpu else "cuda"
    return searches(setting, [f"--backend-ignore-{ignored}"])


def searches(setting: Setting, backend: list[str]) -> Work:
    length = setting.size(8, 6)
    words, mask = [word[-length:] for word in WORDS], "?l" * (length - 1) + "?d"

    def search(*options: str) -> list[str]:
        with NamedTemporaryFile("w") as hashes:
            for word in [*words, ABSENT]:
                print(hashlib.md5(word.encode()).hexdigest(), file=hashes, flush=True)
            command = ["hashcat", *OPTIONS, *backend, *options, hashes.name, mask]
            run = subprocess.run(
                command,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                text=True,
                check=False,
            )
        if run.returncode != EXHAUSTED:
            sys.exit(f"{run.stdout}hashcat ended with status {run.returncode}")
        return run.stdout.split()

    def work(steps: int) -> list[float]:
        results = [search() for _ in range(steps)]
        return [found.count(word) for found in results for word in words]

    if setting.fills_caches:
        # The first run compiles kernels into a cache that all share. hashcat refuses to run twice
        # at once, so the set-ups of its two programs queue.
        with open(shutil.which("hashcat") or "hashcat") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            search("--limit=1")
    return work
