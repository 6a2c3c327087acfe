// Carry-less products from integer multiplications, which the card has in place of a carry-less one.
//
// A polynomial is split into four sparse ones, each of every fourth bit. Two sparse words multiply
// as integers with sums of at most eight, which stay within the three bits between; those bits then
// hold rubbish, and are masked off at the end. Karatsuba's method makes nine sparse products do for
// sixteen, and splits the words three times as well: 40, 20, 10, 5.
#pragma once

#include "eta_poly.cuh"

template <int N, class Half>
INLINE Poly<2 * N> karatsuba(const Poly<N>& a, const Poly<N>& b, Half half) {
  constexpr int H = N / 2;
  const Poly<H> a0 = a.template from<H>(0), a1 = a.template from<H>(32 * H);
  const Poly<H> b0 = b.template from<H>(0), b1 = b.template from<H>(32 * H);
  const Poly<N> low = half(a0, b0), high = half(a1, b1), middle = half(a0 + a1, b0 + b1);
  Poly<2 * N> r;
  UNROLL
  for (int i = 0; i < 2 * N; i++) r.w[i] = low.at(i) ^ high.at(i - N) ^ low.at(i - H) ^ high.at(i - H) ^ middle.at(i - H);
  return r;
}

INLINE Poly<10> schoolbook(const Poly<5>& a, const Poly<5>& b) {
  Poly<10> r = {};
  UNROLL
  for (int i = 0; i < 5; i++) {
    UNROLL
    for (int j = 0; j < 5; j++) {
      const u64 p = mul_wide(a.w[i], b.w[j]);
      r.w[i + j] ^= u32(p);
      r.w[i + j + 1] ^= u32(p >> 32);
    }
  }
  return r;
}

constexpr u32 EVERY_FOURTH = 0x11111111;

// The bits of a at from, from + 4 and so on, moved to the places to, to + 4 and so on.
INLINE Poly<10> sparse(Poly<10> a, int from, int to) {
  UNROLL
  for (u32& word : a.w) word = (from > to ? word >> (from - to) : word << (to - from)) & EVERY_FOURTH << to;
  return a;
}

// sum += a·b, where the bits of a are at place, place + 4 and so on, and those of b at 0, 4, …
INLINE void accumulate(Poly<20>& sum, int place, const Poly<10>& a, const Poly<10>& b) {
  const Poly<20> p = karatsuba(a, b, [](const Poly<5>& x, const Poly<5>& y) { return schoolbook(x, y); });
  UNROLL
  for (int i = 0; i < 20; i++) sum.w[i] = and_xor(p.w[i], EVERY_FOURTH << place, sum.w[i]);
}

// a + a·x^n within each word, which is all that the sparse parts below look at.
INLINE Poly<10> fold(Poly<10> a, int n) {
  UNROLL
  for (u32& word : a.w) word ^= word << n;
  return a;
}

// With a = a0 + a1·x + a2·x² + a3·x³, and Pij = (ai + aj)(bi + bj), the product is
//   (1 + x)((1 + x²)(P0 + x·P1 + x²·P2 + x³·P3) + x²·P02 + x³·P13) + x³·P0123 + (1 + x²)(x·P01 + x³·P23).
// This is the largest piece whose code stays in the instruction cache.
CALLED Poly<20> product(Poly<10> a, Poly<10> b) {
  const Poly<10> b0 = sparse(b, 0, 0), b1 = sparse(b, 1, 0), b2 = sparse(b, 2, 0), b3 = sparse(b, 3, 0);
  Poly<20> sum = {}, neighbours = {};
  accumulate(sum, 0, sparse(a, 0, 0), b0);
  accumulate(sum, 1, sparse(a, 1, 1), b1);
  accumulate(sum, 2, sparse(a, 2, 2), b2);
  accumulate(sum, 3, sparse(a, 3, 3), b3);
  sum = sum + sum.from<20>(-2);
  accumulate(sum, 2, sparse(fold(a, 2), 2, 2), b0 + b2);
  accumulate(sum, 3, sparse(fold(a, 2), 3, 3), b1 + b3);
  sum = sum + sum.from<20>(-1);
  accumulate(sum, 3, sparse(fold(fold(a, 2), 1), 3, 3), b0 + b1 + b2 + b3);
  accumulate(neighbours, 1, sparse(fold(a, 1), 1, 1), b0 + b1);
  accumulate(neighbours, 3, sparse(fold(a, 1), 3, 3), b2 + b3);
  return sum + neighbours + neighbours.from<20>(-2);
}

template <int N>
INLINE Poly<2 * N> product(const Poly<N>& a, const Poly<N>& b) {
  return karatsuba(a, b, [](const Poly<N / 2>& x, const Poly<N / 2>& y) { return product(x, y); });
}
