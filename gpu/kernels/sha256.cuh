// The compression function of SHA-256 (FIPS 180-4, 6.2.2), for hash.cuh.
#pragma once

#include "hash.cuh"

INLINE u32 rotate_right(u32 x, u32 n) { return funnel_right(x, x, n); }

CALLED U256 sha256_compress(U256 state, Block block) {
  constexpr u32 k[64] = {
      0x428a2f98, 0x71374491, 0xb5c0fbcf, 0xe9b5dba5, 0x3956c25b, 0x59f111f1, 0x923f82a4, 0xab1c5ed5,
      0xd807aa98, 0x12835b01, 0x243185be, 0x550c7dc3, 0x72be5d74, 0x80deb1fe, 0x9bdc06a7, 0xc19bf174,
      0xe49b69c1, 0xefbe4786, 0x0fc19dc6, 0x240ca1cc, 0x2de92c6f, 0x4a7484aa, 0x5cb0a9dc, 0x76f988da,
      0x983e5152, 0xa831c66d, 0xb00327c8, 0xbf597fc7, 0xc6e00bf3, 0xd5a79147, 0x06ca6351, 0x14292967,
      0x27b70a85, 0x2e1b2138, 0x4d2c6dfc, 0x53380d13, 0x650a7354, 0x766a0abb, 0x81c2c92e, 0x92722c85,
      0xa2bfe8a1, 0xa81a664b, 0xc24b8b70, 0xc76c51a3, 0xd192e819, 0xd6990624, 0xf40e3585, 0x106aa070,
      0x19a4c116, 0x1e376c08, 0x2748774c, 0x34b0bcb5, 0x391c0cb3, 0x4ed8aa4a, 0x5b9cca4f, 0x682e6ff3,
      0x748f82ee, 0x78a5636f, 0x84c87814, 0x8cc70208, 0x90befffa, 0xa4506ceb, 0xbef9a3f7, 0xc67178f2};
  u32 w[64];
  U256 r = state;
  UNROLL
  for (int j = 0; j < 64; j++) {
    if (j < 16) {
      w[j] = block.w[j];
    } else {
      const u32 x = w[j - 15], y = w[j - 2];
      w[j] = w[j - 16] + (rotate_right(x, 7) ^ rotate_right(x, 18) ^ x >> 3) + w[j - 7] +
             (rotate_right(y, 17) ^ rotate_right(y, 19) ^ y >> 10);
    }
    const u32 a = r.v[0], b = r.v[1], c = r.v[2], e = r.v[4], f = r.v[5], g = r.v[6];
    const u32 t1 = r.v[7] + (rotate_right(e, 6) ^ rotate_right(e, 11) ^ rotate_right(e, 25)) + ((e & f) ^ (~e & g)) + k[j] + w[j];
    const u32 t2 = (rotate_right(a, 2) ^ rotate_right(a, 13) ^ rotate_right(a, 22)) + ((a & b) ^ (a & c) ^ (b & c));
    r = {{t1 + t2, a, b, c, r.v[3] + t1, e, f, g}};
  }
  UNROLL
  for (int i = 0; i < 8; i++) r.v[i] += state.v[i];
  return r;
}

struct SHA256 {
  INLINE static U256 start() {
    return {{0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a, 0x510e527f, 0x9b05688c, 0x1f83d9ab, 0x5be0cd19}};
  }
  INLINE static U256 compress(const U256& state, const Block& block) { return sha256_compress(state, block); }
};
