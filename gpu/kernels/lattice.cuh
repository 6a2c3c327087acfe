// Polynomials of 256 coefficients, for ML-KEM and ML-DSA. A warp holds one, with eight coefficients in each
// thread. No branch and no address here depends on a coefficient.
#pragma once

#include "keccak.cuh"

constexpr u32 DEGREE = 256, OWN = DEGREE / 32, SEED_SIZE = 32;

struct alignas(16) Poly {
  i32 v[OWN];
};

// A layout is the logarithm of the distance between a thread's coefficients. Polynomials are STRIDED,
// and their transforms ADJACENT.
constexpr u32 STRIDED = 5, MIDDLE = 2, ADJACENT = 0;

template <u32 LAYOUT>
INLINE u32 index_of(u32 j) {
  return (lane() >> LAYOUT) * (OWN << LAYOUT) + lane() % (1 << LAYOUT) + (j << LAYOUT);
}

template <class F>
INLINE Poly each(const F& coefficient) {
  Poly p;
  UNROLL
  for (u32 j = 0; j < OWN; j++) p.v[j] = coefficient(j);
  return p;
}

// An Exchange is the shared memory through which a polynomial changes its layout. With four spare words
// behind each 32, no layout has a bank conflict.
struct alignas(16) Exchange {
  i32 words[DEGREE + DEGREE / 8];

  template <u32 LAYOUT>
  INLINE i32& at(u32 j) {
    return LAYOUT == STRIDED ? words[lane() + 36 * j] : words[index_of<LAYOUT>(0) + lane() / 4 * 4 + (j << LAYOUT)];
  }

  template <u32 FROM, u32 TO>
  INLINE Poly move(const Poly& p) {
    __syncwarp();
    UNROLL
    for (u32 j = 0; j < OWN; j++) at<FROM>(j) = p.v[j];
    __syncwarp();
    return each([&](u32 j) { return at<TO>(j); });
  }
};

// unpack reads coefficients of so many bits each, from any address. Those of a thread lie whole words apart.
INLINE Poly unpack(const u8* bytes, u32 bits) {
  const u32 skew = reinterpret_cast<uintptr_t>(bytes) % 4, first = lane() * bits + 8 * skew;
  const u32* words = reinterpret_cast<const u32*>(bytes - skew);
  const u32 *low = words + first / 32, *high = words + (first + bits - 1) / 32;
  return each([&](u32 j) { return funnel_right(low[j * bits], high[j * bits], first) & ((1 << bits) - 1); });
}

// pack_own writes a thread's ADJACENT coefficients, in the widest units that divide them.
template <u32 BITS>
INLINE void pack_own(u8* bytes, const Poly& p) {
  u32 words[(BITS + 3) / 4] = {};
  UNROLL
  for (u32 j = 0; j < OWN; j++) {
    const u32 value = p.v[j] & ((1 << BITS) - 1), bit = j * BITS;
    words[bit / 32] |= value << bit % 32;
    if (bit % 32 + BITS > 32) words[bit / 32 + 1] |= value >> (32 - bit % 32);
  }
  bytes += lane() * BITS;
  constexpr u32 UNIT = BITS % 4 == 0 ? 4 : 2 - BITS % 2;
  UNROLL
  for (u32 i = 0; i < BITS; i += UNIT) {
    const u32 rest = words[i / 4] >> 8 * (i % 4);
    if constexpr (UNIT == 4) *reinterpret_cast<u32*>(bytes + i) = rest;
    else if constexpr (UNIT == 2) *reinterpret_cast<u16*>(bytes + i) = u16(rest);
    else bytes[i] = u8(rest);
  }
}

// pack is the reverse of unpack, for one of the WIDTHS and an aligned address. The bytes may be those that p came from.
template <u32... WIDTHS>
INLINE void pack(Exchange& exchange, u8* bytes, u32 bits, const Poly& p) {
  const Poly own = exchange.move<STRIDED, ADJACENT>(p);
  ((bits == WIDTHS ? pack_own<WIDTHS>(bytes, own) : void()), ...);
  __syncwarp();
}

INLINE bool any_in_warp(bool vote) { return __any_sync(WHOLE_WARP, vote); }

// sample_matrix is SampleNTT of FIPS 203 and RejNTTPoly of FIPS 204, with a thread for each entry of a
// matrix. Candidates have so many BITS, and begin at multiples of STEP. The seed is public.
template <i32 Q, u32 BITS, u32 STEP, class Nonce, class Take>
INLINE void sample_matrix(const u8* rho, u32 rows, u32 columns, const Nonce& nonce, const Take& take) {
  __syncwarp();
  LOOP
  for (u32 entry = lane(); entry < rows * columns; entry += 32) {
    const u32 row = entry / columns, column = entry % columns;
    u32 count = 0;
    shake_alone<SHAKE128_RATE, SEED_SIZE, 2>(rho, nonce(row, column), [&](const u64* block) {
      const auto word = [&](u32 i) { return u32(block[i / 2] >> 32 * (i % 2)); };
      UNROLL
      for (u32 bit = 0; bit < 8 * SHAKE128_RATE; bit += STEP) {
        const i32 candidate = funnel_right(word(bit / 32), word(bit / 32 + 1), bit) % (1 << BITS);
        if (candidate < Q && count < DEGREE) take(row, column, count++, candidate);
      }
      return count < DEGREE;
    });
  }
  __syncwarp();
}

