// secp256k1 multiplies a public point with half the doublings. internal/curve/endomorphism.go is the
// same in Go, and explains it. Include this before any use of BlockKey.
#pragma once

#include "curve.cuh"

namespace endomorphism {

using C = Secp256k1Curve;
using E = Curve<C>;
using F = E::F;
using Point = E::Point;
constexpr int DIGITS = 33;

// add_row takes a row of the basis out of both halves, as often as its share in k says, rounded to a parity.
template <u32 share(int), u32 minus_a(int), u32 minus_b(int)>
INLINE void add_row(U256 (&halves)[2], const U256& k, u32 parity) {
  const Product<8> wide = wide_mul(k.v, constant<U256, share>().v);
  U256 count = {{(wide.v[12] ^ parity) & 1}};
  add_limbs<4>(count.v, count.v, wide.v + 12);
  add_limbs(halves[0].v, halves[0].v, wide_mul(count.v, constant<U256, minus_a>().v).v);
  add_limbs(halves[1].v, halves[1].v, wide_mul(count.v, constant<U256, minus_b>().v).v);
}

// digit reads window i of an odd half in two's complement, whose sign is the top digit's.
INLINE Digit digit(const U256& half, int i) {
  return Digit(funnel_right(half.v[i / 8], half.v[i / 8 + 1], 4 * (i % 8) + 1) ^ (i == DIGITS - 1) << 3, 4);
}

// Only the last two additions can meet an equal or opposite point, since earlier sums are shorter than the basis.
INLINE Jacobian<F> multiply(const Point& p, const U256& k) {
  U256 halves[2] = {k, {}};
  add_row<C::share1, C::minus_a1, C::minus_b1>(halves, k, ~k.v[0]);
  add_row<C::share2, C::minus_a2, C::minus_b2>(halves, k, k.v[0]);
  // The formulas never use b, so they may take points that share a z as affine on another curve.
  E::Multiples multiples(p);
  multiples.scale_by(F::one());
  F images[8];
  LOOP
  for (int i = 0; i < 8; i++) images[i] = mul(multiples.table[i].x, constant<F, C::beta>());
  Jacobian<F> r;
  LOOP
  for (int step = 2 * DIGITS - 1; step >= 0; step--) {
    const Digit d = digit(halves[step % 2], step / 2);
    const Point& entry = multiples.table[d.index];
    const Point term = with_sign(Point{step % 2 ? images[d.index] : entry.x, entry.y}, d.negative);
    r = step == 2 * DIGITS - 1 ? E::lift(term) : step < 2 ? E::sum(r, E::lift(term)) : add_mixed(r, term);
    LOOP
    for (int j = step > 0 && step % 2 == 0 ? 4 : 0; j > 0; j--) r = E::doubled(r);
  }
  return {r.x, r.y, mul(r.z, multiples.z)};
}

}  // namespace endomorphism

template <>
struct BlockKey<Secp256k1Curve> {
  const BlockInverter<8>& inverter;
  endomorphism::Point point;

  INLINE void prepare(Fe<Secp256k1Curve::N>& value) const { inverter(value); }
  INLINE auto times(const U256& k) const { return endomorphism::multiply(point, k); }
};
