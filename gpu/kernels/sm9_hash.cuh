// The hashes of SM9 (GB/T 38635.2, 5.3), and its stream cipher. mechanisms/sm9/hash.go is the same in Go.
#pragma once

#include "kdf.cuh"
#include "sm9_group.cuh"

// The first byte of each hash onto [1, N-1].
enum Prefix : u8 { H1 = 1, H2, EXCHANGE };

CALLED void absorb(Hash& h, const GT& w) {
  LOOP
  for (int i = 11; i >= 0; i--) absorb(h, plain(reinterpret_cast<const F*>(&w)[i]));
}

INLINE Scalar hash_to_range(const Hash& z) { return to_range(digest(z, 1), digest(z, 2)); }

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
