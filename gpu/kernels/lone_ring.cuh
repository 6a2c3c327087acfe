// Montgomery arithmetic on long numbers that one thread holds whole. It needs no shuffles, and a
// square takes half the products, but an answer takes longer than from montgomery.cuh.
#pragma once

#include "montgomery.cuh"

// A LoneRing is a Ring of one lane. Its rows are loops, to fit the instruction cache, so what they
// index lies in shared memory: K + 1 limbs, STRIDE apart. All threads of a block make each call together.
template <u32 K, u32 STRIDE>
struct LoneRing {
  using Number = Spread<K, 1>;

  const u64* modulus;
  u64 neg_inverse;
  u64* spare;

  // bias is what column c gains from a product and its reduction.
  CONSTEXPR static u64 terms(u32 c) { return c < K ? c + 1 : c < 2 * K ? 2 * K - 1 - c : 0; }
  CONSTEXPR static u64 bias(u32 c) { return 2 * terms(c) * LOW_BIAS + 2 * terms(c - 1) * HIGH_BIAS; }

  INLINE static void factors(Factor (&x)[K], const u64* limbs) {
    UNROLL
    for (u32 j = 0; j < K; j++) x[j] = to_factor(limbs[j]);
  }

  INLINE static void shift(u64 (&t)[K + 1]) {
    UNROLL
    for (u32 j = 0; j < K; j++) t[j] = t[j + 1];
  }

  // wide_product leaves the lower columns of a·b in t, and the upper ones in spare.
  template <class Limbs>
  INLINE void wide_product(u64 (&t)[K + 1], const Number& a, Limbs b) const {
    Factor x[K];
    factors(x, a.v);
    UNROLL
    for (u32 j = 0; j < K; j++) t[j] = 0;
    UNROLL_BY(K > 20 ? 5 : 10)
    for (u32 j = 0; j < K; j++) spare[STRIDE * j] = b(j);
    Factor by = to_factor(spare[0]);
    UNROLL_BY(2)
    for (u32 i = 0; i < K; i++) {
      const u64 next = spare[STRIDE * (i + 1)];
      t[K] = 0;
      add_row(t, x, by);
      spare[STRIDE * i] = t[0], by = to_factor(next);
      shift(t);
    }
    UNROLL
    for (u32 j = 0; j < K; j++) {
      const u64 upper = t[j] - bias(K + j);
      t[j] = spare[STRIDE * j] - bias(j), spare[STRIDE * j] = upper;
    }
  }

  INLINE void wide_square(u64 (&t)[K + 1], const Number& a) const {
    Factor x[K];
    factors(x, a.v);
    u64 twice[2 * K] = {};
    UNROLL
    for (u32 i = 0; i < K; i++) {
      UNROLL
      for (u32 j = i + 1; j < K; j++) add_product(twice[i + j], twice[i + j + 1], x[j], x[i]);
      u64 done[2] = {2 * twice[2 * i] - bias(2 * i), 2 * twice[2 * i + 1] - bias(2 * i + 1)};
      add_product(done[0], done[1], x[i], x[i]);
      UNROLL
      for (u32 c = 2 * i; c < 2 * i + 2; c++) (c < K ? t[c] : spare[STRIDE * (c - K)]) = done[c % 2];
    }
  }

  INLINE Number reduce(u64 (&t)[K + 1]) const {
    Factor m[K];
    factors(m, modulus);
    Factor by = to_factor(t[0] * neg_inverse & LIMB_MASK);
    UNROLL_BY(2)
    for (u32 i = 0; i < K; i++) {
      t[K] = spare[STRIDE * i];
      t[1] += high_half(m[0], by) + ((t[0] + LOW_BIAS + LIMB_MASK) >> 52);  // the low half only rounds t[0] up
      add_row<K, 1>(t, m, by);
      shift(t);
      by = to_factor(t[0] * neg_inverse & LIMB_MASK);
    }
    Number r;
    UNROLL
    for (u32 j = 0; j < K; j++) r.v[j] = t[j];
    r.ripple(0);
    return r;
  }

  // step returns a·a/R, or else a·b/R, where b(j) is limb j.
  template <class Limbs>
  INLINE Number step(const Number& a, bool squares, Limbs b) const {
    u64 t[K + 1];
    keep_step();
    squares ? wide_square(t, a) : wide_product(t, a, b);
    return reduce(t);
  }

  INLINE Number product(const Number& a, const Number& b) const { return step(a, false, [&](u32 j) { return b.v[j]; }); }
};
