// Metropolis sweeps over periodic Ising lattices, one lattice a block. Spins are 0 or 1.

typedef unsigned int u32;

#define SIDE 64
#define SITES (SIDE * SIDE)

// MurmurHash3's finalizer. Random numbers that depend only on their place make runs repeatable.
static __device__ u32 mix(u32 x) {
    x = (x ^ (x >> 16)) * 0x85ebca6bu;
    x = (x ^ (x >> 13)) * 0xc2b2ae35u;
    return x ^ (x >> 16);
}

// How many of a site's four neighbours differ from it.
static __device__ int unlike(const unsigned char *spins, u32 site) {
    const u32 row = site - site % SIDE;
    const int up = spins[row + (site + 1) % SIDE] + spins[row + (site + SIDE - 1) % SIDE] +
                   spins[(site + SIDE) % SITES] + spins[(site + SITES - SIDE) % SITES];
    return spins[site] ? 4 - up : up;
}

extern "C" __global__ void anneal(unsigned char *lattices, int *energies, float temperature,
                                  u32 step, u32 sweeps) {
    __shared__ unsigned char spins[SITES];
    __shared__ int energy;
    unsigned char *lattice = lattices + blockIdx.x * SITES;
    for (u32 site = threadIdx.x; site < SITES; site += blockDim.x) {
        spins[site] = lattice[site];
    }
    if (threadIdx.x == 0) {
        energy = 0;
    }
    __syncthreads();

    // A flip raises the energy by 8 with no unlike neighbour, by 4 with one, and otherwise not.
    const float chance = expf(-4.0f / temperature);
    const u32 accept_4 = (u32)(chance * 4294967296.0f);
    const u32 accept_8 = (u32)(chance * chance * 4294967296.0f);

    // Squares of one colour on a chessboard are not neighbours, so they can flip at once.
    for (u32 half = 0; half < 2 * sweeps; half++) {
        const u32 seed = mix(mix(step) + half) + blockIdx.x * SITES;
        for (u32 square = threadIdx.x; square < SITES / 2; square += blockDim.x) {
            const u32 site = 2 * square + (half + 2 * square / SIDE) % 2;
            const int against = unlike(spins, site);
            spins[site] ^= against >= 2 || mix(seed + site) < (against ? accept_4 : accept_8);
        }
        __syncthreads();
    }

    int sum = 0;
    for (u32 site = threadIdx.x; site < SITES; site += blockDim.x) {
        lattice[site] = spins[site];
        sum += unlike(spins, site) - 2;
    }
    atomicAdd(&energy, sum);
    __syncthreads();
    if (threadIdx.x == 0) {
        energies[blockIdx.x] = energy;
    }
}
