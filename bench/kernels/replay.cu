// The kernel that `gpunap bench` replays a run time with.

__device__ unsigned long long nanoseconds() {
    unsigned long long time = 0;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
    return time;
}

// Every thread stays resident for the whole time, so one wave of blocks fills the GPU.
extern "C" __global__ void replay(unsigned long long run_time_ns) {
    const unsigned long long start = nanoseconds();
    while (nanoseconds() - start < run_time_ns) {
    }
}
