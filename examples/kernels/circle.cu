// Counts the points of a square grid that lie within a quarter circle, one row a thread.

typedef unsigned long long u64;

extern "C" __global__ void count(u64 radius, u64 *inside) {
    const u64 y = blockIdx.x * blockDim.x + threadIdx.x;
    u64 found = 0;
    for (u64 x = 0; x < radius; x++) {
        found += x * x + y * y < radius * radius;
    }
    atomicAdd(inside, found);
}
