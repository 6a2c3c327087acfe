// Fixed-base multiplication in any group of prime order N: signed recoding, and the precomputed
// table. internal/comb is the same in Go, and explains both.
#pragma once

#include "field.cuh"
#include "points_gen.cuh"
#include "tile.cuh"

// A Digit is ±(2·index + 1). Each of its bits is set for a plus, and with top the highest counts as set.
struct Digit {
  u32 index;
  bool negative;

  INLINE Digit(u32 bits, u32 window, bool top = false, bool flip = false) {
    const u32 half = 1u << (window - 1), below = !top & !(bits & half);
    negative = below ^ flip, index = (bits ^ -below) & (half - 1);
  }
};

// Signs holds those of a k below N: the bits of (k - 1)/2, or for an even k, of N - k and flipped.
template <class N>
struct Signs {
  Number<N::limbs> bits;
  bool flip;

  INLINE explicit Signs(const Number<N::limbs>& k) : flip(!(k.v[0] & 1)) {
    sub_limbs<N::limbs>(bits.v, Fe<N>::modulus().v, k.v);
    bits = choose(flip, bits, k);
    shift_right(bits, 1);
  }
};

template <class Point>
INLINE Point with_sign(Point a, bool negative) {
  negate_if(a.y, negative);
  return a;
}

// How a comb finds an entry. Only a scalar that is public or used once may be INDEXED. The others
// read whole rows: SCANNED in each thread, and SHUFFLED in a whole warp, whose lanes share the reads.
enum Lookup { INDEXED, SCANNED, SHUFFLED };

// interleave orders 32 entries by quads, so that a warp's loads in scan_by_warp coalesce.
template <class T>
INLINE void interleave(T* entries) {
  uint4 quads[32][sizeof(T) / sizeof(uint4)];
  memcpy(quads, entries, sizeof quads);
  LOOP
  for (u32 i = 0; i < sizeof quads / sizeof(uint4); i++) reinterpret_cast<uint4*>(entries)[i] = quads[i % 32][i / 32];
}

// scan_by_warp is scan for each lane's own index. A lane reads one entry in 32 and gets the others
// by shuffles, which take the same time from any lane.
template <class T>
INLINE T scan_by_warp(const T* entries, u32 count, u32 index) {
  constexpr u32 QUADS = sizeof(T) / sizeof(uint4);
  uint4 r[QUADS] = {};
  LOOP
  for (u32 first = 0; first < count; first += 32) {
    const u32 mask = choose_word(index - first < 32, ~opaque_zero, opaque_zero);
    const auto take = [&](u32 word) { return __shfl_sync(~0u, word, index) & mask; };
    UNROLL
    for (u32 j = 0; j < QUADS; j++) {
      const uint4 e = reinterpret_cast<const uint4*>(entries + first)[32 * j + lane()];
      r[j] = {r[j].x | take(e.x), r[j].y | take(e.y), r[j].z | take(e.z), r[j].w | take(e.w)};
    }
  }
  T entry;
  memcpy(&entry, r, sizeof entry);
  return entry;
}

// Row i of a Comb holds the odd multiples of 2^(window·i) times its base, so a window of 20 bits
// makes a product of twelve additions and no doubling. mechanisms/gputable gives the sizes.
template <class N, class Entry>
struct Comb {
  // A thread fills this many entries, for the doublings that reach its row.
  static constexpr u32 RUN = 32;

  Entry* entries;
  u32 window, rows;

  // The table's size tells its window, which is even.
  INLINE explicit Comb(const Table& table) : entries(reinterpret_cast<Entry*>(table.data)) {
    for (window = 24;; window -= 2) {
      rows = (32 * N::limbs - 1 + window) / window;
      if (u64(rows * sizeof(Entry)) << (window - 1) <= table.size) return;
    }
  }

  INLINE const Entry& at(u32 row, u32 index) const { return entries[row << (window - 1) | index]; }

  // fill writes a run, and spoils base. A Sum has the functions begin, twice, accumulate and flatten.
  template <class Sum>
  INLINE void fill(u32 run, Entry& base) const {
    const u32 first = run * RUN, row = first >> (window - 1), multiple = 2 * first % (1u << window) + 1;
    Entry stride;
    Sum sum;
    begin(sum, base, false);
    for (u32 i = 0; i < row * window; i++) twice(sum);
    flatten(base, sum);
    twice(sum);
    flatten(stride, sum);
    begin(sum, base, false);
    LOOP
    for (u32 bit = window - 1; bit > 0; bit--) twice(sum), accumulate(sum, base, !(multiple >> bit & 1));
    LOOP
    for (u32 i = 0; i < RUN; i++) flatten(entries[first + i], sum), accumulate(sum, stride, false);
  }

  // digit takes the lowest signs that are left, which are those of row.
  INLINE Digit digit(Signs<N>& signs, u32 row) const {
    const Digit d(signs.bits.v[0], window, row == rows - 1, signs.flip);
    shift_right(signs.bits, window);
    return d;
  }

  // point returns the term of a row, on a curve.
  template <Lookup How>
  INLINE Entry point(Signs<N>& signs, u32 row) const {
    const Digit d = digit(signs, row);
    if (How == INDEXED) return with_sign(at(row, d.index), d.negative);
    const u32 count = 1u << (window - 1);
    return with_sign(How == SCANNED ? scan(&at(row, 0), count, d.index) : scan_by_warp(&at(row, 0), count, d.index), d.negative);
  }

  // points adds up the terms of the rows below end. Before the last row the sums are odd multiples
  // below N, so only that row can meet an equal or opposite point.
  template <Lookup How>
  INLINE auto points(Signs<N>& signs, u32 end, Entry& last) const {
    const Entry first = point<How>(signs, 0);
    auto r = add_affine(first, point<How>(signs, 1));
    LOOP
    for (u32 row = 2; row < end; row++) r = add_xyzz(r, last = point<How>(signs, row));
    return r;
  }
};
