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

  INLINE static F right_side(const F& x) { return C::a ? right_side_a3(x, constant<F, C::b>()) : right_side_a0(x, constant<F, C::b>()); }
  INLINE static bool holds(const Point& p) { return equal(sqr(p.y), right_side(p.x)); }

  // load reads x‖y, and reports whether it is on the curve.
  INLINE static bool load(Point& p, const u8* from) {
    const Plain x = load_number<N>(from), y = load_number<N>(from + sizeof x);
    p = {to_field<typename C::P>(x), to_field<typename C::P>(y)};
    return less(x, F::modulus()) & less(y, F::modulus()) & holds(p);
  }

  INLINE static void store(u8* to, const Point& p) {
    store_number(to, to_number(p.x));
    store_number(to + sizeof(F), to_number(p.y));
  }

  INLINE static Jacobian<F> lift(const Point& p) { return {p.x, p.y, F::one()}; }
  template <class G>
  INLINE static Jacobian<G> doubled(const Jacobian<G>& a) { return C::a ? double_a3(a) : double_a0(a); }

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
  //
  // If the threads of the block are in step, their warps share their misses in the instruction cache,
  // which makes it pay to inline products of 256 bits.
  template <bool Secret, class Inverter = OwnInverter>
  INLINE static Jacobian<F> multiply(const Point& p, const Plain& k, const Inverter& inverter = {}) {
    constexpr bool inlined = Inverter::in_step && N == 8;
    using G = std::conditional_t<inlined, Fe<Inlined<typename C::P>>, F>;
    Point table[8];
    odd_multiples(table, p, inverter);
    Signs<typename C::N> signs(k);
    Jacobian<G> r;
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
      if (inlined) keep_step();
      r = i == 0 ? over<G>(lift(term)) : add_mixed(r, Affine<G>{limbs_as<G>(term.x), limbs_as<G>(term.y)});
    }
    return or_double(over<F>(r), twice(lift(term)));
  }

  // multiply_public is the fastest for a k that is no secret.
  INLINE static Jacobian<F> multiply_public(const Point& p, const Plain& k, const BlockInverter<N>& inverter) { return multiply<false>(p, k, inverter); }

  template <class To, class From>
  INLINE static Jacobian<To> over(const Jacobian<From>& a) { return {limbs_as<To>(a.x), limbs_as<To>(a.y), limbs_as<To>(a.z)}; }

  // odd_multiples fills a table with p, 3p and so on, which share the z that it returns. That is one
  // unless a is 0: then the formulas never use b, so they may take the entries as affine on another curve.
  template <u32 Count, class Inverter = OwnInverter>
  INLINE static F odd_multiples(Point (&table)[Count], const Point& p, const Inverter& inverter = {}) {
    const Jacobian<F> step = twice(lift(p));
    CoZ<F> pair = {step.z, step.z, scale(p, step.z), {step.x, step.y}};
    F growths[Count];
    LOOP
    for (u32 i = 0; i < Count; i++) {
      if (i > 0) pair = step_co_z(pair);
      table[i] = pair.sum, growths[i] = pair.growth;
    }
    F factor = C::a ? inverter(pair.z) : F::one();
    LOOP
    for (u32 i = Count; i-- > 0;) table[i] = scale(table[i], factor), factor = mul(factor, growths[i]);
    return C::a ? F::one() : pair.z;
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
