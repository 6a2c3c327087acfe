// Signing and verifying by either scheme. Table 0 is the comb of the generator. Input 0 holds
// digests, or messages if the first byte of the parameters is set; input 1 holds each message's Z,
// if the scheme has one.
#pragma once

#define CALL_PRODUCTS  // faster than inlining them, but see Curve::multiply
#include "chacha.cuh"
#include "curve.cuh"
#include "schemes.cuh"

// load_scalar reads number i of an item.
template <class Scheme>
INLINE auto load_scalar(const Column& column, u32 item, u32 i = 0) {
  return load_number<Scheme::C::N::limbs>(column.at(item) + i * sizeof(typename Scheme::S));
}

template <class Scheme>
INLINE auto digest_of(const Segment& s, u32 item) {
  if constexpr (!std::is_void_v<typename Scheme::Hash>) {
    if (s.params[0]) return hash_message<typename Scheme::Hash>(s.in[1].width ? s.in[1].at(item) : nullptr, s.in[0].at(item), s.in[0].length(item));
  }
  return load_scalar<Scheme>(s.in[0], item);
}

// A hedge of 384 bits takes in the low 256 of the secret and the digest. That, with their high
// bits, then gives each part.
INLINE Number<12> hedge(const Segment& s, u32 item, u32 attempt, const Number<12>& secret, const Number<12>& digest) {
  U256 low[2], high;
  EACH_LIMB(i, U256) low[0].v[i] = secret.v[i], low[1].v[i] = digest.v[i], high.v[i] = i < 4 ? digest.v[8 + i] : secret.v[4 + i];
  const U256 inner = hedge(s, item, attempt, low[0], low[1]);
  const U256 parts[] = {hedge(s, item, 0, inner, high), hedge(s, item, 1, inner, high)};
  Number<12> k;
  EACH_LIMB(i, Number<12>) k.v[i] = parts[i / 8].v[i % 8];
  return k;
}

// fresh_scalar returns a number from 1 to n - 1. At most one draw in 2^32 is not, and is thrown away.
template <class N>
INLINE auto fresh_scalar(const Segment& s, u32 item, u32 attempt, const Number<N::limbs>& secret = {}, const Number<N::limbs>& digest = {}) {
  for (attempt <<= 8;; attempt++) {
    const auto k = hedge(s, item, attempt, secret, digest);
    if (in_range<N>(k)) return k;
  }
}

// A NoncePoint is k·G: its x and, if the scheme needs it, whether its y is odd.
template <class C>
struct NoncePoint {
  Number<C::P::limbs> x;
  bool odd;
};

// Nonces turns a thread's nonces into what Scheme::sign takes, with shared inversions.
template <class Scheme>
struct Nonces {
  using C = typename Scheme::C;
  using S = typename Scheme::S;

  S ks[GROUP];
  Fe<typename C::P> xs[GROUP], ys[Scheme::needs_y ? GROUP : 1];
  SharedInverse<typename C::P, GROUP> zzs;
  SharedInverse<typename C::N, Scheme::inverts_nonce ? GROUP : 1> over_ks;

  INLINE void push(u32 i, const CurveComb<C>& generator, const typename S::Plain& k) {
    if constexpr (Scheme::inverts_nonce) {
      over_ks.push(i, to_field<typename C::N>(k));
    } else {
      ks[i] = S::raw(k);
    }
    typename Curve<C>::Point last;
    const auto point = generator.quick(k, last);
    if constexpr (Scheme::needs_y) {
      xs[i] = mul(point.x, point.zzz), ys[i] = mul(point.y, point.zz), zzs.push(i, mul(point.zz, point.zzz));
    } else {
      xs[i] = point.x, zzs.push(i, point.zz);
    }
  }

  INLINE void turn() {
    zzs.turn();
    if constexpr (Scheme::inverts_nonce) over_ks.turn();
  }

