// Polynomials over F(2) of a fixed length. Every loop here unrolls, so the words stay in registers.
#pragma once

#include "platform.cuh"

// The compiler would regroup these expressions into more instructions than the one that each needs.
#ifdef __CUDACC__
template <int TABLE>
INLINE u32 logic(u32 a, u32 b, u32 c) {
  u32 r;
  asm("lop3.b32 %0, %1, %2, %3, %4;" : "=r"(r) : "r"(a), "r"(b), "r"(c), "n"(TABLE));
  return r;
}
INLINE u32 and_xor(u32 a, u32 mask, u32 b) { return logic<0x6a>(a, mask, b); }
INLINE u32 select_bits(u32 mask, u32 set, u32 clear) { return logic<0xe2>(set, mask, clear); }
INLINE u32 byte_perm(u32 low, u32 high, u32 picks) { return __byte_perm(low, high, picks); }
INLINE u32 dot_bytes(u32 a, u32 b, u32 sum) { return __dp4a(a, b, sum); }
#else
INLINE u32 and_xor(u32 a, u32 mask, u32 b) { return (a & mask) ^ b; }
INLINE u32 select_bits(u32 mask, u32 set, u32 clear) { return (set & mask) | (clear & ~mask); }
INLINE u32 byte_perm(u32 low, u32 high, u32 picks) {
  u32 r = 0;
  UNROLL
  for (int i = 0; i < 4; i++) r |= u32(u8((u64(high) << 32 | low) >> 8 * (picks >> 4 * i & 7))) << 8 * i;
  return r;
}
INLINE u32 dot_bytes(u32 a, u32 b, u32 sum) {
  UNROLL
  for (int i = 0; i < 32; i += 8) sum += u8(a >> i) * u8(b >> i);
  return sum;
}
#endif

// N words, least significant first.
template <int N>
struct alignas(N % 4 == 0 ? 16 : 4) Poly {
  u32 w[N];

  // Word i; the polynomial is zero outside its words.
  INLINE u32 at(int i) const { return i >= 0 && i < N ? w[i] : 0; }

  // M words of this polynomial divided by x^bit. A negative bit multiplies.
  template <int M>
  INLINE Poly<M> from(int bit) const {
    Poly<M> r;
    UNROLL
    for (int i = 0; i < M; i++) {
      int word = i + (bit >> 5);
      r.w[i] = bit % 32 ? funnel_right(at(word), at(word + 1), bit & 31) : at(word);
    }
    return r;
  }

  // This polynomial modulo x^bits.
  INLINE Poly below(int bits) const {
    Poly r;
    UNROLL
    for (int i = 0; i < N; i++) r.w[i] = i < bits / 32 ? w[i] : i > bits / 32 ? 0 : w[i] & ((1u << bits % 32) - 1);
    return r;
  }

  INLINE Poly operator+(const Poly& b) const {
    Poly r;
    UNROLL
    for (int i = 0; i < N; i++) r.w[i] = w[i] ^ b.w[i];
    return r;
  }

  INLINE bool is_zero() const {
    u32 any = 0;
    UNROLL
    for (int i = 0; i < N; i++) any |= w[i];
    return any == 0;
  }
};
