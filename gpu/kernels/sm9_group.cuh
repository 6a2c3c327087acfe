// Multiples in G1, G2 and GT, all written additively: by table for a fixed base, and by GLV or GLS
// for any other. No branch depends on a value.
#pragma once

#include "sm9_scalar.cuh"

using G1 = Affine<F>;
using G2 = Affine<F2>;
using GT = F12;

// tangent is tangentStep of internal/gen/sm9_miller.go, with small multiples taken before the reductions.
CALLED void tangent(Step<F>& step, const Projective<F2>& a) {
  const auto thrice = [](const auto& x) { return fp2_add(fp2_dbl(x), x); };
  Wide2 w = wide_square(a.z);
  const F2 e = narrow(fp2_add_u({}, fp2_sub(shifted(w, 4), w)));
  const Wide2 wide_yy = wide_square(a.y);
  w = fp2_add(w, wide_yy);
  const F2 yy = narrow(wide_yy);
  step.line.of_y = narrow(fp2_sub(w, wide_square(fp2_sub(a.y, a.z))));
  step.line.constant = fp2_sub(yy, e);
  step.line.of_x = narrow(thrice(wide_square(a.x)));
  const F2 less = fp2_sub(fp2_sub(step.line.constant, e), e);
  step.point.x = narrow(fp2_dbl(product(narrow(product(a.x, a.y)), less)));
  step.point.z = narrow(shifted(product(yy, step.line.of_y), 2));
  w = shifted(thrice(wide_square(e)), 2);
  step.point.y = narrow(fp2_sub(wide_square(fp2_sub(yy, fp2_sub(less, yy))), w));
}

CALLED void twice(Projective<F>& a) { a = g1_double(a); }
INLINE void twice(Jacobian<F>& a) { a = double_a0(a); }
INLINE void twice(GT& a) { square_cyclotomic(a, a); }
INLINE void twice(Projective<F2>& a) {
  Step<F> step;
  tangent(step, a);
  a = step.point;
}

// accumulate adds b to a, or subtracts it.
CALLED void accumulate(Projective<F>& a, const G1& b, bool negative) { a = g1_add_mixed(a, with_sign(b, negative)); }
CALLED void accumulate(Projective<F>& a, const Projective<F>& b, bool negative) { a = g1_add(a, with_sign(b, negative)); }
CALLED void accumulate(Projective<F2>& a, const G2& b, bool negative) { a = g2_add_mixed(a, with_sign(b, negative)); }
INLINE void accumulate(Jacobian<F>& a, const G1& b, bool negative) { a = add_mixed(a, with_sign(b, negative)); }
// A call, because nvcc 12.9 has given an inlined factor's memory to two live values at once.
CALLED void accumulate(GT& a, const GT& b, bool negative) {
  GT factor;
  conjugate_if(factor, b, negative);
  multiply(a, a, factor);
}

// begin sets a to b, or to its negative.
INLINE void begin(GT& a, const GT& b, bool negative) { conjugate_if(a, b, negative); }
INLINE void begin(Projective<F>& a, const Projective<F>& b, bool negative) { a = with_sign(b, negative); }
template <template <class> class Sum, class T>
INLINE void begin(Sum<T>& a, const Affine<T>& b, bool negative) {
  a.x = b.x, a.y = with_sign(b, negative).y;
  set_one(a.z);
}

// flatten makes a sum affine. The point at infinity comes out as zeros.
INLINE void flatten(GT& r, const GT& a) { r = a; }
template <class T>
INLINE Affine<T> scaled(const Projective<T>& a, const T& over_z) { return {mul(a.x, over_z), mul(a.y, over_z)}; }
template <class T>
CALLED void flatten(Affine<T>& r, const Projective<T>& a) { r = scaled(a, invert(a.z)); }

template <class T>
INLINE bool read(Affine<T>& p, const u8* from) { return read(p.x, from) & read(p.y, from + sizeof(T)); }

// read_g1 returns whether the bytes are a point of G1. The curve has no other subgroup.
CALLED bool read_g1(G1& p, const u8* from) {
  const bool fit = read(p, from);
  return fit & is_zero(g1_excess(p));
}

template <class T>
INLINE void write(u8* to, const Affine<T>& p) { write(to, p.x), write(to + sizeof(T), p.y); }

template <class T>
INLINE void write(u8* to, const Projective<T>& sum) {
  Affine<T> p;
  flatten(p, sum);
  write(to, p);
}

