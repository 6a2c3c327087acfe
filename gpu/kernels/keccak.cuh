// SHA-3 and SHAKE (FIPS 202), in two forms. Where a warp has many independent streams, each thread takes
// a state. Where it has one, it shares that state and works through shuffles, which takes less time and
// leaves the integer units to other warps.
#pragma once

#include "tile.cuh"

// The rates, in bytes, and the first byte of each padding.
constexpr u32 SHAKE128_RATE = 168, SHAKE256_RATE = 136, SHA3_256_RATE = 136, SHA3_512_RATE = 72;
constexpr u32 SHAKE_PADDING = 0x1f, SHA3_PADDING = 0x06;

constexpr u32 KECCAK_ROUNDS = 24, KECCAK_WORDS = 25, WHOLE_WARP = ~0u;

// read_bits returns up to 32 bits of a little-endian string at any address. It reads only words that hold them.
INLINE u32 read_bits(const u8* bytes, u32 first, u32 count) {
  const u32 skew = reinterpret_cast<uintptr_t>(bytes) % 4, bit = first + 8 * skew;
  const u32* words = reinterpret_cast<const u32*>(bytes - skew);
  return funnel_right(words[bit / 32], words[(bit + count - 1) / 32], bit) & ~0u >> (32 - count);
}

INLINE u64 read_word(const u8* bytes, u32 i) { return u64(read_bits(bytes + 8 * i, 32, 32)) << 32 | read_bits(bytes + 8 * i, 0, 32); }

INLINE u64 rotate_word(u64 x, u32 n) {
  const u32 low = u32(n & 32 ? x >> 32 : x), high = u32(n & 32 ? x : x >> 32);
  return u64(funnel_left(low, high, n)) << 32 | funnel_left(high, low, n);
}

// A Step is a word's place, its rotation in ρ and its place after π. Word 0 stays, and the others follow
// each other as in algorithm 2.
struct Step {
  u32 t = 0, from = 1;
  CONSTEXPR u32 rotation() const { return (t + 1) * (t + 2) / 2 % 64; }
  CONSTEXPR u32 to() const { return from / 5 + (2 * (from % 5) + 3 * (from / 5)) % 5 * 5; }
  CONSTEXPR Step next() const { return {t + 1, to()}; }
};

// Algorithms 5 and 6.
struct RoundConstants {
  u64 of[KECCAK_ROUNDS] = {};
  constexpr RoundConstants() {
    for (u32 t = 0, r = 1; t < 7 * KECCAK_ROUNDS; t++, r = r << 1 ^ (r >> 7) * 0x171) of[t / 7] |= u64(r & 1) << ((1 << t % 7) - 1);
  }
};
UNIFORM_TABLE RoundConstants round_constants;

INLINE void permute(u64 (&a)[KECCAK_WORDS]) {
  LOOP
  for (u32 round = 0; round < KECCAK_ROUNDS; round++) {
    u64 c[5], b[KECCAK_WORDS];
    UNROLL
    for (u32 x = 0; x < 5; x++) c[x] = a[x] ^ a[x + 5] ^ a[x + 10] ^ a[x + 15] ^ a[x + 20];
    const auto theta = [&](u32 i) { return a[i] ^ c[(i + 4) % 5] ^ rotate_word(c[(i + 1) % 5], 1); };
    b[0] = theta(0);
    UNROLL
    for (Step step; step.t < 24; step = step.next()) b[step.to()] = rotate_word(theta(step.from), step.rotation());
    UNROLL
    for (u32 y = 0; y < KECCAK_WORDS; y += 5) {
      UNROLL
      for (u32 x = 0; x < 5; x++) a[y + x] = b[y + x] ^ (~b[y + (x + 1) % 5] & b[y + (x + 2) % 5]);
    }
    a[0] ^= round_constants.of[round];
  }
}

// shake_alone is one thread's SHAKE of a seed and a short, little-endian nonce. It gives each block to take,
// until that returns false.
template <u32 RATE, u32 SEED_SIZE, u32 NONCE_SIZE, class Take>
INLINE void shake_alone(const u8* seed, u32 nonce, const Take& take) {
  u64 a[KECCAK_WORDS] = {};
  UNROLL
  for (u32 i = 0; i < SEED_SIZE / 8; i++) a[i] = read_word(seed, i);
  a[SEED_SIZE / 8] = nonce % (1 << 8 * NONCE_SIZE) | SHAKE_PADDING << 8 * NONCE_SIZE;
  a[RATE / 8 - 1] = u64(1) << 63;
  do permute(a);
  while (take(a));
}

