// SM3 of several parts, and the key derivation function that SM2 and SM9 share (GB/T 32918.4, 5.4.3).
#pragma once

#include "sm3.cuh"

using Hash = Hasher<SM3>;

constexpr u32 DIGEST_SIZE = 32, POINT_SIZE = 64;

struct Bytes {
  const u8* data;
  u32 size;
};

CALLED void absorb(Hash& h, Bytes bytes) { h.push_bytes(bytes.data, bytes.size); }
CALLED void absorb(Hash& h, U256 number) { h.push_number(number); }
CALLED void absorb(Hash& h, u8 byte) { h.push_byte(byte); }

// hash_of returns a hash that has taken the parts, and can take more.
template <class... Parts>
INLINE Hash hash_of(const Parts&... parts) {
  Hash h;
  (absorb(h, parts), ...);
  return h;
}

// digest ends a copy of h, after a counter unless that is zero.
CALLED U256 digest(const Hash& h, u32 counter = 0) {
  Hash copy = h;
  if (counter) copy.push(counter);
  return copy.finish();
}

// mask writes the KDF of z, xored with in if there is one. It returns whether the KDF had a bit set.
CALLED bool mask(u8* out, const u8* in, u32 size, const Hash& z) {
  bool usable = false;
  LOOP
  for (u32 at = 0; at < size; at += DIGEST_SIZE) {
    U256 k = digest(z, at / DIGEST_SIZE + 1);
    if (size - at >= DIGEST_SIZE) {
      usable |= !is_zero(k);
      const U256 text = in ? load_number(in + at) : U256{};
      UNROLL
      for (int i = 0; i < 8; i++) k.v[i] ^= text.v[i];
      store_number(out + at, k);
      continue;
    }
    LOOP
    for (u32 i = 0; i < size - at; i++) {
      const u8 byte = u8(k.v[7 - i / 4] >> (24 - 8 * (i % 4)));
      usable |= byte != 0;
      out[at + i] = byte ^ (in ? in[at + i] : 0);
    }
  }
  return usable;
}
