// Arithmetic modulo a prime, in Montgomery form with R = 2^(32·limbs). M is one of the structs of
// moduli_gen.cuh, and has R = 1 if it has a gap. Every value is fully reduced, and nothing here branches on one.
#pragma once

#include <type_traits>

#include "moduli_gen.cuh"
#include "number.cuh"

template <class M>
struct alignas(16) Fe {
  using Plain = Number<M::limbs>;
  u32 v[M::limbs];

  INLINE static Fe one() { return constant<Fe, M::one>(); }
  INLINE static Plain modulus() { return constant<Plain, M::p>(); }

  // reduced subtracts the modulus from top·R + a, if that leaves it positive.
  INLINE static Fe reduced(const u32* a, u32 top = 0) {
    Fe r;
    const bool small = i32(sub_limbs<M::limbs>(r.v, a, modulus().v, top)) < 0;
    EACH_LIMB(i, Fe) r.v[i] = choose_word(small, a[i], r.v[i]);
    return r;
  }

  // raw takes a number's limbs as they are, and limbs is its reverse. Sums of raw values are raw,
  // and so is the product of a raw value and one in Montgomery form, which saves conversions.
  INLINE static Fe raw(const Plain& a) { return reduced(a.v); }
  INLINE Plain limbs() const { return limbs_as<Plain>(*this); }
};

template <class M>
INLINE Fe<M> add(const Fe<M>& a, const Fe<M>& b) {
  u32 sum[M::limbs];
  const u32 top = add_limbs<M::limbs>(sum, a.v, b.v);
  return Fe<M>::reduced(sum, top);
}

template <class M>
INLINE Fe<M> sub(const Fe<M>& a, const Fe<M>& b) {
  Fe<M> r, back;
  const u32 borrow = sub_limbs<M::limbs>(r.v, a.v, b.v);
  EACH_LIMB(i, Fe<M>) back.v[i] = M::p(i) & borrow;
  add_limbs<M::limbs>(r.v, r.v, back.v);
  return r;
}

template <class M>
INLINE Fe<M> neg(const Fe<M>& a) { return sub(Fe<M>{}, a); }

template <class M>
INLINE Fe<M> dbl(const Fe<M>& a) { return add(a, a); }

// halve adds p to an odd number first.
template <class M>
INLINE Fe<M> halve(const Fe<M>& a) {
  Fe<M> r;
  EACH_LIMB(i, Fe<M>) r.v[i] = M::p(i) & -(a.v[0] & 1);
  const u32 top = add_limbs<M::limbs>(r.v, a.v, r.v);
  EACH_LIMB(i, Fe<M>) r.v[i] = funnel_right(r.v[i], i < M::limbs - 1 ? r.v[i + 1] : top, 1);
  return r;
}

template <class M>
INLINE void negate_if(Fe<M>& a, bool negative) { a = choose(negative, neg(a), a); }

// SignedDigits are those of p + 1 in base 2^32, from -2^31 to 2^31. If they are sparse, as for the
// primes of SM2, P-256 and P-384, a reduction needs no multiplication.
template <class M>
struct SignedDigits {
  i64 at[M::limbs + 1] = {};
  bool sparse = M::p(0) == ~0u;

  CONSTEXPR SignedDigits() {
    for (i64 j = 0, carry = 1; j <= M::limbs; j++) {
      at[j] = (j < M::limbs ? i64(M::p(j)) : 0) + carry;
      carry = at[j] >= i64(1) << 31;
      at[j] -= carry << 32;
      sparse &= at[j] >= -1 && at[j] <= 1;
    }
  }
};

// reduce_sparse adds q·p column by column. As p = -1 mod 2^32, each digit of q is just the low
// word of its column, and the column's other terms are earlier digits, added or subtracted.
template <class M>
INLINE Fe<M> reduce_sparse(const Product<M::limbs>& t) {
  constexpr int N = M::limbs;
  constexpr SignedDigits<M> digits;
  u32 q[2 * N];
  i64 carry = 0;
  UNROLL
  for (int i = 0; i < 2 * N; i++) {
    i64 column = t.v[i];
    UNROLL
    for (int j = 1; j <= N; j++)
      if (i - j >= 0 && i - j < N) column += digits.at[j] * i64(q[i - j]);
    column += carry;
    q[i] = u32(column), carry = column >> 32;
  }
  return Fe<M>::reduced(q + N, u32(carry));
}

// add_chain adds or subtracts a term, whose last limb is its sign, in the limbs from First to End.
template <int First, int End, bool Minus, int Length>
INLINE void add_chain(u32* sum, const u32 (&term)[Length]) {
  if constexpr (First < End) {
    Chain c;
    sum[First] = Minus ? c.sub_first(sum[First], term[0]) : c.add_first(sum[First], term[0]);
    UNROLL
    for (int i = First + 1; i < End; i++) {
      const u32 limb = term[i - First < Length ? i - First : Length - 1];
      sum[i] = Minus ? c.sub(sum[i], limb) : c.add(sum[i], limb);
    }
  }
}

