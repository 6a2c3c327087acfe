// Montgomery arithmetic on long numbers, whose limbs of 52 bits are spread over the lanes of a warp.
// The products come from the FP64 units (Emmart, Zheng and Weems, ARITH 2018) or, with WEAK_FP64, from
// the integer ones. Nothing here branches on a value, and all 32 lanes must make each call together.
#pragma once

#include "tile.cuh"

constexpr u64 LIMB_MASK = (u64(1) << 52) - 1;

#ifdef WEAK_FP64
constexpr u64 LOW_BIAS = 0, HIGH_BIAS = 0;
#else
// The exponent bits of 2^52 and of 2^104, which stand above the halves of a product.
constexpr u64 LOW_BIAS = u64(0x433) << 52, HIGH_BIAS = u64(0x467) << 52;
#endif

#if defined(__CUDACC__) && !defined(WEAK_FP64)
using Factor = double;

// add_product adds the halves of a·b, each with its bias. Rounding toward zero beside 2^104 cuts off the low one.
INLINE void add_product(u64& low, u64& high, Factor a, Factor b) {
  const double top = __fma_rz(a, b, 0x1p104);
  high += __double_as_longlong(top);
  low += __double_as_longlong(__fma_rz(a, b, 0x1.0000000000001p104 - top));
}
#else
using Factor = u64;

INLINE void add_product(u64& low, u64& high, Factor a, Factor b) {
  const u32 a0 = u32(a), a1 = u32(a >> 32), b0 = u32(b), b1 = u32(b >> 32);
  const u64 bottom = u64(a0) * b0, middle = u64(a0) * b1 + (u64(a1) * b0 + (bottom >> 32));
  high += u64(a1 << 12) * b1 + (middle >> 20) + HIGH_BIAS;
  low += ((middle << 32 | u32(bottom)) & LIMB_MASK) + LOW_BIAS;
}
#endif

INLINE Factor to_factor(u64 limb) { return limb; }

// mask_if gives all ones or zeros, in a way that the compiler cannot turn into a branch.
INLINE u64 mask_if(bool keep) {
  const u64 half = choose_word(keep, ~opaque_zero, opaque_zero);
  return half << 32 | half;
}

INLINE u64 high_half(Factor a, Factor b) {
  u64 low = 0, high = 0;
  add_product(low, high, a, b);
  return high;
}

template <u32 K, u32 FIRST = 0>
INLINE void add_row(u64 (&t)[K + 1], const Factor (&row)[K], Factor by) {
  UNROLL
  for (u32 j = FIRST; j < K; j++) add_product(t[j], t[j + 1], row[j], by);
}

// A Spread is one lane's K limbs of a number that LANES neighbours hold, lowest first.
template <u32 K, u32 LANES>
struct Spread {
  u64 v[K];

  INLINE static u32 rank() { return lane() % LANES; }

  template <class Limbs>
  INLINE static Spread of(Limbs limb) {
    Spread a;
    UNROLL
    for (u32 j = 0; j < K; j++) a.v[j] = limb(j);
    return a;
  }

  INLINE static Spread load(const u64* limbs) { return of([&](u32 j) { return limbs[K * rank() + j]; }); }

  INLINE static Spread one() { return {{rank() == 0}}; }

  INLINE Spread kept(bool keep) const { return of([&](u32 j) { return v[j] & mask_if(keep); }); }

  // read takes the limbs from first on of a big-endian number.
  INLINE static Spread read(const u8* bytes, u32 size, u32 first = 0) {
    Spread a;
    UNROLL
    for (u32 j = 0; j < K; j++) {
      const u32 bit = 52 * (first + K * rank() + j);
      u64 word = 0;
      UNROLL
      for (u32 i = 0; i < 7; i++) word |= bit / 8 + i < size ? u64(bytes[size - 1 - bit / 8 - i]) << 8 * i : 0;
      a.v[j] = word >> bit % 8 & LIMB_MASK;
    }
    return a;
  }

  // write stores each byte that begins in this lane's limbs. A size of zero stores none.
  INLINE void write(u8* bytes, u32 size) const {
    const u64 above = __shfl_sync(~0u, v[0], rank() + 1, LANES);
    UNROLL
    for (u32 j = 0; j < K; j++) {
      const u32 bit = 52 * (K * rank() + j);
      const u64 word = v[j] | (j + 1 < K ? v[(j + 1) % K] : above) << 52;
      LOOP
      for (u32 at = (bit + 7) / 8; 8 * at < bit + 52 && at < size; at++) bytes[size - 1 - at] = u8(word >> (8 * at - bit));
    }
  }

