// Scalar multiplication on a curve y² = x³ + ax + b of prime order. C is a curve of moduli_gen.cuh.
//
// Scalars are recoded into digits that are all odd, so no addition meets the point at infinity,
// and only the last can meet an equal or opposite point.
#pragma once

#include "comb.cuh"
#include "invert.cuh"

template <class C>
struct Curve {
  using F = Fe<typename C::P>;
  using Point = Affine<F>;
  using Plain = typename F::Plain;
  static constexpr int N = C::P::limbs;
  static_assert(C::a == 0 || C::a == -3);

  // load reads x‖y, and reports whether it is on the curve.
  INLINE static bool load(Point& p, const u8* from) {
    const Plain x = load_number<N>(from), y = load_number<N>(from + sizeof x);
    const F b = constant<F, C::b>();
    p = {to_field<typename C::P>(x), to_field<typename C::P>(y)};
    return less(x, F::modulus()) & less(y, F::modulus()) & equal(sqr(p.y), C::a ? right_side_a3(p.x, b) : right_side_a0(p.x, b));
  }

  INLINE static void store(u8* to, const Point& p) {
    store_number(to, to_number(p.x));
    store_number(to + sizeof(F), to_number(p.y));
  }

  INLINE static Jacobian<F> lift(const Point& p) { return {p.x, p.y, F::one()}; }
  INLINE static Jacobian<F> doubled(const Jacobian<F>& a) { return C::a ? double_a3(a) : double_a0(a); }

  // Outside the hot loops each formula is a call, which keeps kernels small.
  CALLED Jacobian<F> twice(Jacobian<F> a) { return doubled(a); }
  CALLED Jacobian<F> plus(Jacobian<F> a, Jacobian<F> b) { return add_jacobian(a, b); }
  CALLED Point scaled(Jacobian<F> a, F over_z) { return to_affine(a, over_z); }
  INLINE static Point affine(const Jacobian<F>& a) { return scaled(a, invert(a.z)); }

  // or_double corrects a sum whose terms were equal, which the formulas leave as all zeros.
  INLINE static Jacobian<F> or_double(const Jacobian<F>& sum, const Jacobian<F>& both) {
    const bool same = is_zero(sum.z) & is_zero(sum.x);
    return {choose(same, both.x, sum.x), choose(same, both.y, sum.y), choose(same, both.z, sum.z)};
  }

  // sum adds any two public points. Infinity has z = 0.
  INLINE static Jacobian<F> sum(const Jacobian<F>& a, const Jacobian<F>& b) {
    if (is_zero(a.z)) return b;
    if (is_zero(b.z)) return a;
    const Jacobian<F> r = plus(a, b);
    return is_zero(r.z) ? or_double(r, twice(a)) : r;
  }

  // A Filling is the Sum of Comb::fill, whose multiples are too small to be exceptional.
  struct Filling {
    Jacobian<F> r;

    friend INLINE void begin(Filling& a, const Point& p, bool) { a.r = lift(p); }
    friend INLINE void twice(Filling& a) { a.r = Curve::twice(a.r); }
    friend INLINE void accumulate(Filling& a, const Point& p, bool negative) { a.r = plus(a.r, lift(with_sign(p, negative))); }
    friend INLINE void flatten(Point& p, const Filling& a) { p = affine(a.r); }
  };

  // multiply returns k·p, four bits at a time. With Secret it reads every entry of its table.
  template <bool Secret>
  INLINE static Jacobian<F> multiply(const Point& p, const Plain& k) {
    Point table[8];
    odd_multiples(table, p);
    Signs<typename C::N> signs(k);
    Jacobian<F> r;
    Point term;
    LOOP
    for (int i = 0; i < 8 * N; i++) {
      const Digit d(signs.bits.v[N - 1] >> 28, 4, i == 0, signs.flip);
      UNROLL
      for (int j = N - 1; j >= 0; j--) signs.bits.v[j] = funnel_left(j ? signs.bits.v[j - 1] : 0, signs.bits.v[j], 4);
      if (i > 0) {
        LOOP
        for (int j = 0; j < 4; j++) r = doubled(r);
      }
      term = with_sign(Secret ? scan(table, 8, d.index) : table[d.index], d.negative);
      r = i == 0 ? lift(term) : add_mixed(r, term);
    }
    return or_double(r, twice(lift(term)));
  }

  INLINE static void odd_multiples(Point* table, const Point& p) {
    SharedInverse<typename C::P, 8> zs;
    Jacobian<F> r = lift(p);
    const Jacobian<F> step = twice(r);
    table[0] = p;
    LOOP
    for (u32 i = 1; i < 8; i++) r = plus(r, step), table[i] = {r.x, r.y}, zs.push(i, r.z);
    zs.turn();
    LOOP
    for (u32 i = 7; i > 0; i--) table[i] = scaled(lift(table[i]), zs.pop(i));
  }
};

template <class C, Lookup How = INDEXED>
struct CurveComb : Comb<typename C::N, typename Curve<C>::Point> {
  using E = Curve<C>;
  using Comb<typename C::N, typename E::Point>::Comb;

  // quick returns k times the point, or zz = 0 for the few k whose last addition is exceptional.
  INLINE XYZZ<typename E::F> quick(const typename E::Plain& k, typename E::Point& last) const {
    Signs<typename C::N> signs(k);
    return this->template points<How>(signs, this->rows, last);
  }

  // exact is quick for every k. The last addition meets an opposite point only if k is zero.
  CALLED Jacobian<typename E::F> exact(CurveComb comb, typename E::Plain k) {
    typename E::Point last;
    const auto r = to_jacobian(comb.quick(k, last));
    return is_zero(r.z) & !is_zero(k) ? E::twice(E::lift(last)) : r;
  }
};
