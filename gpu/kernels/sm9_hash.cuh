// The hashes of SM9 (GB/T 38635.2, 5.3), and its stream cipher. mechanisms/sm9/hash.go is the same in Go.
#pragma once

#include "sm3.cuh"
#include "sm9_group.cuh"

using Hash = Hasher<SM3>;

// The first byte of each hash onto [1, N-1].
enum Prefix : u8 { H1 = 1, H2, EXCHANGE };

constexpr u32 DIGEST_SIZE = 32, POINT_SIZE = 64;

struct Bytes {
  const u8* data;
  u32 size;
};

CALLED void absorb(Hash& h, Bytes bytes) { h.push_bytes(bytes.data, bytes.size); }
CALLED void absorb(Hash& h, U256 number) { h.push_number(number); }
CALLED void absorb(Hash& h, u8 byte) { h.push_byte(byte); }

CALLED void absorb(Hash& h, const GT& w) {
  LOOP
  for (int i = 11; i >= 0; i--) absorb(h, plain(reinterpret_cast<const F*>(&w)[i]));
}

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

INLINE Scalar hash_to_range(const Hash& z) { return to_range(digest(z, 1), digest(z, 2)); }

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

// stream_mac returns SM3(C2‖K2). K2 lies within the two blocks of the KDF that follow K1's whole ones.
CALLED U256 stream_mac(Bytes c2, const Hash& z) {
  alignas(16) u8 blocks[2 * DIGEST_SIZE];
  LOOP
  for (u32 i = 0; i < 2; i++) store_number(blocks + i * DIGEST_SIZE, digest(z, c2.size / DIGEST_SIZE + 1 + i));
  return digest(hash_of(c2, Bytes{blocks + c2.size % DIGEST_SIZE, DIGEST_SIZE}));
}

// seal writes C3‖C2, and returns false if K1 was all zeros (9.2 A6 and A7).
INLINE bool seal(u8* sealed, Bytes message, const Hash& z) {
  const bool usable = mask(sealed + DIGEST_SIZE, message.data, message.size, z);
  store_number(sealed, stream_mac({sealed + DIGEST_SIZE, message.size}, z));
  return usable;
}

// unseal undoes seal, and writes nothing unless C3 is right.
INLINE bool unseal(u8* message, Bytes sealed, const Hash& z) {
  const Bytes c2 = {sealed.data + DIGEST_SIZE, sealed.size - DIGEST_SIZE};
  if (!equal(stream_mac(c2, z), load_number(sealed.data))) return false;
  mask(message, c2.data, c2.size, z);
  return true;
}
