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

  // Multiples are p, 3p and so on. Once they are scaled, by one they share z, and by 1/z they are affine.
  struct Multiples {
    Point table[8];
    F growths[8], z;

    INLINE explicit Multiples(const Point& p) {
      const Jacobian<F> step = twice(lift(p));
      CoZ<F> pair = {step.z, step.z, scale(p, step.z), {step.x, step.y}};
      LOOP
      for (u32 i = 0; i < 8; i++) {
        if (i > 0) pair = step_co_z(pair);
        table[i] = pair.sum, growths[i] = pair.growth;
      }
      z = pair.z;
    }

    INLINE void scale_by(F factor) {
      LOOP
      for (u32 i = 8; i-- > 0;) table[i] = scale(table[i], factor), factor = mul(factor, growths[i]);
    }
  };

  // multiply returns k·p from its affine multiples, four bits at a time. With Secret it reads all of them.
  //
  // If the threads of the block are in step, their warps share their misses in the instruction cache,
  // which makes it pay to inline products of 256 bits.
  template <bool Secret, bool InStep = false>
  INLINE static Jacobian<F> multiply(const Point (&table)[8], const Plain& k) {
    constexpr bool inlined = InStep && N == 8;
    using G = std::conditional_t<inlined, Fe<Inlined<typename C::P>>, F>;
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
    return Secret || is_zero(r.z) ? or_double(over<F>(r), twice(lift(term))) : over<F>(r);
  }

  template <bool Secret>
  INLINE static Jacobian<F> multiply(const Point& p, const Plain& k) {
    Multiples multiples(p);
    multiples.scale_by(invert(multiples.z));
    return multiply<Secret>(multiples.table, k);
  }

  template <class To, class From>
  INLINE static Jacobian<To> over(const Jacobian<From>& a) { return {limbs_as<To>(a.x), limbs_as<To>(a.y), limbs_as<To>(a.z)}; }
};

// A BlockKey is a point that all threads of a block multiply alike, each its own, by scalars that are no secret.
template <class C>
struct BlockKey {
  using E = Curve<C>;
  const BlockInverter<E::N>& inverter;
  typename E::Multiples multiples;

  INLINE BlockKey(const BlockInverter<E::N>& inverter, const typename E::Point& p) : inverter(inverter), multiples(p) {}

  // prepare inverts the caller's value too, if there is one.
  template <class... S>
  INLINE void prepare(S&... value) {
    inverter(multiples.z, value...);
    multiples.scale_by(multiples.z);
  }

  INLINE auto times(const typename E::Plain& k) const { return E::template multiply<false, true>(multiples.table, k); }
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

// OwnInversions prepares as a BlockKey does, but leaves each thread to itself.
struct OwnInversions {
  template <class... S>
  INLINE void prepare(S&... value) const { ((value = invert(value)), ...); }
};

// A CombKey is a point that has a table.
template <class C>
struct CombKey : OwnInversions {
  CurveComb<C> comb;

  INLINE auto times(const typename Curve<C>::Plain& k) const { return CurveComb<C>::exact(comb, k); }
};