  // pop goes from the last to the first. It returns false for a nonce that must not be used.
  INLINE bool pop(u32 i, S& k, NoncePoint<C>& point) {
    const auto over_zz = zzs.pop(i);
    point.x = to_number(mul(xs[i], over_zz));
    if constexpr (Scheme::needs_y) point.odd = to_number(mul(ys[i], over_zz)).v[0] & 1;
    if constexpr (Scheme::inverts_nonce) {
      k = over_ks.pop(i);
    } else {
      k = ks[i];
    }
    return !is_zero(over_zz);
  }
};

// for_nonces calls use(i, item, k, point) for each of the thread's items, with the nonce from
// draw(i, item, attempt). If any use fails, which no one will see by chance, all are done again.
template <class Scheme, class Draw, class Use>
INLINE void for_nonces(const Segment& s, u32 thread, Draw draw, Use use) {
  const CurveComb<typename Scheme::C> generator(s.tables[0]);
  const u32 count = s.items_of(thread);
  bool done = false;
  for (u32 attempt = 0; !done; attempt++) {
    Nonces<Scheme> nonces;
    LOOP
    for (u32 i = 0; i < count; i++) nonces.push(i, generator, draw(i, thread + i * s.threads, attempt));
    nonces.turn();
    done = true;
    LOOP
    for (u32 i = count; i-- > 0;) {
      typename Scheme::S k;
      NoncePoint<typename Scheme::C> point;
      done &= nonces.pop(i, k, point);
      done &= use(i, thread + i * s.threads, k, point);
    }
  }
}

// sign writes r‖s to output 0. Tests pass a `replace` that plants nonces.
template <class Scheme, class Replace>
INLINE void sign(const Segment& s, u32 thread, Replace replace) {
  using S = typename Scheme::S;
  S digests[GROUP];
  for_nonces<Scheme>(
      s, thread,
      [&](u32 i, u32 item, u32 attempt) {
        const auto e = digest_of<Scheme>(s, item);
        digests[i] = S::raw(e);
        return replace(item, attempt, fresh_scalar<typename Scheme::C::N>(s, item, attempt, load_scalar<Scheme>(s.key, item), e));
      },
      [&](u32 i, u32 item, const S& k, const NoncePoint<typename Scheme::C>& point) {
        S r, proof;
        const bool usable = Scheme::sign(r, proof, load_scalar<Scheme>(s.key, item), digests[i], k, S::raw(point.x));
        store_number(s.out[0].at(item), r.limbs());
        store_number(s.out[0].at(item) + sizeof r, proof.limbs());
        return usable;
      });
}

// has_x reports whether the point's x is the given one modulo n. It compares without inverting z.
template <class C>
INLINE bool has_x(const Jacobian<Fe<typename C::P>>& point, const Fe<typename C::N>& wanted) {
  using P = typename C::P;
  const auto zz = sqr(point.z);
  auto x = wanted.limbs();
  while (!equal(point.x, mul(to_field<P>(x), zz)))
    if (add_limbs<P::limbs>(x.v, x.v, wanted.modulus().v) || !less(x, Fe<P>::modulus())) return false;
  return !is_zero(zz);
}

// verify checks the r‖s of input 2. It multiplies the key even for numbers out of range, so that
// the threads of a block stay in step.
template <class Scheme, class Key>
INLINE Status verify(const Segment& s, u32 item, Key&& key) {
  using C = typename Scheme::C;
  using S = typename Scheme::S;
  const auto r = load_scalar<Scheme>(s.in[2], item), proof = load_scalar<Scheme>(s.in[2], item, 1);
  const auto equation = Scheme::equation(S::raw(digest_of<Scheme>(s, item)), S::raw(r), S::raw(proof), key);
  const bool possible = in_range<typename C::N>(r) & in_range<typename C::N>(proof) & equation.possible;
  const auto second = key.times(equation.v.limbs());
  if (!possible) return REJECTED;
  const auto first = CurveComb<C>::exact(CurveComb<C>(s.tables[0]), equation.u.limbs());
  return has_x<C>(Curve<C>::sum(first, second), equation.x) ? OK : REJECTED;
}