// shake256_alone writes so many words.
template <u32 SEED_SIZE, u32 NONCE_SIZE>
INLINE void shake256_alone(u64* out, i32 words, const u8* seed, u32 nonce) {
  constexpr i32 BLOCK = SHAKE256_RATE / 8;
  shake_alone<SHAKE256_RATE, SEED_SIZE, NONCE_SIZE>(seed, nonce, [&](const u64* block) {
    UNROLL
    for (i32 i = 0; i < BLOCK; i++)
      if (i < words) out[i] = block[i];
    return out += BLOCK, (words -= BLOCK) > 0;
  });
}

// hash_alone is one thread's hash of a head of HEAD_SIZE bytes and a tail of any size. All sizes are multiples of 8.
template <u32 RATE, u32 PADDING, u32 HEAD_SIZE, u32 OUT_SIZE>
INLINE void hash_alone(u8* out, const u8* head, const u8* tail, u32 size) {
  u64 a[KECCAK_WORDS] = {};
  UNROLL
  for (i32 i = 0; i < i32(HEAD_SIZE / 8); i++) a[i] = read_word(head, i);
  const i32 words = size / 8;
  LOOP
  for (i32 at = -i32(HEAD_SIZE / 8); at <= words; at += RATE / 8) {
    UNROLL
    for (i32 i = 0; i < i32(RATE / 8); i++) a[i] ^= u32(at + i) < u32(words) ? read_word(tail, at + i) : at + i == words ? PADDING : 0;
    a[RATE / 8 - 1] ^= u64(at + i32(RATE / 8) > words) << 63;
    permute(a);
  }
  UNROLL
  for (u32 i = 0; i < OUT_SIZE / 8; i++) reinterpret_cast<u64*>(out)[i] = a[i];
}

// In a shared state, thread x + 5y has that word. Its Links are the threads that it reads in a round.
struct Links {
  u8 down1, down2, down4, left, right, rotation, row[3];
};

struct AllLinks {
  Links of[32] = {};
  constexpr AllLinks() {
    link(0, 0, 0);
    for (Step step; step.t < 24; step = step.next()) link(step.from, step.rotation(), step.to());
  }

  constexpr void link(u32 from, u32 rotation, u32 to) {
    Links& own = of[from];
    own.down1 = (from + 5) % 25, own.down2 = (from + 10) % 25, own.down4 = (from + 20) % 25;
    own.left = (from + 4) % 5, own.right = (from + 1) % 5, own.rotation = rotation;
    for (u32 i = 0; i < 3; i++) of[to / 5 * 5 + (to + 5 - i) % 5].row[i] = from;
  }
};
GLOBAL AllLinks all_links;

CALLED u64 permute_together(u64 a) {
  const Links links = all_links.of[lane()];
  const u64 first = lane() == 0 ? ~u64(0) : 0;
  const auto read = [](u64 word, u32 thread) { return __shfl_sync(WHOLE_WARP, word, thread); };
  UNROLL_BY(2)
  for (u32 round = 0; round < KECCAK_ROUNDS; round++) {
    const u64 two = a ^ read(a, links.down1), fifth = read(a, links.down4), column = two ^ fifth ^ read(two, links.down2);
    const u64 left = read(column, links.left), right = read(column, links.right);
    const u64 b = rotate_word(a ^ left ^ rotate_word(right, 1), links.rotation);
    const u64 b0 = read(b, links.row[0]), b1 = read(b, links.row[1]), b2 = read(b, links.row[2]);
    a = b0 ^ (~b1 & b2) ^ (round_constants.of[round] & first);
  }
  return a;
}

// A Sponge is a hash that the whole warp computes. Its input may lie anywhere.
struct Sponge {
  u32 rate, at = 0;
  u64 word = 0;

  INLINE Sponge absorb(const u8* bytes, u32 size) const { return absorbed(*this, bytes, size); }

  INLINE Sponge pad(u32 padding) const {
    const u64 begin = lane() == at / 8 ? u64(padding) << 8 * (at % 8) : 0, end = u64(lane() == rate / 8 - 1) << 63;
    return {rate, 0, word ^ begin ^ end};
  }

  // squeeze follows pad. It writes the first bytes of the next block, a multiple of 8, to shared memory.
  INLINE Sponge squeeze(u8* out, u32 size) const {
    const Sponge next{rate, 0, permute_together(word)};
    __syncwarp();
    if (lane() < size / 8) reinterpret_cast<u64*>(out)[lane()] = next.word;
    __syncwarp();
    return next;
  }

  CALLED Sponge absorbed(Sponge h, const u8* bytes, u32 size) {
    __syncwarp();
    LOOP
    while (size > 0) {
      const u32 part = size < h.rate - h.at ? size : h.rate - h.at;
      const i32 own = 8 * lane() - h.at;
      UNROLL
      for (i32 i = 0; i < 8; i++)
        if (u32(own + i) < part) h.word ^= u64((bytes + own)[i]) << 8 * i;
      bytes += part, size -= part, h.at += part;
      if (h.at == h.rate) h.word = permute_together(h.word), h.at = 0;
    }
    return h;
  }
};
