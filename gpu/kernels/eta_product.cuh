// Carry-less products, for which the card has no instruction. Karatsuba's method halves eight limbs
// three times, and López and Dahab's comb multiplies single limbs, four bits at a time.
#pragma once

#include "eta_poly.cuh"

// A limb leaves its top word room for the three bits by which a multiple is longer.
constexpr int LEAF = 5, LIMB_BITS = 153;

// One multiple for each thread of a block. A warp meets no bank conflict, whichever rows it reads.
struct Row {
  uint4 low[128];
  u32 top[128];
};

// 40 KiB, which any card gives a block without being asked.
#ifdef __CUDACC__
static __shared__ Row rows[16];
INLINE u32 own_column() { return threadIdx.x; }
#else
static thread_local Row rows[16];
INLINE u32 own_column() { return 0; }
#endif

INLINE void set_multiple(int n, const Poly<LEAF>& m) {
  rows[n].low[own_column()] = {m.w[0], m.w[1], m.w[2], m.w[3]};
  rows[n].top[own_column()] = m.w[4];
}

// A thread calls this before its first product.
INLINE void start_products() { set_multiple(0, {}); }

// The multiple that nibble k of the word names. A dot product of bytes picks the nibble, scales it
// and adds the column, in one instruction outside the pipe that does the logic.
INLINE Poly<LEAF> multiple(u32 word, int k) {
  const u32 nibbles = (k % 2 ? word : word << 4) & 0xf0f0f0f0, scale = u32(sizeof(Row) / 16) << 8 * (k / 2);
  const u8 *lows = reinterpret_cast<u8*>(rows[0].low), *tops = reinterpret_cast<u8*>(rows[0].top);
  const uint4 low = *reinterpret_cast<const uint4*>(lows + dot_bytes(nibbles, scale, sizeof(uint4) * own_column()));
  const u32 top = *reinterpret_cast<const u32*>(tops + dot_bytes(nibbles, scale, sizeof(u32) * own_column()));
  return {{low.x, low.y, low.z, low.w, top}};
}

// Multiplies two limbs, and returns two.
CALLED Poly<2 * LEAF> product(Poly<LEAF> a, Poly<LEAF> b) {
  const Poly<LEAF> shifted[4] = {b, b.from<LEAF>(-1), b.from<LEAF>(-2), b.from<LEAF>(-3)};
  Poly<LEAF> row = {};
  UNROLL
  for (int n = 1; n < 16; n++) {  // in Gray's order, so that each row is one addition from the last
    row = row + shifted[n & 1 ? 0 : n & 2 ? 1 : n & 4 ? 2 : 3];
    set_multiple(n ^ n >> 1, row);
  }
  Poly<2 * LEAF> r = {};
  UNROLL
  for (int k = 7; k >= 0; k--) {
    r = r.from<2 * LEAF>(-4);
    UNROLL
    for (int i = 0; i < LEAF; i++)
      if (32 * i + 4 * k < LIMB_BITS) r = r + multiple(a.w[i], k).from<2 * LEAF>(-32 * i);
  }
  return r.below(LIMB_BITS) + r.from<LEAF>(LIMB_BITS).from<2 * LEAF>(-32 * LEAF);
}

template <int N>
INLINE Poly<2 * N> product(const Poly<N>& a, const Poly<N>& b) {
  constexpr int H = N / 2;
  const Poly<H> a0 = a.template from<H>(0), a1 = a.template from<H>(32 * H);
  const Poly<H> b0 = b.template from<H>(0), b1 = b.template from<H>(32 * H);
  const Poly<N> low = product(a0, b0), high = product(a1, b1), middle = product(a0 + a1, b0 + b1);
  Poly<2 * N> r;
  UNROLL
  for (int i = 0; i < 2 * N; i++) r.w[i] = low.at(i) ^ high.at(i - N) ^ low.at(i - H) ^ high.at(i - H) ^ middle.at(i - H);
  return r;
}

template <int N>
INLINE Poly<N> to_limbs(const Poly<N>& a) {
  Poly<N> r;
  UNROLL
  for (int limb = 0; limb < N / LEAF; limb++) {
    const Poly<LEAF> bits = a.template from<LEAF>(limb * LIMB_BITS).below(LIMB_BITS);
    UNROLL
    for (int i = 0; i < LEAF; i++) r.w[limb * LEAF + i] = bits.w[i];
  }
  return r;
}

template <int N>
INLINE Poly<N> from_limbs(const Poly<N>& a) {
  Poly<N> r = {};
  UNROLL
  for (int limb = 0; limb < N / LEAF; limb++) {
    const int bit = limb * LIMB_BITS;
    const Poly<LEAF + 1> bits = a.template from<LEAF>(32 * LEAF * limb).template from<LEAF + 1>(-(bit % 32));
    UNROLL
    for (int i = 0; i <= LEAF; i++) r.w[bit / 32 + i] ^= bits.w[i];
  }
  return r;
}
