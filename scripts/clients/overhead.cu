// What `gpunap run` adds to calls that have next to nothing to wait for. Usage: gpunap run -- overhead
//
// One process takes short turns with the library switched on and off, since separate ones differ by more than that.

#include <cuda_runtime.h>
#include <dlfcn.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <vector>

constexpr int ROUNDS = 400, STEPS = 100;

__global__ void run(long long cycles) {
    for (long long start = clock64(); clock64() - start < cycles;) {
    }
}

static void check(cudaError_t code) {
    if (code != cudaSuccess) std::fprintf(stderr, "%s\n", cudaGetErrorString(code)), std::exit(1);
}

static void launch(long long cycles) {
    void *arguments[] = {&cycles};
    check(cudaLaunchKernel(reinterpret_cast<void *>(run), 1, 1, arguments, 0, nullptr));
}

template <class Step> static void compare(const char *name, void (*suspend)(bool), Step step) {
    std::vector<double> plain, added;
    for (int round = 0; round < ROUNDS; round++) {
        double micros[2] = {};
        for (int is_off : {round % 2, 1 - round % 2}) {
            suspend(is_off);
            const auto start = std::chrono::steady_clock::now();
            for (int index = 0; index < STEPS; index++) step();
            const std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - start;
            micros[is_off] = time.count() / STEPS;
            check(cudaDeviceSynchronize());
        }
        plain.push_back(micros[1]), added.push_back(micros[0] - micros[1]);
    }
    std::sort(plain.begin(), plain.end()), std::sort(added.begin(), added.end());
    // The ranks that lie one standard error either side of the median.
    const double error = (added[ROUNDS / 2 + 10] - added[ROUNDS / 2 - 10]) / 2;
    std::printf("%s: %.2f us plain, %+.3f +- %.3f us\n", name, plain[ROUNDS / 2], added[ROUNDS / 2], error);
}

int main() {
    const auto suspend = reinterpret_cast<void (*)(bool)>(dlsym(RTLD_DEFAULT, "gpunap_suspend"));
    if (!suspend) return std::fputs("run this under gpunap run\n", stderr), 2;
    int value = 0, *device = nullptr;
    check(cudaMalloc(&device, sizeof value));
    compare("a launch", suspend, [] { launch(0); });
    compare("a tiny kernel and a read-back", suspend, [&] {
        launch(6000);
        check(cudaMemcpy(&value, device, sizeof value, cudaMemcpyDeviceToHost));
    });
}
