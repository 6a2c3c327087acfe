// Arithmetic in Fp12, with one reduction for each coefficient of a result. An element fills 96
// registers, so these take theirs in memory. The result may be an operand.
#pragma once

#include "sm9_tower.cuh"

// forget has the compiler read memory again, where it would hold what it has read in registers.
INLINE void forget(const void* memory = nullptr) { asm volatile("" : : "l"(memory) : "memory"); }

// Each thread has two Rooms, and as much of them as fits lies in shared memory. Stacks are written
// through to the L2 cache, which those of all threads would otherwise outgrow.
constexpr i32 SHARED_QUADS = 24;
#ifdef __CUDACC__
static __shared__ uint4 shared_quads[SHARED_QUADS][BLOCK_THREADS];
INLINE uint4* shared_quad(u32 i) { return &shared_quads[i][threadIdx.x]; }
#else
static uint4 shared_quads[SHARED_QUADS];
INLINE uint4* shared_quad(u32 i) { return &shared_quads[i]; }
#endif

INLINE void wipe_rooms() {
  LOOP
  for (i32 i = 0; i < SHARED_QUADS; i++) wipe(*shared_quad(i));
}

// A Room keeps one value by quads. The compiler's own spills would take a word at a time. Its
// holder may call nothing that takes a room too.
template <i32 NUMBER>
struct Room {
  static constexpr i32 QUADS = sizeof(Wide4) / sizeof(uint4), NEAR = SHARED_QUADS - NUMBER * QUADS;
  uint4 far[QUADS];

  INLINE uint4& quad(i32 i) { return i < NEAR ? *shared_quad(NUMBER * QUADS + i) : far[i]; }

  template <class T>
  INLINE void put(const T& a) {
    const u32* words = reinterpret_cast<const u32*>(&a);
    UNROLL
    for (u32 i = 0; i < sizeof a / sizeof(uint4); i++, words += 4) quad(i) = {words[0], words[1], words[2], words[3]};
    forget(NEAR < QUADS ? far : nullptr);
  }

  template <class T = Wide4>
  INLINE T get() {
    T a;
    u32* words = reinterpret_cast<u32*>(&a);
    forget();
    UNROLL
    for (u32 i = 0; i < sizeof a / sizeof(uint4); i++, words += 4) {
      const uint4 q = quad(i);
      words[0] = q.x, words[1] = q.y, words[2] = q.z, words[3] = q.w;
    }
    return a;
  }
};

// multiply reduces one of Karatsuba's products early, to do without a third room.
CALLED void multiply(F12& r, const F12& a, const F12& b) {
  const auto cross = [](const F4& a0, const F4& a1, const F4& b0, const F4& b1) { return product(fp4_sub(a0, a1), fp4_sub(b1, b0)); };
  Room<0> sum;
  Room<1> c0;
  const F4 high = narrow(product(a.c2, b.c2));
  sum.put(product(a.c1, b.c1));
  Wide4 w = cross(a.c1, a.c2, b.c1, b.c2);
  c0.put(fp4_add(w, sum.get()));
  w = product(a.c0, b.c0);
  sum.put(fp4_add(w, sum.get()));
  c0.put(fp4_add_v(narrow(fp4_add_v(w, c0.get())), high));
  w = cross(a.c0, a.c1, b.c0, b.c1);
  r.c1 = fp4_add_v(narrow(fp4_add(w, sum.get())), high);
  w = cross(a.c0, a.c2, b.c0, b.c2);
  r.c2 = fp4_add(narrow(fp4_add(w, sum.get())), high);
  r.c0 = c0.get<F4>();
}

// Chung and Hasan, "Asymmetric squaring formulae", SQR2.
CALLED void square(F12& a) {
  Room<0> sum;
  Room<1> last;
  sum.put(wide_square(fp4_sub(a.c0, fp4_sub(a.c1, a.c2))));
  last.put(wide_square(a.c0));
  Wide4 w = fp4_dbl(product(a.c2, a.c1));
  const Wide4 low = last.get(), wide_c0 = fp4_add_v(low, w);
  w = fp4_sub(w, low);
  sum.put(fp4_add(w, sum.get()));
  const F4 c0 = narrow(wide_c0), old = a.c0;
  a.c0 = c0;
  last.put(fp4_dbl(product(old, a.c1)));
  w = wide_square(a.c2);
  const Wide4 middle = last.get(), wide_c1 = fp4_add_v(middle, w);
  w = fp4_sub(middle, w);
  sum.put(fp4_add(w, sum.get()));
  a.c1 = narrow(wide_c1);
  a.c2 = narrow(sum.get());
}

// These return 3s - 2a, and 3s + 2a.
INLINE Wide thrice_less(const Wide& s, const F& a) { return add(dbl(sub(s, a)), s); }
INLINE Wide thrice_more(const Wide& s, const F& a) { return add(dbl(add(s, a)), s); }
CALLED F2 thrice_less(Wide2 s, F2 a) { return narrow(Wide2{thrice_less(s.a0, a.a0), thrice_less(s.a1, a.a1)}); }
CALLED F2 thrice_more(Wide2 s, F2 a) { return narrow(Wide2{thrice_more(s.a0, a.a0), thrice_more(s.a1, a.a1)}); }

// In Granger and Scott's squaring in GT, the two higher coefficients do not depend on the lowest.
// square_compressed leaves that out.
CALLED void square_compressed(F12& r, const F12& a) {
  Wide4 s = wide_square(a.c1);
  const F4 c2 = {thrice_less(s.b0, a.c2.b0), thrice_more(s.b1, a.c2.b1)};
  forget();
  const F4 old = a.c2;
  r.c2 = c2;
  s = wide_square(old);
  r.c1 = {thrice_more(fp2_add_u({}, s.b1), a.c1.b0), thrice_less(s.b0, a.c1.b1)};
}

CALLED void square_cyclotomic(F12& r, const F12& a) {
  square_compressed(r, a);
  const Wide4 s = wide_square(a.c0);
  forget();
  r.c0 = {thrice_less(s.b0, a.c0.b0), thrice_more(s.b1, a.c0.b1)};
}

// decompress restores c0 as (c1² - conj(c2))/c2, as Karabina does. In GT only 1 has a c2 of zero.
CALLED void decompress(F12& a) {
  a.c0 = invert(a.c2);
  const F4 square = narrow(wide_square(a.c1));
  forget();
  a.c0 = narrow(product(a.c0, fp4_sub(square, F4{a.c2.b0, fp2_neg(a.c2.b1)})));
}

// square_times compresses a long run of squarings, and so is not for 1, which no pairing gives.
INLINE void square_times(F12& r, const F12& a, u32 times) {
  const bool compressed = times > 12;
  LOOP
  for (u32 n = 0; n < times; n++, keep_step()) compressed ? square_compressed(r, n ? r : a) : square_cyclotomic(r, n ? r : a);
  if (compressed) decompress(r);
}

CALLED void frobenius(F12& r, const F12& a) { r = fp12_frobenius(a); }

// conjugate_if sets r to a, or to its conjugate, which in GT is its inverse.
CALLED void conjugate_if(F12& r, const F12& a, bool negative) {
  F12 copy = a;
  negate_if(copy.c0.b1, negative), negate_if(copy.c1.b0, negative), negate_if(copy.c2.b1, negative);
  r = copy;
}
