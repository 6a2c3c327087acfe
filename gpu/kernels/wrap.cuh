// Wraps a key that a kernel has made, so that it never leaves the card in the clear. All lanes of a
// warp must take part. mechanisms/modes is the same in Go.
#pragma once

#include "ciphers.cuh"

enum WrapMethod : u8 { AES_KWP, SM4_KWP, SM4_CBC };

// key_wrap is W of NIST SP 800-38F, 6.1, on a header and two or more semiblocks.
template <class Cipher>
INLINE void key_wrap(const Cipher& cipher, u32* text, u32 words) {
  u32 a0 = text[0], a1 = text[1], step = 0;
  LOOP
  for (int pass = 0; pass < 6; pass++) {
    LOOP
    for (u32 i = 2; i < words; i += 2) {
      const uint4 b = cipher.encrypt({a0, a1, text[i], text[i + 1]});
      a0 = b.x, a1 = b.y ^ swap_bytes(++step), text[i] = b.z, text[i + 1] = b.w;
    }
  }
  text[0] = a0, text[1] = a1;
}

// chain is CBC from an IV of zeros. A random first block becomes the IV of the others.
template <class Cipher>
INLINE void chain(const Cipher& cipher, u32* text, u32 words) {
  uint4 b = {};
  LOOP
  for (u32 i = 0; i < words; i += 4) {
    b = cipher.encrypt(b ^ uint4{text[i], text[i + 1], text[i + 2], text[i + 3]});
    text[i] = b.x, text[i + 1] = b.y, text[i + 2] = b.z, text[i + 3] = b.w;
  }
}

// wrap encrypts a padded text in place, under the one key of a column.
INLINE void wrap(WrapMethod method, const Column& key, u32* text, u32 words) {
  const u32* value = reinterpret_cast<const u32*>(key.data);
  RoundKeys keys;
  if (method == AES_KWP) return key_wrap(AESCipher(keys, value, key.width / 4), text, words);
  const SM4Cipher cipher(keys, value);
  method == SM4_KWP ? key_wrap(cipher, text, words) : chain(cipher, text, words);
}
