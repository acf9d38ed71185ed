// A launch-and-wait loop that knows nothing of gpunap. compare.py describes how it is driven.

#include <cuda_runtime.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <iostream>
#include <string>

__global__ void step(unsigned long long nanos, unsigned *state) {
    unsigned long long start = 0, now = 0;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
    while (nanos > 0 && now < start + nanos) asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    *state = *state * 1664525 + 1013904223;
}

static void check(cudaError_t code) {
    if (code != cudaSuccess) std::fprintf(stderr, "%s\n", cudaGetErrorString(code)), std::exit(1);
}

static double seconds() {
    return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

int main(int count, char **arguments) {
    const bool blocks = count > 1 && std::string(arguments[1]) == "blocking";
    check(cudaSetDeviceFlags(blocks ? cudaDeviceScheduleBlockingSync : cudaDeviceScheduleAuto));
    unsigned *state, seen = 0;
    cudaStream_t stream;
    cudaEvent_t event;
    check(cudaMalloc(&state, sizeof *state));
    check(cudaMemset(state, 0, sizeof *state));
    check(cudaStreamCreate(&stream));
    check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming | (blocks ? cudaEventBlockingSync : 0)));

    std::string way;
    unsigned long long micros, steps;
    while (std::cin >> way >> micros >> steps) {
        unsigned long long nanos = 1000 * micros;
        void *parameters[] = {&nanos, &state};
        unsigned result = 0;
        double host = 0;
        const double start = seconds();
        const std::clock_t cpu = std::clock();
        for (unsigned long long index = 1; index <= steps; index++) {
            const double before = seconds();
            check(cudaLaunchKernel(step, 1, 1, parameters, 0, stream));
            host += seconds() - before;
            if (way == "event") {
                check(cudaEventRecord(event, stream));
                check(cudaEventSynchronize(event));
            } else if (way == "device") {
                check(cudaDeviceSynchronize());
            } else if (way == "copy") {
                check(cudaMemcpy(&seen, state, sizeof seen, cudaMemcpyDeviceToHost));
            } else if (way == "async-copy") {
                check(cudaMemcpyAsync(&seen, state, sizeof seen, cudaMemcpyDeviceToHost, stream));
            } else if (way == "stream" || index % 100 == 0) {
                check(cudaStreamSynchronize(stream));
            }
            result += seen;
        }
        const double wall = seconds() - start;
        const double busy = static_cast<double>(std::clock() - cpu) / CLOCKS_PER_SEC;
        check(cudaMemcpy(&seen, state, sizeof seen, cudaMemcpyDeviceToHost));
        std::cout << wall << ' ' << busy << ' ' << host << ' ' << result + seen << std::endl;
    }
}
