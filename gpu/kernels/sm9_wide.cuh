// SM9's prime field, with sums of products that wait for their reduction. A card hardly overlaps its
// additions with its multiplications, so these are written for few instructions. No branch depends on a value.
#pragma once

#define CALL_PRODUCTS

#include "invert.cuh"

// g++ would take long to inline a LEAF everywhere.
#ifdef __CUDACC__
#define LEAF INLINE
#else
#define LEAF static inline PRODUCT
#endif

using F = Fe<SM9P>;

// add_p_if_negative adds p to eight limbs, modulo 2^256. On a card, predicates spare it the masks.
INLINE void add_p_if_negative(u32* r, i32 sign) {
#ifdef __CUDACC__
  asm volatile(
      "{.reg .pred q; setp.lt.s32 q, %8, 0; @q add.cc.u32 %0, %0, %9; @q addc.cc.u32 %1, %1, %10; @q addc.cc.u32 %2, %2, %11;"
      "@q addc.cc.u32 %3, %3, %12; @q addc.cc.u32 %4, %4, %13; @q addc.cc.u32 %5, %5, %14; @q addc.cc.u32 %6, %6, %15; @q addc.u32 %7, %7, %16;}"
      : "+r"(r[0]), "+r"(r[1]), "+r"(r[2]), "+r"(r[3]), "+r"(r[4]), "+r"(r[5]), "+r"(r[6]), "+r"(r[7])
      : "r"(sign), "n"(SM9P::p(0)), "n"(SM9P::p(1)), "n"(SM9P::p(2)), "n"(SM9P::p(3)), "n"(SM9P::p(4)), "n"(SM9P::p(5)),
        "n"(SM9P::p(6)), "n"(SM9P::p(7)));
#else
  U256 back;
  EACH_LIMB(i, F) back.v[i] = SM9P::p(i) & u32(sign >> 31);
  add_limbs(r, r, back.v);
#endif
}

// difference is sub, for the innermost calls only: ptxas takes long over each run of predicates.
INLINE F difference(const F& a, const F& b) {
  F r;
  add_p_if_negative(r.v, sub_limbs(r.v, a.v, b.v));
  return r;
}

// A Wide is a signed sum of products, within 1000·p·2^256 of zero.
struct Wide {
  u32 v[17];
};

INLINE Wide add(const Wide& a, const Wide& b) {
  Wide r;
  add_limbs<17>(r.v, a.v, b.v);
  return r;
}

INLINE Wide sub(const Wide& a, const Wide& b) {
  Wide r;
  sub_limbs<17>(r.v, a.v, b.v);
  return r;
}

INLINE Wide shifted(const Wide& a, u32 bits) {
  Wide r;
  EACH_LIMB(i, Wide) r.v[i] = funnel_left(i ? a.v[i - 1] : 0, a.v[i], bits);
  return r;
}

INLINE Wide dbl(const Wide& a) { return shifted(a, 1); }

// These take b as b·2^256, which a reduction turns back into b.
INLINE Wide add(Wide a, const F& b) { return a.v[16] += add_limbs(a.v + 8, a.v + 8, b.v), a; }
INLINE Wide sub(Wide a, const F& b) { return a.v[16] = sub_limbs(a.v + 8, a.v + 8, b.v, a.v[16]), a; }

INLINE Wide product(const F& a, const F& b) { return limbs_as<Wide>(wide_mul(a.v, b.v)); }

// Weights has 2^(32i - 224) modulo p, for each limb i below the eighth.
struct Weights {
  u32 of[8][8] = {};

  CONSTEXPR Weights() {
    of[7][0] = 1;
    for (int i = 7; i > 0; i--) {
      const u64 q = of[i][0] * SM9P::neg_inverse;
      u64 sum = (of[i][0] + q * SM9P::p(0)) >> 32;
      for (int j = 1; j <= 8; j++, sum >>= 32) of[i - 1][j - 1] = u32(sum += j < 8 ? of[i][j] + q * SM9P::p(j) : 0);
    }
  }
};

// add_row adds every other limb of a number, from First on, times a factor. The sum's limbs pair up from First.
template <int First, int End = 8, class Limbs>
INLINE Chain add_row(u32* sum, Limbs limb, u32 factor) {
  Chain c;
  c.mad_first(sum[First], sum[First + 1], limb(First), factor);
  UNROLL
  for (int j = First + 2; j < End; j += 2) c.mad(sum[j], sum[j + 1], limb(j), factor);
  return c;
}

// narrow returns t/2^256 modulo p, with the split sums of products, which begin at limb 7 of t. The limbs
// below that come in by their weights: unlike Montgomery's rows, these need no quotients, and do not
// wait for each other. One such row then clears limb 7, and a last one takes away the nearest multiple
// of p. The top of the sum gives that to within 0.1, so the top bit of what is left is its sign. The last
// row adds BIAS times p besides, to keep its factor positive.
INLINE F narrow(const Wide& t) {
  constexpr i32 BIAS = 1023, OVER_P = (u64(1) << 44) / (SM9P::p(7) >> 4);
  constexpr Weights weights;
  const auto p = [](int j) { return SM9P::p(j); };
  F r;
  u64 carry = 0;
  EACH_LIMB(i, F) carry += u64(BIAS) * p(i), r.v[i] = u32(carry), carry >>= 32;
  u32 even[9] = {t.v[7]}, odd[10] = {};
  sub_limbs(even + 1, t.v + 8, r.v);
  UNROLL
  for (int j = 1; j < 8; j += 2) mul_words(odd[j], odd[j + 1], weights.of[0][j], t.v[0]);
  UNROLL
  for (int i = 0; i < 7; i++) {
    const auto weight = [&](int j) { return weights.of[i][j]; };
    even[8] = add_row<0>(even, weight, t.v[i]).add_last(even[8], 0);
    if (i > 0) odd[9] = add_row<1>(odd, weight, t.v[i]).add_last(odd[9], 0);
  }
  u32 top[2];
  add_limbs<2>(top, t.v + 15, odd + 8);
  const u32 q = even[0] * SM9P::neg_inverse;
  const u32 last = BIAS - i32((i64(i32(funnel_right(top[0], top[1], 16))) * OVER_P + q + (1u << 31)) >> 32);
  even[8] = add_row<0>(even, p, q).add_last(even[8], 0);
  add_row<1>(odd, p, q);
  add_row<0>(odd + 1, p, last);
  even[8] = add_row<1, 7>(even + 1, p, last).add_last(even[8], p(7) * last);
  add_limbs(r.v, even + 1, odd + 1);
  add_p_if_negative(r.v, r.v[7]);
  return r;
}
