// Unsigned integers in N limbs of 32 bits, where N is a multiple of four. Nothing here branches on a value.
#pragma once

#include "launch.cuh"

template <int N>
struct alignas(16) Number {
  u32 v[N];  // lowest first
};

template <int N>
struct Product {
  u32 v[2 * N];
};

using U256 = Number<8>;

// load_number reads big-endian bytes.
template <int N = 8>
INLINE Number<N> load_number(const u8* from) {
  u32 words[N];
  load_words<N>(words, from);
  Number<N> a;
  UNROLL
  for (int i = 0; i < N; i++) a.v[i] = swap_bytes(words[N - 1 - i]);
  return a;
}

template <int N>
INLINE void store_number(u8* to, const Number<N>& a) {
  u32 words[N];
  UNROLL
  for (int i = 0; i < N; i++) words[i] = swap_bytes(a.v[N - 1 - i]);
  store_words<N>(to, words);
}

// The functions below take any struct of limbs v, so they serve field elements too.
#define EACH_LIMB(i, T) UNROLL for (u32 i = 0; i < sizeof(T) / 4; i++)

// limbs_as returns a To that starts with the limbs of a, and is zero above them.
template <class To, class T>
INLINE To limbs_as(const T& a) {
  To r = {};
  EACH_LIMB(i, T) r.v[i] = a.v[i];
  return r;
}

// constant returns the limbs that a function of moduli_gen.cuh gives.
template <class T, u32 limb(int)>
INLINE T constant() {
  T r;
  EACH_LIMB(i, T) r.v[i] = limb(i);
  return r;
}

template <class T>
INLINE bool is_zero(const T& a) {
  u32 any = 0;
  EACH_LIMB(i, T) any |= a.v[i];
  return any == 0;
}

template <class T>
INLINE bool equal(const T& a, const T& b) {
  u32 difference = 0;
  EACH_LIMB(i, T) difference |= a.v[i] ^ b.v[i];
  return difference == 0;
}

// choose returns a if take is set, and otherwise b.
template <class T>
INLINE T choose(bool take, const T& a, const T& b) {
  T r;
  EACH_LIMB(i, T) r.v[i] = choose_word(take, a.v[i], b.v[i]);
  return r;
}

// scan returns entries[index] by reading every entry, so that no address depends on the index. The
// compiler cannot tell that a mask is all zeros, and so cannot skip a load.
template <class T>
INLINE T scan(const T* entries, u32 count, u32 index) {
  constexpr u32 QUADS = sizeof(T) / sizeof(uint4);
  uint4 r[QUADS] = {};
  LOOP
  for (u32 first = 0; first < count; first += 16 / QUADS) {
    UNROLL
    for (u32 i = 0; i < 16 / QUADS; i++) {
      const u32 mask = choose_word(first + i == index, ~opaque_zero, opaque_zero);
      UNROLL
      for (u32 j = 0; j < QUADS; j++) {
        const uint4 e = reinterpret_cast<const uint4*>(entries + first + i)[j];
        r[j] = {r[j].x | (e.x & mask), r[j].y | (e.y & mask), r[j].z | (e.z & mask), r[j].w | (e.w & mask)};
      }
    }
  }
  T entry;
  memcpy(&entry, r, sizeof entry);
  return entry;
}

// add_limbs sets r = a + b and returns the carry.
template <int N = 8>
INLINE u32 add_limbs(u32* r, const u32* a, const u32* b) {
  Chain c;
  r[0] = c.add_first(a[0], b[0]);
  UNROLL
  for (int i = 1; i < N; i++) r[i] = c.add(a[i], b[i]);
  return c.add_last(0, 0);
}

// sub_limbs sets r = a - b and returns top less the borrow: all ones if a < b and top is zero.
template <int N = 8>
INLINE u32 sub_limbs(u32* r, const u32* a, const u32* b, u32 top = 0) {
  Chain c;
  r[0] = c.sub_first(a[0], b[0]);
  UNROLL
  for (int i = 1; i < N; i++) r[i] = c.sub(a[i], b[i]);
  return c.sub_last(top, 0);
}

template <int N>
INLINE bool less(const Number<N>& a, const Number<N>& b) {
  Number<N> difference;
  return sub_limbs<N>(difference.v, a.v, b.v) != 0;
}

// shift_right drops 1 to 31 low bits.
template <int N>
INLINE void shift_right(Number<N>& a, u32 bits) {
  UNROLL
  for (int i = 0; i < N; i++) a.v[i] = funnel_right(a.v[i], i < N - 1 ? a.v[i + 1] : 0, bits);
}

// mul_words is one instruction, where nvcc would compute the low word by itself.
INLINE void mul_words(u32& low, u32& high, u32 a, u32 b) {
#ifdef __CUDACC__
  asm("{ .reg .u64 t; mul.wide.u32 t, %2, %3; mov.b64 {%0, %1}, t; }" : "=r"(low), "=r"(high) : "r"(a), "r"(b));
#else
  low = a * b, high = u32(u64(a) * b >> 32);
#endif
}

// products sums a[j]·b[i]·2^(32(i+j)), over j > i alone if Upper is set. Those that begin on even
// and on odd limbs are summed apart, so that the ones of a row never overlap and each is one
// multiply-add of 64 bits with carry. The top of a row lands on limbs that hold at most a carry each.
// All carries go to the odd sum, where they come in pairs, and so need no zero beside them.
//
// Each row hands its last carry, which is zero, to the next. Without that ptxas runs all rows
// side by side, runs out of predicates for their carries, and spends a third of its time on spills.
template <int N, bool Upper>
INLINE Product<N> products(const u32* a, const u32* b) {
  u32 sums[2][2 * N] = {};
  UNROLL
  for (int parity = 0; parity < 2; parity++) {
    Chain c;
    UNROLL
    for (int i = 0; i < N; i++) {
      u32* sum = sums[parity] + i;
      const int first = Upper ? i + 2 - parity : (i + parity) % 2;
      UNROLL
      for (int j = first; j < N; j += 2) {
        if (i == 0) mul_words(sum[j], sum[j + 1], a[j], b[0]);
        else if (i == 1 && j == first) c.mad_first(sum[j], sum[j + 1], a[j], b[i]);
        else c.mad(sum[j], sum[j + 1], a[j], b[i]);
      }
      if (first < N && first % 2 == 0 && i > 0) sums[1][i + N] = c.add(opaque_zero, 0);
    }
  }
  Product<N> t;
  Chain c;
  t.v[0] = sums[0][0];
  t.v[1] = c.add_first(sums[0][1], sums[1][1]);
  UNROLL
  for (int i = 2; i < 2 * N; i++) t.v[i] = c.add(sums[0][i], sums[1][i]);
  return t;
}

template <int N = 8>
INLINE Product<N> wide_mul(const u32* a, const u32* b) { return products<N, false>(a, b); }

template <int N>
INLINE Product<N> wide_sqr(const u32* a) {
  Product<N> t = products<N, true>(a, a);
  UNROLL
  for (int i = 2 * N - 1; i > 0; i--) t.v[i] = funnel_left(t.v[i - 1], t.v[i], 1);
  Chain c;
  t.v[0] = opaque_zero;
  c.mad_first(t.v[0], t.v[1], a[0], a[0]);
  UNROLL
  for (int i = 1; i < N; i++) c.mad(t.v[2 * i], t.v[2 * i + 1], a[i], a[i]);
  return t;
}
