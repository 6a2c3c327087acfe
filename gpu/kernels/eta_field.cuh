// F(2^1223), modulo x^1223 + x^255 + 1. Operations are calls, and elements lie in local memory: a
// pairing has too many of them for the registers, and too much code for the instruction cache.
#pragma once

#include "eta_product.cuh"

constexpr int DEGREE = 1223, MIDDLE = 255, WORDS = 40, HALF = WORDS / 2;
using Element = Poly<WORDS>;

// r = a·b; r may be a or b, here and below.
CALLED void mul(Element& r, const Element& a, const Element& b) {
  Poly<2 * WORDS> p = from_limbs(product(to_limbs(a), to_limbs(b))).below(2 * DEGREE - 1);
  Element high = p.from<WORDS>(DEGREE);
  high = high + high.from<WORDS>(DEGREE - MIDDLE);
  r = (p.from<WORDS>(0) + high + high.from<WORDS>(-MIDDLE)).below(DEGREE);
}

// Exchanges the bits of a outside the mask with those of b inside it.
INLINE void exchange(u32& a, u32& b, u32 mask, int distance) {
  u32 raised = b << distance, lowered = a >> distance;
  a = select_bits(mask, a, raised);
  b = select_bits(mask, lowered, b);
}

// even(x²) + x·odd(x²)
INLINE Element interleave(Poly<HALF> even, Poly<HALF> odd) {
  Element r;
  UNROLL
  for (int i = 0; i < HALF; i++) {
    exchange(even.w[i], odd.w[i], 0x55555555, 1);
    exchange(even.w[i], odd.w[i], 0x33333333, 2);
    exchange(even.w[i], odd.w[i], 0x0f0f0f0f, 4);
    r.w[2 * i] = byte_perm(even.w[i], odd.w[i], 0x5140);
    r.w[2 * i + 1] = byte_perm(even.w[i], odd.w[i], 0x7362);
  }
  return r;
}

// The square root of x is x^ROOT_HIGH + x^ROOT_LOW.
constexpr int ROOT_HIGH = (DEGREE + 1) / 2, ROOT_LOW = (MIDDLE + 1) / 2;

// a = a^(2^n). Each squaring undoes root: it reduces first, on half as many words, and then spreads.
CALLED void frobenius(Element& a, int n) {
  Element r = a;
  LOOP
  for (int i = 0; i < n; i++) {
    Poly<HALF> odd = r.below(DEGREE).from<HALF>(ROOT_HIGH);
    odd = odd + odd.from<HALF>(ROOT_HIGH - ROOT_LOW);
    r = interleave((r.from<HALF>(0) + odd.from<HALF>(-ROOT_LOW)).below(ROOT_HIGH), odd);
  }
  a = r;
}

// a = √a = even + √x·odd
CALLED void root(Element& a) {
  Poly<HALF> even, odd;
  UNROLL
  for (int i = 0; i < HALF; i++) {
    even.w[i] = byte_perm(a.w[2 * i], a.w[2 * i + 1], 0x6420);
    odd.w[i] = byte_perm(a.w[2 * i], a.w[2 * i + 1], 0x7531);
    exchange(even.w[i], odd.w[i], 0x0f0f0f0f, 4);
    exchange(even.w[i], odd.w[i], 0x33333333, 2);
    exchange(even.w[i], odd.w[i], 0x55555555, 1);
  }
  a = even.from<WORDS>(0) + odd.from<WORDS>(-ROOT_LOW) + odd.from<WORDS>(-ROOT_HIGH);
}

// r = the product of a^(2^i) for i from 0 to n - 1, by Itoh and Tsujii's chain. n has 11 bits,
// and r must not be a.
template <class T>
INLINE void frobenius_product(T& r, const T& a, int n) {
  r = a;
  LOOP
  for (int bit = 9; bit >= 0; bit--) {
    T raised = r;
    frobenius(raised, n >> (bit + 1));
    mul(r, r, raised);
    if (n >> bit & 1) {
      frobenius(r, 1);
      mul(r, r, a);
    }
  }
}
