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

// narrow returns t/2^256 modulo p. It is reduce_dense with a ninth row, which takes away the nearest
// multiple of p. The top of t and the eighth quotient give that to within 0.1, so the top bit of what
// is left is its sign. The row adds BIAS times p besides, to keep its factor positive.
INLINE F narrow(const Wide& t) {
  constexpr i32 BIAS = 1023, OVER_P = (u64(1) << 44) / (SM9P::p(7) >> 4);
  u32 sums[2][17] = {}, q;
  EACH_LIMB(i, F) sums[0][i] = t.v[i];
  UNROLL
  for (int i = 0; i <= 8; i++) {
    u32 *even = sums[i % 2] + i, *odd = sums[1 - i % 2] + i;
    Chain c;
    if (i == 8) q = BIAS - i32((i64(i32(funnel_right(t.v[15], t.v[16], 16))) * OVER_P + q + (1u << 31)) >> 32);
    even[0] = c.add_first(even[0], odd[0]);
    if (i < 8) q = even[0] * SM9P::neg_inverse;
    UNROLL
    for (int j = 1; j < 8; j += 2) c.mad(odd[j], odd[j + 1], SM9P::p(j), q);
    c.mad_first(even[0], even[1], SM9P::p(0), q);
    UNROLL
    for (int j = 2; j < 8; j += 2) c.mad(even[j], even[j + 1], SM9P::p(j), q);
    odd[8] = c.add_last(odd[8], 0);
  }
  F r, bias;
  u64 carry = 0;
  EACH_LIMB(i, F) carry += u64(BIAS) * SM9P::p(i), bias.v[i] = u32(carry), carry >>= 32;
  sub_limbs(r.v, t.v + 8, bias.v);
  add_limbs(r.v, r.v, sums[0] + 8);
  sums[1][8] = 0;
  add_limbs(r.v, r.v, sums[1] + 8);
  add_p_if_negative(r.v, r.v[7]);
  return r;
}
