// Nonces, from the ChaCha20 block function of RFC 8439.
#pragma once

#include "number.cuh"

INLINE void chacha_quarter(u32& a, u32& b, u32& c, u32& d) {
  a += b, d = rotate_left(d ^ a, 16);
  c += d, b = rotate_left(b ^ c, 12);
  a += b, d = rotate_left(d ^ a, 8);
  c += d, b = rotate_left(b ^ c, 7);
}

// chacha returns the first half of the block for a key and four words of counter and nonce.
CALLED U256 chacha(U256 key, uint4 input) {
  u32 start[16] = {0x61707865, 0x3320646e, 0x79622d32, 0x6b206574}, x[16];
  UNROLL
  for (int i = 0; i < 8; i++) start[4 + i] = key.v[i];
  start[12] = input.x, start[13] = input.y, start[14] = input.z, start[15] = input.w;
  UNROLL
  for (int i = 0; i < 16; i++) x[i] = start[i];
  LOOP
  for (int round = 0; round < 10; round++) {
    UNROLL
    for (int i = 0; i < 4; i++) chacha_quarter(x[i], x[4 + i], x[8 + i], x[12 + i]);
    UNROLL
    for (int i = 0; i < 4; i++) chacha_quarter(x[i], x[4 + (i + 1) % 4], x[8 + (i + 2) % 4], x[12 + (i + 3) % 4]);
  }
  UNROLL
  for (int i = 0; i < 8; i++) key.v[i] = x[i] + start[i];
  return key;
}

// draw returns 256 random bits, which differ for each segment, item and attempt.
INLINE U256 draw(const Segment& s, u32 item, u32 attempt, U256 secret = {}) {
  UNROLL
  for (int i = 0; i < 8; i++) secret.v[i] ^= s.seed[i];
  return chacha(secret, uint4{item, attempt, 0, 0});
}

// hedge is draw, fed by the key and all of the digest too: even a repeated seed, as after a
// restored snapshot, then gives unrelated nonces to different digests. Each block keys the next.
INLINE U256 hedge(const Segment& s, u32 item, u32 attempt, const U256& secret, const U256& digest) {
  const u32* e = digest.v;
  return chacha(chacha(draw(s, item, attempt, secret), uint4{e[0], e[1], e[2], e[3]}), uint4{e[4], e[5], e[6], e[7]});
}
