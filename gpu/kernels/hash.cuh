// The padding and buffering that SM3 and SHA-256 share. H gives the first state and compression.
#pragma once

#include "number.cuh"

struct Block {
  u32 w[16];  // big-endian words
};

// A Hasher takes bytes in any pieces. Copy one to reuse a prefix.
template <class H>
struct Hasher {
  U256 state = H::start();
  Block block = {};
  u32 length = 0;

  // push takes the top count bytes of a word, whose other bytes are zero.
  INLINE void push(u32 word, u32 count = 4) {
    const u32 at = length % 64 / 4, shift = 8 * (length % 4);
    const bool full = length % 64 + count >= 64;
    const u32 spill = funnel_right(0, word, shift);
    block.w[at] |= word >> shift;
    length += count;
    if (full) state = H::compress(state, block), block = {};
    block.w[(at + 1) % 16] |= spill;
  }

  INLINE void push_byte(u8 byte) { push(u32(byte) << 24, 1); }

  // push_number takes a number as 32 big-endian bytes.
  INLINE void push_number(const U256& a) {
    LOOP
    for (int i = 7; i >= 0; i--) push(a.v[i]);
  }

  INLINE void push_bytes(const u8* bytes, u32 count) {
    LOOP
    for (; count >= 4; bytes += 4, count -= 4) push(u32(bytes[0]) << 24 | bytes[1] << 16 | bytes[2] << 8 | bytes[3]);
    LOOP
    for (; count > 0; bytes++, count--) push_byte(*bytes);
  }

  // finish returns the digest as a number.
  INLINE U256 finish() {
    const u32 bytes = length;
    push_byte(0x80);
    if (length % 64 > 56) state = H::compress(state, block), block = {};
    block.w[14] = bytes >> 29, block.w[15] = bytes << 3;
    return as_number(H::compress(state, block));
  }

  INLINE static U256 as_number(const U256& s) { return {{s.v[7], s.v[6], s.v[5], s.v[4], s.v[3], s.v[2], s.v[1], s.v[0]}}; }
};

// load_padded returns 16 bytes of a padded message, from offset on, without the final length.
INLINE void load_padded(u32* words, const u8* message, u32 length, i32 offset) {
  const i32 left = i32(length) - offset;
  if (left >= 16) {
    load_words<4>(words, message + offset);
    UNROLL
    for (int i = 0; i < 4; i++) words[i] = swap_bytes(words[i]);
    return;
  }
  words[0] = words[1] = words[2] = words[3] = 0;
  if (left < 0) return;
  UNROLL
  for (int i = 0; i < 16; i++) words[i / 4] |= u32(i < left ? message[offset + i] : i == left ? 0x80 : 0) << (24 - 8 * (i % 4));
}

// hash_message returns the digest, as a number, of a message after an optional prefix of 32 bytes.
// It keeps each block in registers, so it is the fast way to hash what lies in a column.
template <class H>
CALLED U256 hash_message(const u8* prefix, const u8* message, u32 length) {
  const i32 skip = prefix ? 32 : 0, blocks = (skip + length + 9 + 63) / 64;
  U256 state = H::start();
  LOOP
  for (i32 b = 0; b < blocks; b++) {
    Block block;
    UNROLL
    for (int i = 0; i < 4; i++) {
      const i32 offset = 64 * b + 16 * i - skip;
      const bool inside = offset >= 0;
      load_padded(block.w + 4 * i, inside ? message : prefix, inside ? length : 32, inside ? offset : offset + 32);
    }
    if (b == blocks - 1) block.w[14] = (skip + length) >> 29, block.w[15] = (skip + length) << 3;
    state = H::compress(state, block);
  }
  return Hasher<H>::as_number(state);
}
