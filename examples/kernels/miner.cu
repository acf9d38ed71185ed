// Double SHA-256 of a block header, one nonce a thread.

typedef unsigned int u32;

static __device__ u32 rotate(u32 x, int by) { return (x >> by) | (x << (32 - by)); }

// SHA-256's compression function, as in FIPS 180-4. It uses up the block `w`.
static __device__ void compress(u32 state[8], u32 w[16]) {
    const u32 k[64] = {
        0x428a2f98, 0x71374491, 0xb5c0fbcf, 0xe9b5dba5, 0x3956c25b, 0x59f111f1, 0x923f82a4,
        0xab1c5ed5, 0xd807aa98, 0x12835b01, 0x243185be, 0x550c7dc3, 0x72be5d74, 0x80deb1fe,
        0x9bdc06a7, 0xc19bf174, 0xe49b69c1, 0xefbe4786, 0x0fc19dc6, 0x240ca1cc, 0x2de92c6f,
        0x4a7484aa, 0x5cb0a9dc, 0x76f988da, 0x983e5152, 0xa831c66d, 0xb00327c8, 0xbf597fc7,
        0xc6e00bf3, 0xd5a79147, 0x06ca6351, 0x14292967, 0x27b70a85, 0x2e1b2138, 0x4d2c6dfc,
        0x53380d13, 0x650a7354, 0x766a0abb, 0x81c2c92e, 0x92722c85, 0xa2bfe8a1, 0xa81a664b,
        0xc24b8b70, 0xc76c51a3, 0xd192e819, 0xd6990624, 0xf40e3585, 0x106aa070, 0x19a4c116,
        0x1e376c08, 0x2748774c, 0x34b0bcb5, 0x391c0cb3, 0x4ed8aa4a, 0x5b9cca4f, 0x682e6ff3,
        0x748f82ee, 0x78a5636f, 0x84c87814, 0x8cc70208, 0x90befffa, 0xa4506ceb, 0xbef9a3f7,
        0xc67178f2,
    };
    u32 a = state[0], b = state[1], c = state[2], d = state[3];
    u32 e = state[4], f = state[5], g = state[6], h = state[7];
#pragma unroll
    for (int i = 0; i < 64; i++) {
        if (i >= 16) {
            const u32 x = w[(i + 1) % 16], y = w[(i + 14) % 16];
            w[i % 16] += (rotate(x, 7) ^ rotate(x, 18) ^ (x >> 3)) + w[(i + 9) % 16] +
                         (rotate(y, 17) ^ rotate(y, 19) ^ (y >> 10));
        }
        const u32 t1 = h + (rotate(e, 6) ^ rotate(e, 11) ^ rotate(e, 25)) + ((e & f) ^ (~e & g)) +
                       k[i] + w[i % 16];
        const u32 t2 = (rotate(a, 2) ^ rotate(a, 13) ^ rotate(a, 22)) + ((a & b) | (c & (a | b)));
        h = g, g = f, f = e, e = d + t1, d = c, c = b, b = a, a = t1 + t2;
    }
    state[0] += a, state[1] += b, state[2] += c, state[3] += d;
    state[4] += e, state[5] += f, state[6] += g, state[7] += h;
}

// `job` is the hash state after the header's first 64 bytes, and then its next three words.
extern "C" __global__ void search(const u32 *job, u32 first, u32 *found) {
    const u32 nonce = first + blockIdx.x * blockDim.x + threadIdx.x;

    u32 s[8] = {job[0], job[1], job[2], job[3], job[4], job[5], job[6], job[7]};
    u32 tail[16] = {job[8], job[9], job[10], __byte_perm(nonce, 0, 0x0123), 0x80000000};
    tail[15] = 80 * 8;
    compress(s, tail);

    u32 hash[8] = {0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a,
                   0x510e527f, 0x9b05688c, 0x1f83d9ab, 0x5be0cd19};
    u32 digest[16] = {s[0], s[1], s[2], s[3], s[4], s[5], s[6], s[7], 0x80000000};
    digest[15] = 32 * 8;
    compress(hash, digest);

    if (hash[7] == 0) {
        *found = nonce;
    }
}
