// The contract tests' kernels. `task` runs for a time and until its gate is open, and then stores a
// value. A null `out` makes it fault.

static __device__ unsigned long long nanoseconds() {
    unsigned long long time = 0;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
    return time;
}

extern "C" __global__ void task(unsigned long long run_time_ns, const volatile unsigned int *gate,
                                volatile unsigned int *out, unsigned long long value) {
    const unsigned long long start = nanoseconds();
    while (nanoseconds() - start < run_time_ns || (gate && *gate == 0)) {
    }
    *out = (unsigned int)value;
}

extern "C" __global__ void say() { printf("from the device\n"); }