// This keep_step is for work on a value of any type. sm9_team.cuh exempts its own.
template <class T>
INLINE void keep_step(const T&) { keep_step(); }

template <class Sum, class Entry>
struct GroupComb : Comb<SM9N, Entry> {
  using Comb<SM9N, Entry>::Comb;

  INLINE void fill_from(u32 run, const u8* encoded) const {
    Entry base;
    read(base, encoded);
    this->template fill<Sum>(run, base);
  }

  // add adds k times the base to sum, or if fresh is set, sets sum to that. Its reads depend on k,
  // which must be public or used only once.
  INLINE void add(Sum& sum, const Scalar& k, bool fresh = false) const {
    Signs<SM9N> signs(k.limbs());
    LOOP
    for (u32 row = 0; row < this->rows; row++) {
      keep_step(sum);
      const Digit d = this->digit(signs, row);
      const Entry& entry = this->at(row, d.index);
      fresh && row == 0 ? begin(sum, entry, d.negative) : accumulate(sum, entry, d.negative);
    }
  }

  INLINE void set(Sum& sum, const Scalar& k) const { add(sum, k, true); }

  // set_point is set on a curve, where only the last row needs the complete formula.
  template <Lookup How>
  INLINE void set_point(Sum& sum, const Scalar& k) const {
    Signs<SM9N> signs(k.limbs());
    Entry last;
    const auto r = this->template points<How>(signs, this->rows - 1, last);
    sum = {mul(r.x, r.zzz), mul(r.y, r.zz), mul(r.zz, r.zzz)};
    accumulate(sum, this->template point<How>(signs, this->rows - 1), false);
  }
};

using G1Comb = GroupComb<Projective<F>, G1>;
using G2Comb = GroupComb<Projective<F2>, G2>;
using GTComb = GroupComb<GT, GT>;

// fill_joint sets entry i to the last of four bases, plus each other one whose bit is set in i, less
// the rest. It spoils the bases.
template <class Sum>
INLINE void fill_joint(Sum* table, Sum* bases) {
  table[0] = bases[3];
  LOOP
  for (int j = 0; j < 3; j++) accumulate(table[0], bases[j], true), twice(bases[j]);
  LOOP
  for (int j = 0; j < 3; j++) {
    LOOP
    for (int i = 0; i < 1 << j; i++) table[(1 << j) + i] = table[i], accumulate(table[(1 << j) + i], bases[j], false);
  }
}

// joint_sum adds up the multiples of the four bases. Its reads depend on k.
template <class Sum, class Entry, int PARTS, int BITS>
INLINE void joint_sum(Sum& sum, const Entry* table, Split<PARTS, BITS> k) {
  Digit d = k.next();
  begin(sum, table[d.index], d.negative);
  LOOP
  for (int step = 1; step < BITS * PARTS / 4; step++) {
    keep_step();
    LOOP
    for (int i = 0; i < 4 / PARTS; i++) twice(sum);
    d = k.next();
    accumulate(sum, table[d.index], d.negative);
  }
}

// multiple sets sum to [k]p, by GLV, for a k that is random and used once. Its loop has the faster,
// incomplete formulas: for about one k in 2^120 they leave z zero, and the caller must draw again.
CALLED void multiple(Projective<F>& sum, const G1& p, Scalar k) {
  Projective<F> bases[4], sums[8];
  begin(bases[0], p, false);
  bases[1] = bases[0];
  twice(bases[1]);
  LOOP
  for (int i = 0; i < 2; i++) bases[2 + i] = {g1_endomorphism(bases[i].x), bases[i].y, bases[i].z};
  fill_joint(sums, bases);

  G1 table[8];
  SharedInverse<SM9P, 8> inverses;
  LOOP
  for (int i = 0; i < 8; i++) inverses.push(i, sums[i].z);
  inverses.turn();
  LOOP
  for (int i = 7; i >= 0; i--) table[i] = scaled(sums[i], inverses.pop(i));
  Jacobian<F> r;
  joint_sum(r, table, Split<glv_parts, glv_bits>(k, glv_numbers));
  sum = {mul(r.x, r.z), r.y, mul(sqr(r.z), r.z)};
}

// power sets r to x^k, by GLS, for a k that is used once.
CALLED void power(GT& r, const GT& x, Scalar k) {
  GT bases[4], table[8];
  bases[0] = x;
  LOOP
  for (int i = 1; i < 4; i++) frobenius(bases[i], bases[i - 1]);
  fill_joint(table, bases);
  joint_sum(r, table, Split<gls_parts, gls_bits>(k, gls_numbers));
}
