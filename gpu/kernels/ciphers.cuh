// AES (FIPS 197) and SM4 (GB/T 32907) in constant time. An S-box lies in the registers of a warp, so
// all 32 lanes must make each call alike. A block is four words in the machine's byte order.
#pragma once

#include "tile.cuh"

// These work on the four bytes of a word, as elements of GF(2^8) modulo x^8 + poly.
constexpr u32 EACH_BYTE = 0x01010101;

INLINE u32 times_x(u32 a, u32 poly) { return (a & 0x7f * EACH_BYTE) * 2 ^ (a >> 7 & EACH_BYTE) * poly; }

CALLED u32 bytes_product(u32 a, u32 b, u32 poly) {
  u32 r = 0;
  UNROLL
  for (int i = 0; i < 8; i++) r ^= a & (b >> i & EACH_BYTE) * 0xff, a = times_x(a, poly);
  return r;
}

// bytes_inverse raises to 254.
INLINE u32 bytes_inverse(u32 a, u32 poly) {
  u32 r = EACH_BYTE;
  LOOP
  for (int i = 0; i < 7; i++) a = bytes_product(a, a, poly), r = bytes_product(r, a, poly);
  return r;
}

// bytes_affine adds up the rotations that taps has bits for, and a constant: a product modulo x^8 + 1.
INLINE u32 bytes_affine(u32 a, u32 taps, u32 constant) { return bytes_product(a, taps * EACH_BYTE, 1) ^ constant * EACH_BYTE; }

// Lane i of an SBox has the entries i, i + 32, i + 64 and so on. A shuffle takes the same time from
// any lane, and no entry has an address.
struct SBox {
  u64 entries;

  template <class Cipher>
  INLINE static SBox of() {
    return {u64(Cipher::define(0xe0c0a080 + lane() * EACH_BYTE)) << 32 | Cipher::define(0x60402000 + lane() * EACH_BYTE)};
  }

  // entry returns that of byte i of x, as byte 0 for an even i, and as byte 2 for an odd one.
  INLINE u32 entry(u32 x, u32 i) const {
    const u64 row = __shfl_sync(~0u, entries, x >> 8 * i);
    return pick_bytes(u32(row), u32(row >> 32), (x >> 5 & 7 * EACH_BYTE) >> 16 * (i / 2));
  }

  // This substitutes byte 0 of a, byte 1 of b, byte 2 of c and byte 3 of d.
  INLINE u32 operator()(u32 a, u32 b, u32 c, u32 d) const {
    const u32 e[] = {entry(a, 0), entry(b, 1), entry(c, 2), entry(d, 3)};
    return pick_bytes(pick_bytes(e[0], e[1], 0x60), pick_bytes(e[2], e[3], 0x60), 0x5410);
  }

  INLINE u32 operator()(u32 x) const { return (*this)(x, x, x, x); }
};

INLINE uint4 operator^(uint4 a, uint4 b) { return {a.x ^ b.x, a.y ^ b.y, a.z ^ b.z, a.w ^ b.w}; }

// RoundKeys has room for either cipher's. They lie in the thread's stack.
struct alignas(16) RoundKeys {
  u32 w[60];

  INLINE uint4 four(u32 i) const { return reinterpret_cast<const uint4*>(w)[i]; }
};

struct AESCipher {
  static constexpr u32 POLY = 0x1b;

  INLINE static u32 define(u32 x) { return bytes_affine(bytes_inverse(x, POLY), 0x1f, 0x63); }

  const SBox sbox = SBox::of<AESCipher>();
  RoundKeys& keys;
  const u32 rounds;

  // 5.2
  INLINE AESCipher(RoundKeys& keys, const u32* key, u32 words) : keys(keys), rounds(words + 6) {
    LOOP
    for (u32 i = 0; i < words; i++) keys.w[i] = key[i];
    LOOP
    for (u32 i = words, column = 0, constant = 1; i < 4 * (rounds + 1); i++, column = column + 1 < words ? column + 1 : 0) {
      u32 t = keys.w[i - 1];
      if (column == 0 || (column == 4 && words == 8)) t = sbox(t);
      if (column == 0) t = rotate_left(t, 24) ^ constant, constant = times_x(constant, POLY);
      keys.w[i] = keys.w[i - words] ^ t;
    }
  }

  INLINE static u32 mix_column(u32 a) {
    const u32 next = rotate_left(a, 24), pairs = a ^ next;
    return times_x(pairs, POLY) ^ next ^ rotate_left(pairs, 16);
  }

  // 5.1
  INLINE uint4 encrypt(uint4 b) const {
    LOOP
    for (u32 round = 0;; b = {mix_column(b.x), mix_column(b.y), mix_column(b.z), mix_column(b.w)}) {
      b = b ^ keys.four(round);
      b = {sbox(b.x, b.y, b.z, b.w), sbox(b.y, b.z, b.w, b.x), sbox(b.z, b.w, b.x, b.y), sbox(b.w, b.x, b.y, b.z)};
      if (++round == rounds) return b ^ keys.four(rounds);
    }
  }
};

struct SM4Cipher {
  // The standard lists the S-box. It is an inversion between two equal affine maps (Liu and others, ACISP 2007).
  INLINE static u32 define(u32 x) { return bytes_affine(bytes_inverse(bytes_affine(x, 0xcb, 0xd3), 0xf5), 0xcb, 0xd3); }

  const SBox sbox = SBox::of<SM4Cipher>();
  RoundKeys& keys;

  INLINE static uint4 swapped(uint4 b) { return {swap_bytes(b.x), swap_bytes(b.y), swap_bytes(b.z), swap_bytes(b.w)}; }

  // 7.3
  INLINE SM4Cipher(RoundKeys& keys, const u32* key) : keys(keys) {
    uint4 k = swapped({key[0], key[1], key[2], key[3]}) ^ uint4{0xa3b1bac6, 0x56aa3350, 0x677d9197, 0xb27022dc};
    LOOP
    for (u32 i = 0; i < 32; i++) {
      u32 constant = 0;
      UNROLL
      for (u32 j = 0; j < 4; j++) constant = constant << 8 | u8(7 * (4 * i + j));
      const u32 t = sbox(k.y ^ k.z ^ k.w ^ constant);
      k = {k.y, k.z, k.w, k.x ^ t ^ rotate_left(t, 13) ^ rotate_left(t, 23)};
      keys.w[i] = k.w;
    }
  }

  INLINE uint4 round(uint4 b, u32 key) const {
    const u32 t = sbox(b.y ^ b.z ^ b.w ^ key);
    return {b.y, b.z, b.w, b.x ^ t ^ rotate_left(t, 2) ^ rotate_left(t, 10) ^ rotate_left(t, 18) ^ rotate_left(t, 24)};
  }

  // 7.1
  INLINE uint4 encrypt(uint4 b) const {
    b = swapped(b);
    LOOP
    for (u32 i = 0; i < 8; i++) {
      const uint4 k = keys.four(i);
      b = round(round(round(round(b, k.x), k.y), k.z), k.w);
    }
    return swapped({b.w, b.z, b.y, b.x});
  }
};
