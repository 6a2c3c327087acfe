// The compression function of SM3 (GB/T 32905), for hash.cuh.
#pragma once

#include "hash.cuh"

CALLED U256 sm3_compress(U256 state, Block block) {
  u32 w[68];
  u32 a = state.v[0], b = state.v[1], c = state.v[2], d = state.v[3];
  u32 e = state.v[4], f = state.v[5], g = state.v[6], h = state.v[7];
  UNROLL
  for (int j = 0; j < 16; j++) w[j] = block.w[j];
  UNROLL
  for (int j = 0; j < 64; j++) {
    if (j >= 12) {  // 5.3.2: expand each word just before it is needed, so that 16 are live
      const u32 x = w[j - 12] ^ w[j - 5] ^ rotate_left(w[j + 1], 15);
      w[j + 4] = x ^ rotate_left(x, 15) ^ rotate_left(x, 23) ^ rotate_left(w[j - 9], 7) ^ w[j - 2];
    }
    const u32 t = j < 16 ? 0x79cc4519 : 0x7a879d8a, rotated = t << j % 32 | t >> (32 - j % 32) % 32;
    const u32 ss1 = rotate_left(rotate_left(a, 12) + e + rotated, 7), ss2 = ss1 ^ rotate_left(a, 12);
    const u32 tt1 = (j < 16 ? a ^ b ^ c : (a & b) | (a & c) | (b & c)) + d + ss2 + (w[j] ^ w[j + 4]);
    const u32 tt2 = (j < 16 ? e ^ f ^ g : (e & f) | (~e & g)) + h + ss1 + w[j];
    d = c, c = rotate_left(b, 9), b = a, a = tt1;
    h = g, g = rotate_left(f, 19), f = e, e = tt2 ^ rotate_left(tt2, 9) ^ rotate_left(tt2, 17);
  }
  const u32* s = state.v;
  return {{s[0] ^ a, s[1] ^ b, s[2] ^ c, s[3] ^ d, s[4] ^ e, s[5] ^ f, s[6] ^ g, s[7] ^ h}};
}

struct SM3 {
  INLINE static U256 start() {
    return {{0x7380166f, 0x4914b2b9, 0x172442d7, 0xda8a0600, 0xa96f30bc, 0x163138aa, 0xe38dee4d, 0xb0fb0e4e}};
  }
  INLINE static U256 compress(const U256& state, const Block& block) { return sm3_compress(state, block); }
};
