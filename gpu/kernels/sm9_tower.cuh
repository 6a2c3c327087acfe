// The fields of SM9 (GB/T 38635.1) up to Fp4, and the encoding of all. Products stay wide until
// their sum is complete. The generated formulas add elements of either kind.
#pragma once

#include "sm9_formulas_gen.cuh"
#include "sm9_wide.cuh"

using F2 = Fp2<F>;
using F4 = Fp4<F>;
using F12 = Fp12<F>;
using Wide2 = Fp2<Wide>;
using Wide4 = Fp4<Wide>;

INLINE F2 difference(const F2& a, const F2& b) { return {difference(a.a0, b.a0), difference(a.a1, b.a1)}; }
INLINE Wide2 shifted(const Wide2& a, u32 bits) { return {shifted(a.a0, bits), shifted(a.a1, bits)}; }

// Karatsuba's method multiplies differences here, which cost less than sums.
LEAF Wide2 inline_product(const F2& a, const F2& b) {
  const F da = difference(a.a0, a.a1), db = difference(b.a1, b.a0);
  const Wide low = product(a.a0, b.a0), high = product(a.a1, b.a1);
  const Wide both = add(low, high), c0 = sub(low, dbl(high));
  return {c0, add(product(da, db), both)};
}

LEAF Wide2 inline_square(const F2& a) {
  const Wide cross = product(a.a0, a.a1);
  return {add(product(add(a.a0, a.a1), difference(difference(a.a0, a.a1), a.a1)), cross), dbl(cross)};
}

LEAF F2 inline_narrow(const Wide2& a) { return {narrow(a.a0), narrow(a.a1)}; }

// The multiplications lie in these calls, which make none themselves. ptxas fills their gaps with
// additions only if it has registers to spare, so callers hold little across them.

CALLED Wide2 product(F2 a, F2 b) { return inline_product(a, b); }
CALLED Wide2 wide_square(F2 a) { return inline_square(a); }
CALLED F2 narrow(Wide2 a) { return inline_narrow(a); }

template <>
FORMULA_CALLED F2 fp2_mul(F2 a, F2 b) { return inline_narrow(inline_product(a, b)); }

template <>
FORMULA_CALLED F2 fp2_sqr(F2 a) { return inline_narrow(inline_square(a)); }

CALLED Wide4 product(F4 a, F4 b) {
  const F2 da = difference(a.b0, a.b1), db = difference(b.b1, b.b0);
  const Wide2 low = inline_product(a.b0, b.b0), high = inline_product(a.b1, b.b1);
  const Wide2 both = fp2_add(low, high), c0 = fp2_add_u(low, high);
  return {c0, fp2_add(inline_product(da, db), both)};
}

CALLED Wide4 wide_square(F4 a) {
  const Wide2 low = inline_square(a.b0), high = inline_square(a.b1);
  const Wide2 both = fp2_add(low, high), c0 = fp2_add_u(low, high);
  return {c0, fp2_sub(both, inline_square(difference(a.b0, a.b1)))};
}

INLINE F4 narrow(const Wide4& a) { return {narrow(a.b0), narrow(a.b1)}; }

template <class T>
INLINE Fp4<T> fp4_sub(const Fp4<T>& a, const Fp4<T>& b) { return {fp2_sub(a.b0, b.b0), fp2_sub(a.b1, b.b1)}; }

INLINE F2 mul(const F2& a, const F2& b) { return fp2_mul(a, b); }
INLINE F2 sqr(const F2& a) { return fp2_sqr(a); }
INLINE F2 add(const F2& a, const F2& b) { return fp2_add(a, b); }
INLINE F2 sub(const F2& a, const F2& b) { return fp2_sub(a, b); }
INLINE F2 dbl(const F2& a) { return fp2_dbl(a); }
INLINE F2 mul_sub_mul(const F2& a, const F2& b, const F2& c, const F2& d) { return narrow(fp2_sub(product(a, b), product(c, d))); }
INLINE bool is_zero(const F2& a) { return is_zero(a.a0) & is_zero(a.a1); }

// inverse_by_norm returns 1/a, given 1/norm(a).
INLINE F norm(const F& a) { return a; }
INLINE F norm(const F2& a) { return fp2_norm(a); }
INLINE F inverse_by_norm(const F&, const F& over_norm) { return over_norm; }
INLINE F2 inverse_by_norm(const F2& a, const F& over_norm) { return fp2_scale(fp2_conj(a), over_norm); }
INLINE F2 invert(const F2& a) { return inverse_by_norm(a, invert(norm(a))); }

CALLED F4 invert(F4 a) {
  const F2 over_norm = invert(fp2_add_u(sqr(a.b0), fp2_neg(sqr(a.b1))));
  return {mul(a.b0, over_norm), fp2_neg(mul(a.b1, over_norm))};
}

INLINE void set_one(F& a) { a = F::one(); }
INLINE void set_one(F2& a) { a = {F::one(), {}}; }
INLINE void set_one(F12& a) { a = {{{F::one(), {}}, {}}, {}, {}}; }

INLINE void negate_if(F2& a, bool negative) { negate_if(a.a0, negative), negate_if(a.a1, negative); }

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