  INLINE bool equals(const Spread& b) const {
    u64 difference = 0;
    UNROLL
    for (u32 j = 0; j < K; j++) difference |= v[j] ^ b.v[j];
    return (__ballot_sync(~0u, difference != 0) >> (lane() - rank()) & ((1u << LANES) - 1)) == 0;
  }

  // ripple adds a carry to this lane's limbs, cuts each to 52 bits, and returns what is left over.
  INLINE u32 ripple(u32 carry) {
    UNROLL
    for (u32 j = 0; j < K; j++) v[j] += carry, carry = u32(v[j] >> 52), v[j] &= LIMB_MASK;
    return carry;
  }

  // settle cuts all limbs to 52 bits, for a number that fits. One addition of two ballots takes a
  // carry through the lanes whose limbs are all ones.
  INLINE void settle() {
    const u32 below = __shfl_sync(~0u, ripple(0), rank() - 1, LANES);
    u64 upper = LIMB_MASK;
    UNROLL
    for (u32 j = 1; j < K; j++) upper &= v[j];
    const u32 generate = __ballot_sync(~0u, (upper == LIMB_MASK) & (v[0] + below > LIMB_MASK));
    const u32 propagate = __ballot_sync(~0u, (upper == LIMB_MASK) & (v[0] + below == LIMB_MASK));
    ripple(below + (((2 * generate + propagate) ^ propagate) >> lane() & 1));
  }

  INLINE Spread plus(const Spread& b) const {
    Spread sum;
    UNROLL
    for (u32 j = 0; j < K; j++) sum.v[j] = v[j] + b.v[j];
    sum.settle();
    return sum;
  }

  // reduced takes a number below 2m to below m. Adding R/2 - m sets the top bit of any that is not.
  INLINE Spread reduced(const Spread& m) const {
    const auto below_top = [](u32 j) { return LIMB_MASK >> (j == K - 1 && rank() == LANES - 1); };
    const Spread less = plus(of([&](u32 j) { return (m.v[j] ^ below_top(j)) + (j == 0 && rank() == 0); }));
    const u64 over = mask_if(__shfl_sync(~0u, less.v[K - 1], LANES - 1, LANES) >> 51);
    return of([&](u32 j) { return (less.v[j] & below_top(j) & over) | (v[j] & ~over); });
  }
};

// A Ring is the numbers modulo an odd m, where 16m is below R = 2^(52·K·LANES). Products of numbers
// below 4m are then below 2m, so none needs a last subtraction.
template <u32 K, u32 LANES>
struct Ring {
  using Number = Spread<K, LANES>;

  Factor m[K];
  u64 neg_inverse;  // -1/m mod 2^52

  INLINE Ring(const u64* modulus, u64 neg_inverse) : neg_inverse(neg_inverse) {
    UNROLL
    for (u32 j = 0; j < K; j++) m[j] = to_factor(modulus[K * Number::rank() + j]);
  }

  // bias is what a column at place j gains before it leaves the lane. It begins that much short.
  CONSTEXPR static u64 bias(u32 j) { return 2 * LOW_BIAS + 2 * j * (LOW_BIAS + HIGH_BIAS); }

  // product returns a·b/R. For each limb of b, the columns gain two rows and move down a place.
  INLINE Number product(const Number& a, const Number& b) const {
    Factor x[K], y[K];
    u64 t[K + 1];
    UNROLL
    for (u32 j = 0; j < K; j++) x[j] = to_factor(a.v[j]), y[j] = to_factor(b.v[j]), t[j] = -bias(j);
    LOOP
    for (u32 from = 0; from < LANES; from++) {
      UNROLL
      for (u32 i = 0; i < K; i++) {
        t[K] = -bias(K - 1) - 2 * HIGH_BIAS;
        add_row(t, x, __shfl_sync(~0u, y[i], from, LANES));
        add_row(t, m, to_factor(__shfl_sync(~0u, t[0] * neg_inverse & LIMB_MASK, 0, LANES)));
        t[1] += t[0] >> 52;
        t[K] += __shfl_sync(~0u, t[0] & LIMB_MASK, Number::rank() + 1, LANES);  // the first lane's is zero
        UNROLL
        for (u32 j = 0; j < K; j++) t[j] = t[j + 1];
      }
    }
    Number r;
    UNROLL
    for (u32 j = 0; j < K; j++) r.v[j] = t[j] + bias(j);
    r.settle();
    return r;
  }

  // step returns a·a/R, or else a·b/R, where b(j) is limb j. One product serves both, which halves a loop's code.
  template <class Limbs>
  INLINE Number step(const Number& a, bool squares, Limbs b) const { return product(a, squares ? a : Number::of(b)); }
};

// multiply is product as a call, for all but the inner loops.
template <class R, class Number>
CALLED Number multiply(R ring, Number a, Number b) { return ring.product(a, b); }
