// The fields of SM9 (GB/T 38635.1). Their formulas are generated; this file decides where products
// are reduced and which steps are calls, and reads and writes elements.
#pragma once

#define CALL_PRODUCTS

#include "invert.cuh"
#include "sm9_formulas_gen.cuh"

using F = Fe<SM9P>;
using F2 = Fp2<F>;
using F4 = Fp4<F>;
using F12 = Fp12<F>;

// A Wide is a sum of products before its reduction, kept below p·2^256. Joining the products of
// Karatsuba's method as Wides leaves four reductions of nine in Fp4.
struct Wide : Product<8> {};

INLINE Wide sub(const Wide& a, const Wide& b) {
  Wide r;
  Chain c;
  r.v[0] = c.sub_first(a.v[0], b.v[0]);
  UNROLL
  for (int i = 1; i < 16; i++) r.v[i] = c.sub(a.v[i], b.v[i]);
  const u32 borrow = c.sub_last(0, 0);
  U256 back;
  UNROLL
  for (int i = 0; i < 8; i++) back.v[i] = SM9P::p(i) & borrow;
  add_limbs(r.v + 8, r.v + 8, back.v);
  return r;
}

INLINE Wide add(const Wide& a, const Wide& b) {
  Wide r;
  Chain c;
  r.v[0] = c.add_first(a.v[0], b.v[0]);
  UNROLL
  for (int i = 1; i < 16; i++) r.v[i] = c.add(a.v[i], b.v[i]);
  const F high = F::reduced(r.v + 8, c.add_last(0, 0));
  UNROLL
  for (int i = 0; i < 8; i++) r.v[8 + i] = high.v[i];
  return r;
}

INLINE Wide dbl(const Wide& a) { return add(a, a); }

INLINE Wide product(const F& a, const F& b) { return {wide_mul(a.v, b.v)}; }

CALLED Fp2<Wide> product(F2 a, F2 b) {
  return fp2_join_product(product(a.a0, b.a0), product(a.a1, b.a1), product(add(a.a0, a.a1), add(b.a0, b.a1)));
}

CALLED F2 narrow(Fp2<Wide> a) { return {reduce<SM9P>(a.a0), reduce<SM9P>(a.a1)}; }

template <>
FORMULA_CALLED F2 fp2_mul(F2 a, F2 b) { return narrow(product(a, b)); }

template <>
FORMULA_CALLED F4 fp4_mul(F4 a, F4 b) {
  const Fp2<Wide> cross = product(fp2_add(a.b0, a.b1), fp2_add(b.b0, b.b1));
  const Fp4<Wide> r = fp4_join_product(product(a.b0, b.b0), product(a.b1, b.b1), cross);
  return {narrow(r.b0), narrow(r.b1)};
}

INLINE F2 mul(const F2& a, const F2& b) { return fp2_mul(a, b); }
INLINE F2 sqr(const F2& a) { return fp2_sqr(a); }
INLINE F2 add(const F2& a, const F2& b) { return fp2_add(a, b); }
INLINE F2 sub(const F2& a, const F2& b) { return fp2_sub(a, b); }
INLINE F2 dbl(const F2& a) { return fp2_dbl(a); }
INLINE bool is_zero(const F2& a) { return is_zero(a.a0) & is_zero(a.a1); }

// inverse_by_norm returns 1/a, given 1/norm(a).
INLINE F norm(const F& a) { return a; }
INLINE F norm(const F2& a) { return fp2_norm(a); }
INLINE F inverse_by_norm(const F&, const F& over_norm) { return over_norm; }
INLINE F2 inverse_by_norm(const F2& a, const F& over_norm) { return fp2_scale(fp2_conj(a), over_norm); }
INLINE F2 invert(const F2& a) { return inverse_by_norm(a, invert(norm(a))); }

INLINE void set_one(F& a) { a = F::one(); }
INLINE void set_one(F2& a) { a = {F::one(), {}}; }
INLINE void set_one(F12& a) { a = {{{F::one(), {}}, {}}, {}, {}}; }

INLINE void negate_if(F2& a, bool negative) { negate_if(a.a0, negative), negate_if(a.a1, negative); }

// An element of Fp12 fills 96 registers, so these take theirs in memory. The result may be an operand.
CALLED void multiply(F12& r, const F12& a, const F12& b) { r = fp12_mul(a, b); }
CALLED void square(F12& a) { a = fp12_sqr(a); }
CALLED void square_cyclotomic(F12& r, const F12& a) { r = cyclotomic_sqr(a); }
CALLED void frobenius(F12& r, const F12& a) { r = fp12_frobenius(a); }

// conjugate_if sets r to a, or to its conjugate, which in GT is its inverse.
CALLED void conjugate_if(F12& r, const F12& a, bool negative) {
  F12 copy = a;
  negate_if(copy.c0.b1, negative), negate_if(copy.c1.b0, negative), negate_if(copy.c2.b1, negative);
  r = copy;
}

// An encoded element has its highest coefficient first (6.2.6).

// read_element reads an element of that degree, and returns whether each coefficient is below p.
CALLED bool read_element(F* coefficients, u32 degree, const u8* from) {
  bool fit = true;
  LOOP
  for (u32 i = 0; i < degree; i++) {
    const U256 number = load_number(from + 32 * (degree - 1 - i));
    fit &= less(number, F::modulus());
    coefficients[i] = to_field<SM9P>(number);
  }
  return fit;
}

template <class T>
INLINE bool read(T& a, const u8* from) { return read_element(reinterpret_cast<F*>(&a), sizeof(T) / sizeof(F), from); }

CALLED U256 plain(F a) { return to_number(a); }

CALLED void write(u8* to, F a) { store_number(to, plain(a)); }
INLINE void write(u8* to, const F2& a) { write(to, a.a1), write(to + sizeof(F), a.a0); }