// add_multiple adds q·(p + 1) to sum, for the q that is then its low half, and has the given sign above that.
//
// With y = 2^32, SM2's p + 1 is (y - 1)(y^7 - y^2), so each limb of q depends on those at least two lower.
// The chains would have to interleave, which PTX cannot say. So each round starts them again and goes
// two limbs further, and ptxas drops what is repeated.
template <int Known = 2>
INLINE void add_multiple(SM2P, u32 (&sum)[17], const Product<8>& t, u32 sign) {
  constexpr int END = Known == 8 ? 17 : Known + 2;
  u32 q[9], pair[10] = {};
  EACH_LIMB(i, U256) q[i] = pair[i + 1] = sum[i];
  q[8] = pair[9] = sign;
  add_chain<0, Known == 8 ? 9 : Known, true>(pair, q);
  EACH_LIMB(i, U256) sum[i] = t.v[i];
  add_chain<7, END, false>(sum, pair);
  add_chain<2, END, true>(sum, pair);
  if constexpr (Known < 8) add_multiple<END>(SM2P(), sum, t, sign);
}

// P-256's is y^8 + (1 - y)·y^6 + y^3. Once the second term's two lowest limbs are in, the chain of the third yields q.
INLINE void add_multiple(P256P, u32 (&sum)[17], const Product<8>&, u32 sign) {
  Chain c;
  sum[6] = c.add_first(sum[6], sum[0]), sum[7] = c.add(sum[7], sum[1] - sum[0]);
  const u32 carry = c.add_last(0, 0);
  sum[3] = c.add_first(sum[3], sum[0]);
  UNROLL
  for (int i = 4; i < 17; i++) sum[i] = c.add(sum[i], i < 11 ? sum[i - 3] : sign);
  u32 q[9], pair[10];
  EACH_LIMB(i, U256) q[i] = pair[i] = sum[i];
  q[8] = pair[8] = pair[9] = sign;
  add_chain<1, 10, true>(pair, q);
  c.add_first(carry, ~0u);
  UNROLL
  for (int i = 8; i < 17; i++) sum[i] = c.add(sum[i], pair[i < 16 ? i - 6 : 9]);
  add_chain<8, 17, false>(sum, q);
}

// reduce_chains takes fewer additions than reduce_sparse, for the primes above. For a product OfTwo
// elements it takes q - R for q. That leaves r - p - 1 for an r below 2p, whose sign spares a comparison.
// It would be wrong for r = p, but a product that p divides is 0, and so is its r.
template <class M, bool OfTwo>
INLINE Fe<M> reduce_chains(const Product<M::limbs>& t) {
  constexpr int N = M::limbs;
  u32 sum[2 * N + 1] = {};
  EACH_LIMB(i, Product<N>) sum[i] = t.v[i];
  add_multiple(M(), sum, t, OfTwo ? ~0u : 0);
  if constexpr (OfTwo) {
    Fe<M> r;
    EACH_LIMB(i, Fe<M>) r.v[i] = ~(M::p(i) & sum[2 * N]);
    sub_limbs<N>(r.v, sum + N, r.v);
    return r;
  } else {
    return Fe<M>::reduced(sum + N, sum[2 * N]);
  }
}

// reduce_dense clears the low half a limb at a time, with the split sums of products. It stays
// below R·2^32 throughout, so a modulus needs no spare top bit.
template <class M>
INLINE Fe<M> reduce_dense(const Product<M::limbs>& t) {
  constexpr int N = M::limbs;
  u32 sums[2][2 * N] = {};
  EACH_LIMB(i, Fe<M>) sums[0][i] = t.v[i];
  UNROLL
  for (int i = 0; i < N; i++) {
    u32 *even = sums[i % 2] + i, *odd = sums[1 - i % 2] + i;
    Chain c;
    even[0] = c.add_first(even[0], odd[0]);
    const u32 q = even[0] * M::neg_inverse;
    UNROLL
    for (int j = 1; j < N; j += 2) c.mad(odd[j], odd[j + 1], M::p(j), q);
    c.mad_first(even[0], even[1], M::p(0), q);
    UNROLL
    for (int j = 2; j < N; j += 2) c.mad(even[j], even[j + 1], M::p(j), q);
    odd[N] = c.add_last(odd[N], 0);
  }
  u32 r[N];
  add_limbs<M::limbs>(r, sums[0] + N, sums[1] + N);
  const u32 top = add_limbs<M::limbs>(r, r, t.v + N);
  return Fe<M>::reduced(r, top);
}

