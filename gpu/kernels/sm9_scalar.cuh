// Numbers modulo SM9's order N, and their splitting for GLV and GLS.
#pragma once

#include "sm9_constants_gen.cuh"
#include "sm9_fp12.cuh"
// After the tower, which decides how products are called.
#include "comb.cuh"

using u128 = unsigned __int128;

// A Scalar holds its number raw, not in Montgomery form.
using Scalar = Fe<SM9N>;

INLINE Scalar montgomery(const Scalar& k) { return to_field<SM9N>(k.limbs()); }

// to_range returns (wide mod (N-1)) + 1 for the first 320 bits of high‖low (GB/T 38635.2, 5.3.2.2).
// It divides by 16 bits at a time. Each quotient is short by one at most, and leaves less than 2^256.
CALLED Scalar to_range(U256 high, U256 low) {
  U256 divisor = Scalar::modulus(), minus = {}, less;
  divisor.v[0]--;
  sub_limbs(minus.v, minus.v, divisor.v);
  u64 rest = u64(low.v[7]) << 32 | low.v[6];
  LOOP
  for (int step = 0; step < 4; step++, rest <<= 16) {
    const u32 quotient = (u64(high.v[7]) << 16 | high.v[6] >> 16) / (SM9N::p(7) + 1);
    u32 below = rest >> 32;
    u64 carry = 0;
    EACH_LIMB(i, U256) {
      carry += u64(quotient) * minus.v[i] + funnel_left(below, high.v[i], 16);
      below = high.v[i], high.v[i] = u32(carry), carry >>= 32;
    }
  }
  high = choose(sub_limbs(less.v, high.v, divisor.v) != 0, high, less);
  return add(Scalar::raw(high), Scalar{{1}});
}

INLINE Scalar halve(const Scalar& k) { return mul(k, Scalar{{0, 0, 0, 0, 0, 0, 0, 1u << 31}}); }

INLINE u128 low_half(const u32* v) { return u128(u64(v[3]) << 32 | v[2]) << 64 | u64(v[1]) << 32 | v[0]; }

// A Split is a scalar in short parts bᵢ which, with their bits read as ±1, give Σ bᵢ·λⁱ modulo N.
// internal/gen/sm9_lattice.go explains the numbers.
template <int PARTS, int BITS>
struct Split {
  u128 parts[PARTS] = {};

  INLINE Split(const Scalar& k, const u32 (*numbers)[8]) {
    const Scalar half = halve(sub(k, Scalar::reduced(numbers[0])));
    parts[0] = low_half(half.v);
    LOOP
    for (int i = 0; i < PARTS; i++) {
      const u32(*row)[8] = numbers + 1 + i * (PARTS + 1);
      const Product<8> scaled = wide_mul(half.v, row[0]);
      // Where its top limbs go unused, ptxas 12.8 and older keep the wrong half of a partial product.
      const u32 unused = (scaled.v[12] | scaled.v[13] | scaled.v[14] | scaled.v[15]) & opaque_zero;
      const u128 multiple = low_half(scaled.v + 10) + (scaled.v[9] >> 31 | unused);
      UNROLL
      for (int j = 0; j < PARTS; j++) parts[j] -= multiple * low_half(row[1 + j]);
    }
    UNROLL
    for (int j = 0; j < PARTS; j++) parts[j] = (parts[j] << (128 - BITS)) + (u128(1) << 127);
  }

  // next takes the highest bits that are left of each part, four in all.
  INLINE Digit next() {
    constexpr int width = 4 / PARTS;
    u32 bits = 0;
    UNROLL
    for (int j = 0; j < PARTS; j++) bits |= u32(parts[j] >> (128 - width)) << j * width, parts[j] <<= width;
    return {bits, 4};
  }
};
