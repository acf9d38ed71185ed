// A loop of pinned 128 MiB copies and a kernel, in which gpunap replaces one line.
//
//   nvcc -O2 copies.cu $(pkg-config --cflags --libs gpunap) -o copies
//   ./copies [gpunap|spin] [STEPS]

#include <cuda_runtime.h>
#include <gpunap.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>

constexpr size_t BYTES = 128 << 20, WORDS = BYTES / sizeof(unsigned);

__global__ void increment(unsigned *words) { words[blockIdx.x * blockDim.x + threadIdx.x] += 1; }

static void check(int code) {
    if (code == 0) return;
    const auto cuda = static_cast<cudaError_t>(code);
    std::fprintf(stderr, "%s\n", code > 0 ? cudaGetErrorString(cuda) : gpunap_error_string(code));
    std::exit(1);
}

int main(int count, char **arguments) {
    const bool spins = count > 1 && std::strcmp(arguments[1], "spin") == 0;
    const unsigned steps = count > 2 ? std::atoi(arguments[2]) : 400;
    unsigned *host, *device;
    cudaStream_t stream;
    gpunap_waiter *waiter;
    check(cudaMallocHost(&host, BYTES));
    check(cudaMalloc(&device, BYTES));
    check(cudaStreamCreate(&stream));
    check(gpunap_create(nullptr, &waiter));
    std::memset(host, 0, BYTES);
    void *parameters[] = {&device};

    const auto start = std::chrono::steady_clock::now();
    const std::clock_t cpu = std::clock();
    for (unsigned step = 1; step <= steps; step++) {
        check(cudaMemcpyAsync(device, host, BYTES, cudaMemcpyHostToDevice, stream));
        check(cudaLaunchKernel(increment, WORDS / 256, 256, parameters, 0, stream));
        check(cudaMemcpyAsync(host, device, BYTES, cudaMemcpyDeviceToHost, stream));
        if (spins) {
            check(cudaStreamSynchronize(stream));
        } else {
            check(gpunap_wait_stream(waiter, stream, nullptr, GPUNAP_NO_TIMEOUT));
        }
        if (host[WORDS - 1] != step) return std::fprintf(stderr, "step %u is wrong\n", step), 1;
    }
    const std::chrono::duration<double> wall = std::chrono::steady_clock::now() - start;
    const double busy = static_cast<double>(std::clock() - cpu) / CLOCKS_PER_SEC;
    std::printf("%.2f steps/s, %.1f%% CPU\n", steps / wall.count(), 100 * busy / wall.count());
    check(gpunap_free(waiter));
}