// fold returns t mod p, for p = 2^256 - gap. It trades each 2^256 for the gap twice, which leaves less
// than 2p. The second trade adds one gap more, so it overflows just if the rest is p or more.
template <class M>
INLINE Fe<M> fold(const Product<M::limbs>& t) {
  constexpr int N = M::limbs;
  constexpr u32 LOW = u32(M::gap);
  static_assert(M::gap >> 32 == 1 && LOW < 1 << 16);
  u32 r[N + 2] = {}, odd[N + 2] = {};
  EACH_LIMB(i, Fe<M>) r[i] = t.v[i], odd[i] = t.v[N + i];
  Chain c;
  UNROLL
  for (int parity = 0; parity < 2; parity++) {
    u32* sum = parity ? odd : r;
    c.mad_first(sum[0], sum[1], t.v[N + parity], LOW);
    UNROLL
    for (int i = 2; i < N; i += 2) c.mad(sum[i], sum[i + 1], t.v[N + i + parity], LOW);
    sum[N] = c.add_last(1 - parity, 0);
  }
  r[N + 1] = odd[N] + add_limbs<N>(r + 1, r + 1, odd);
  const u64 over = u64(r[N + 1]) << 32 | r[N], low = over * LOW, high = (low >> 32) + over;
  const u32 more[N] = {u32(low), u32(high), u32(high >> 32)};
  const u32 small = add_limbs<N>(r, r, more) - 1, less[N] = {LOW & small, 1 & small};
  Fe<M> result;
  sub_limbs<N>(result.v, r, less);
  return result;
}

// reduce returns t/R, for t below p·2^(32·limbs). OfTwo says that t is the product of two elements.
template <class M, bool OfTwo = false>
INLINE Fe<M> reduce(const Product<M::limbs>& t) {
  if constexpr (M::gap != 0) {
    return fold<M>(t);
  } else if constexpr (std::is_base_of_v<SM2P, M> || std::is_base_of_v<P256P, M>) {
    return reduce_chains<M, OfTwo>(t);
  } else if constexpr (SignedDigits<M>().sparse) {
    return reduce_sparse<M>(t);
  } else {
    return reduce_dense<M>(t);
  }
}

// A program defines CALL_PRODUCTS if its loops, with products inlined, outgrow the instruction
// cache. g++ would take minutes to inline them everywhere.
#ifdef __CUDACC__
#define INLINED_PRODUCT INLINE
#else
#define INLINED_PRODUCT __attribute__((noinline))
#endif
#if defined(__CUDACC__) && defined(CALL_PRODUCTS)
#define PRODUCT CALLED
#else
#define PRODUCT INLINED_PRODUCT
#endif

// Inlined<M> is M with its products inlined in any case, for one hot loop of such a program.
template <class M>
struct Inlined : M {};

// reduce_difference is reduce for t - u.
template <class M>
INLINE Fe<M> reduce_difference(Product<M::limbs> t, const Product<M::limbs>& u) {
  const u32 borrow = sub_limbs<2 * M::limbs>(t.v, t.v, u.v);
  Fe<M> back;
  EACH_LIMB(i, Fe<M>) back.v[i] = M::p(i) & borrow;
  add_limbs<M::limbs>(t.v + M::limbs, t.v + M::limbs, back.v);
  return reduce<M>(t);
}

// These return ab, a², ab - cd and ab - c².
#define DEFINE_PRODUCTS(qualifier, Field)                                                                         \
  template <class M>                                                                                              \
  qualifier Fe<Field> mul(Fe<Field> a, Fe<Field> b) { return reduce<Field, true>(wide_mul<M::limbs>(a.v, b.v)); } \
  template <class M>                                                                                              \
  qualifier Fe<Field> sqr(Fe<Field> a) { return reduce<Field, true>(wide_sqr<M::limbs>(a.v)); }                   \
  template <class M>                                                                                              \
  qualifier Fe<Field> mul_sub_mul(Fe<Field> a, Fe<Field> b, Fe<Field> c, Fe<Field> d) {                           \
    return reduce_difference<Field>(wide_mul<M::limbs>(a.v, b.v), wide_mul<M::limbs>(c.v, d.v));                  \
  }                                                                                                               \
  template <class M>                                                                                              \
  qualifier Fe<Field> mul_sub_sqr(Fe<Field> a, Fe<Field> b, Fe<Field> c) {                                        \
    return reduce_difference<Field>(wide_mul<M::limbs>(a.v, b.v), wide_sqr<M::limbs>(c.v));                       \
  }

DEFINE_PRODUCTS(PRODUCT, M)
DEFINE_PRODUCTS(INLINED_PRODUCT, Inlined<M>)

// An extension field reduces each product by itself.
template <class F>
INLINE F mul_sub_mul(const F& a, const F& b, const F& c, const F& d) { return sub(mul(a, b), mul(c, d)); }

// to_field converts any number to Montgomery form, and to_number converts back.
template <class M>
INLINE Fe<M> to_field(const Number<M::limbs>& a) { return M::gap ? Fe<M>::raw(a) : mul(Fe<M>::raw(a), constant<Fe<M>, M::rr>()); }

template <class M>
INLINE Number<M::limbs> to_number(const Fe<M>& a) { return (M::gap ? a : reduce<M>(limbs_as<Product<M::limbs>>(a))).limbs(); }

// in_range reports whether 0 < a < the modulus.
template <class M>
INLINE bool in_range(const Number<M::limbs>& a) { return !is_zero(a) & less(a, Fe<M>::modulus()); }
