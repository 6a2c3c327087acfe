// The curve edwards25519: its encoding and its multiplications. The formulas hold for
// any points, of small order too. mechanisms/eddsa/edwards is the same in Go.
#pragma once

#include "comb.cuh"
#include "edwards_gen.cuh"
#include "field25519.cuh"
#include "invert.cuh"

using F = Fe<Ed25519P>;
using Point = Completed<F>;

// Outside the hot loops each formula is a call, which keeps kernels small.
CALLED F times(F a, F b) { return mul(a, b); }
CALLED Point doubled(Point a) { return double_edwards(a); }
CALLED Point plus(Point a, Cached<F> b) { return add_cached(a, b); }
CALLED Cached<F> cached(Point a) { return to_cached(a); }

INLINE Point lift(const Affine<F>& a) { return {a.x, a.y, F::one(), F::one()}; }
INLINE Affine<F> scaled(const Homogeneous<F>& a, const F& over_z) { return {times(a.x, over_z), times(a.y, over_z)}; }

CALLED Affine<F> affine(Point a) {
  const Homogeneous<F> p = to_homogeneous(a);
  return scaled(p, invert(p.z));
}

template <class Term>
INLINE Term signed_term(Term a, bool negative) {
  const F sum = a.sum;
  a.sum = choose(negative, a.difference, sum), a.difference = choose(negative, sum, a.difference);
  negate_if(a.product, negative);
  return a;
}

INLINE Niels<F> with_sign(const Niels<F>& a, bool negative) { return signed_term(a, negative); }

INLINE bool on_curve(const Affine<F>& a) {
  const Ratio<F> xx = square_of_x(a.y);
  return equal(times(times(a.x, a.x), xx.v), xx.u);
}

INLINE U256 encode(const Affine<F>& a) {
  U256 r = a.y.limbs();
  r.v[7] |= a.x.v[0] << 31;
  return r;
}

// raised returns a^(2^n)·b.
CALLED F raised(F a, u32 n, F b) {
  LOOP
  for (; n > 0; n--) a = sqr(a);
  return mul(a, b);
}

// decode is RFC 8032, 5.1.3. As in Go's library, y may be p or more, and a zero x may have a sign.
INLINE bool decode(Affine<F>& a, U256 encoded) {
  const u32 odd = encoded.v[7] >> 31;
  encoded.v[7] &= ~0u >> 1;
  a.y = F::raw(encoded);
  const Ratio<F> xx = square_of_x(a.y);
  // x is u·(uv)^(2^252 - 3). The exponent of `ones` has so many bits, all set, and they grow to 250.
  const F base = times(xx.u, xx.v);
  F ones = base;
  LOOP
  for (u32 shift = 7; shift > 0; shift--) {
    ones = raised(ones, 250 >> shift, ones);
    if (250 >> (shift - 1) & 1) ones = raised(ones, 1, base);
  }
  a.x = times(raised(ones, 2, base), xx.u);
  const F u = times(times(a.x, a.x), xx.v);
  a.x = choose(equal(u, xx.u), a.x, times_i(a.x));
  negate_if(a.x, (a.x.v[0] ^ odd) & 1);
  return equal(u, xx.u) | equal(u, neg(xx.u));
}

// A public key's order may be a multiple of L, so L - k cannot stand for -k. Its multiplications
// take the odd digits of k|1, and then take the key off again if k is even.
INLINE Signs<Ed25519N> odd_signs(U256 k) { return k.v[0] |= 1, Signs<Ed25519N>(k); }

// multiply returns k·p for a public k, four bits at a time. All threads of the block must call it alike.
INLINE Point multiply(const Affine<F>& p, const U256& k) {
  Cached<F> table[8];
  Point r = lift(p);
  const Cached<F> step = cached(doubled(r));
  LOOP
  for (u32 i = 0; i < 8; i++) table[i] = cached(r = i ? plus(r, step) : r);
  U256 bits = odd_signs(k).bits;
  r = lift(p);  // the top digit of a k below 2^253
  LOOP
  for (u32 i = 0; i < 63; i++) {
    UNROLL
    for (int j = 7; j >= 0; j--) bits.v[j] = funnel_left(j ? bits.v[j - 1] : 0, bits.v[j], 4);
    const Digit d(bits.v[7] >> 28, 4);
    LOOP
    for (u32 j = 0; j < 4; j++) r = double_edwards(r);
    keep_step();
    r = add_cached(r, signed_term(table[d.index], d.negative));
  }
  return k.v[0] & 1 ? r : plus(r, signed_term(table[0], true));
}

// A Filling is the Sum of Comb::fill.
struct Filling {
  Point r;

  friend INLINE void begin(Filling& a, const Niels<F>& p, bool) { a.r = from_niels(p); }
  friend INLINE void twice(Filling& a) { a.r = doubled(a.r); }
  friend INLINE void accumulate(Filling& a, const Niels<F>& p, bool negative) {
    a.r = plus(a.r, signed_term(Cached<F>{p.sum, p.difference, p.product, F::one()}, negative));
  }
  friend INLINE void flatten(Niels<F>& p, const Filling& a) { p = to_niels(affine(a.r)); }
};

struct EdwardsComb : Comb<Ed25519N, Niels<F>> {
  using Comb::Comb;

  // add_rows adds the terms from a row on.
  template <Lookup How>
  INLINE Point add_rows(Point r, Signs<Ed25519N>& signs, u32 row) const {
    LOOP
    for (; row < rows; row++) r = add_niels(r, point<How>(signs, row));
    return r;
  }

  template <Lookup How>
  INLINE Point product(Signs<Ed25519N> signs) const {
    const Point first = from_niels(point<How>(signs, 0));
    return add_rows<How>(first, signs, 1);
  }

  // multiply returns k times a base of any order, for a public k.
  INLINE Point multiply(const U256& k) const {
    Filling sum{product<INDEXED>(odd_signs(k))};
    if (!(k.v[0] & 1)) accumulate(sum, at(0, 0), true);
    return sum.r;
  }
};
