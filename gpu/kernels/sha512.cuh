// SHA-512 (FIPS 180-4, 6.4) of a message in a column, after a head that lies in registers.
#pragma once

#include "hash.cuh"
#include "sha512_gen.cuh"

namespace sha512 {

INLINE u64 join(u32 high, u32 low) { return u64(high) << 32 | low; }

INLINE u64 rotate(u64 x, u32 n) {
  const u32 low = u32(n < 32 ? x : x >> 32), high = u32(n < 32 ? x >> 32 : x);
  return join(funnel_right(high, low, n % 32), funnel_right(low, high, n % 32));
}

// compress spoils w. Sixteen rounds at a time keep it in registers, and the code in the instruction cache.
INLINE void compress(u64 (&state)[8], u64 (&w)[16]) {
  u64 v[8];
  UNROLL
  for (int i = 0; i < 8; i++) v[i] = state[i];
  LOOP
  for (int first = 0;; first += 16) {
    UNROLL
    for (int j = 0; j < 16; j++) {
      const auto at = [&](int i) -> u64& { return v[(i - j) & 7]; };
      const u64 a = at(0), b = at(1), c = at(2), e = at(4), f = at(5), g = at(6);
      const u64 t = at(7) + SHA512_ROUNDS[first + j] + w[j] + ((e & f) ^ (~e & g)) + (rotate(e, 14) ^ rotate(e, 18) ^ rotate(e, 41));
      at(3) += t;
      at(7) = t + (rotate(a, 28) ^ rotate(a, 34) ^ rotate(a, 39)) + ((a & b) ^ (a & c) ^ (b & c));
    }
    if (first == 64) break;
    UNROLL
    for (int j = 0; j < 16; j++) {
      const u64 x = w[(j + 1) % 16], y = w[(j + 14) % 16];
      w[j] += (rotate(x, 1) ^ rotate(x, 8) ^ x >> 7) + w[(j + 9) % 16] + (rotate(y, 19) ^ rotate(y, 61) ^ y >> 6);
    }
  }
  UNROLL
  for (int i = 0; i < 8; i++) state[i] += v[i];
}

// sum hashes the first skip bytes of head, a multiple of 16, and then the message. Head and digest are little-endian.
INLINE Number<16> sum(const Number<16>& head, i32 skip, const u8* message, u32 length) {
  const i32 blocks = (skip + length + 17 + 127) / 128;
  u64 state[8];
  UNROLL
  for (int i = 0; i < 8; i++) state[i] = SHA512_START[i];
  LOOP
  for (i32 b = 0; b < blocks; b++) {
    u64 w[16];
    UNROLL
    for (int i = 0; i < 8; i++) {
      const i32 offset = 128 * b + 16 * i - skip;
      u32 words[4];
      if (i < 4 && offset < 0) {
        UNROLL
        for (int j = 0; j < 4; j++) words[j] = swap_bytes(head.v[4 * (i % 4) + j]);
      } else {
        load_padded(words, message, length, offset);
      }
      w[2 * i] = join(words[0], words[1]), w[2 * i + 1] = join(words[2], words[3]);
    }
    if (b == blocks - 1) w[15] = u64(skip + length) << 3;
    compress(state, w);
  }
  Number<16> digest;
  UNROLL
  for (int i = 0; i < 16; i++) digest.v[i] = swap_bytes(u32(state[i / 2] >> (i % 2 ? 0 : 32)));
  return digest;
}

}  // namespace sha512