// A Factor is a constant with its quotient by the modulus, for Barrett's multiplication.
struct alignas(8) Factor {
  i32 value, quotient;
};

template <i32 Q>
CONSTEXPR i64 power_modulo(i64 base, u32 exponent) {
  i64 result = 1;
  for (; exponent > 0; exponent /= 2, base = base * base % Q)
    if (exponent % 2) result = result * base % Q;
  return result;
}

template <i32 Q>
CONSTEXPR Factor factor_of(i64 residue) {
  const i64 value = residue > Q / 2 ? residue - Q : residue;
  return {i32(value), i32((value * (i64(1) << 32) + (value < 0 ? -Q : Q) / 2) / Q)};
}

// Roots has the powers of a root of unity in bit-reversed order, and their inverses.
template <i32 Q, u32 ROOT, u32 LAYERS>
struct Roots {
  Factor forward[1 << LAYERS] = {}, inverse[1 << LAYERS] = {};
  constexpr Roots() {
    for (u32 i = 0; i < 1 << LAYERS; i++) {
      u32 reversed = 0;
      for (u32 bit = 0; bit < LAYERS; bit++) reversed = 2 * reversed + (i >> bit & 1);
      forward[i] = factor_of<Q>(power_modulo<Q>(ROOT, reversed));
      inverse[i] = factor_of<Q>(power_modulo<Q>(ROOT, (2 << LAYERS) - reversed));
    }
  }
};

template <i32 Q, u32 ROOT, u32 LAYERS>
GLOBAL Roots<Q, ROOT, LAYERS> roots_of;

// An NTT does up to three layers in each layout. Its inverse also multiplies by 2^SCALE.
template <i32 Q, u32 ROOT, u32 LAYERS, u32 SCALE>
struct NTT {
  // times gives a result within ±3Q/4, so a product whose residue is within ±Q/4 comes out as that.
  INLINE static i32 times(i32 x, Factor f) { return i32(u32(x) * f.value - u32((i64(x) * f.quotient + (1u << 31)) >> 32) * Q); }

  INLINE static const Factor& root(u32 i) { return roots_of<Q, ROOT, LAYERS>.forward[i]; }

  // layer joins those coefficients of a thread that are 2^BIT apart in it.
  template <u32 LAYOUT, u32 BIT, bool INVERSE>
  INLINE static void layer(Poly& p) {
    const auto& roots = roots_of<Q, ROOT, LAYERS>;
    const Factor* own = (INVERSE ? roots.inverse : roots.forward) + ((32 + lane()) >> LAYOUT << (2 - BIT));
    UNROLL
    for (u32 j = 0; j < OWN; j++) {
      if (j >> BIT & 1) continue;
      i32 &low = p.v[j], &high = p.v[j + (1 << BIT)];
      const i32 a = low, b = INVERSE ? high : times(high, own[j >> (BIT + 1)]);
      low = a + b, high = INVERSE ? times(a - b, own[j >> (BIT + 1)]) : a - b;
    }
  }

  // forward lets the coefficients grow by up to 6Q.
  CALLED Poly forward(Exchange& exchange, Poly p) {
    layer<STRIDED, 2, false>(p), layer<STRIDED, 1, false>(p), layer<STRIDED, 0, false>(p);
    p = exchange.move<STRIDED, MIDDLE>(p);
    layer<MIDDLE, 2, false>(p), layer<MIDDLE, 1, false>(p), layer<MIDDLE, 0, false>(p);
    p = exchange.move<MIDDLE, ADJACENT>(p);
    layer<ADJACENT, 1, false>(p);
    if constexpr (LAYERS == 8) layer<ADJACENT, 0, false>(p);
    return p;
  }

  INLINE static Poly reduce(const Poly& p) {
    constexpr Factor ONE = factor_of<Q>(1);
    return each([&](u32 j) { return times(p.v[j], ONE); });
  }

  // inverse takes coefficients within ±Q, and gives them as times does.
  CALLED Poly inverse(Exchange& exchange, Poly p) {
    constexpr Factor LAST = factor_of<Q>(power_modulo<Q>(2, Q - 1 + SCALE - LAYERS));
    if constexpr (LAYERS == 8) layer<ADJACENT, 0, true>(p);
    layer<ADJACENT, 1, true>(p);
    p = exchange.move<ADJACENT, MIDDLE>(p);
    layer<MIDDLE, 0, true>(p), layer<MIDDLE, 1, true>(p), layer<MIDDLE, 2, true>(p);
    p = exchange.move<MIDDLE, STRIDED>(p);
    layer<STRIDED, 0, true>(p), layer<STRIDED, 1, true>(p), layer<STRIDED, 2, true>(p);
    return each([&](u32 j) { return times(p.v[j], LAST); });
  }
};

// A Warp is a block of its own, so that a slow item holds up no other.
template <class Shared>
using Warp = Tile<32, Shared, 32>;
