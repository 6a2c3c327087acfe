// The signatures of blockchains on secp256k1: ECDSA with a low s and a recovery ID, and BIP-340.
// mechanisms/ec explains them. A private key is d‖x‖y, and the first parameter names the scheme.
#pragma once

#include "ec_kernels.cuh"
#include "endomorphism.cuh"

using S = Scheme::S;

struct Recoverable : Scheme {
  static constexpr bool needs_y = true;
  static constexpr u32 number = 0;

  INLINE static u32 id(const NoncePoint<C>& r) { return r.odd | !less(r.x, S::modulus()) << 1; }
  INLINE static bool high(const S& s) { return dbl(s).v[0] & 1; }

  INLINE static bool write(u8* signature, const u8* key, const U256& digest, const S& over_k, const NoncePoint<C>& point) {
    S r, s;
    const bool usable = sign(r, s, load_number(key), S::raw(digest), over_k, S::raw(point.x)), flip = high(s);
    negate_if(s, flip);
    store_number(signature, r.limbs()), store_number(signature + 32, s.limbs());
    signature[64] = id(point) ^ flip;
    return usable;
  }
};

struct Schnorr : Scheme {
  static constexpr bool needs_y = true, inverts_nonce = false;
  static constexpr u32 number = 1;

  // challenge returns that of the BIP, or its negative if the public key's y is odd.
  INLINE static S challenge(const U256& r, const U256& x, bool odd, const U256& message) {
    // SHA-256 has this state after the hash of "BIP0340/challenge", twice.
    const U256 tagged = {{0x9cecba11, 0x23925381, 0x11679112, 0xd1627e0f, 0x97c87550, 0x003cc765, 0x90f61164, 0x33e9b66a}};
    Block first, second = {};
    EACH_LIMB(i, U256) first.w[i] = r.v[7 - i], first.w[8 + i] = x.v[7 - i], second.w[i] = message.v[7 - i];
    second.w[8] = 1u << 31, second.w[15] = 8 * 160;
    S e = S::raw(Hasher<SHA256>::as_number(SHA256::compress(SHA256::compress(tagged, first), second)));
    negate_if(e, odd);
    return e;
  }

  INLINE static bool write(u8* signature, const u8* key, const U256& message, S k, const NoncePoint<C>& point) {
    const S e = challenge(point.x, load_number(key + 32), key[95] & 1, message);
    negate_if(k, point.odd);
    store_number(signature, point.x), store_number(signature + 32, add(k, mul(to_field<N>(load_number(key)), e)).limbs());
    return true;
  }
};

// Each scheme counts its attempts from its own number, so that they never share a nonce.
template <class Chain>
INLINE void sign_chain(const Segment& s, u32 thread) {
  U256 messages[GROUP];
  for_nonces<Chain>(
      s, thread,
      [&](u32 i, u32 item, u32 attempt) {
        return fresh_scalar<C::N>(s, item, Chain::number << 16 | attempt, load_number(s.key.at(item)), messages[i] = load_number(s.in[0].at(item)));
      },
      [&](u32 i, u32 item, const S& k, const NoncePoint<C>& point) { return Chain::write(s.out[0].at(item), s.key.at(item), messages[i], k, point); });
}

SECRET_KERNEL(sign_recoverable, 4) { sign_chain<Recoverable>(s, thread); }
SECRET_KERNEL(sign_bip340, 4) { sign_chain<Schnorr>(s, thread); }

// square_root raises to (p + 1)/4, nearly all of whose bytes are ones.
CALLED E::F square_root(E::F a) {
  U256 exponent = {{1}};
  add_limbs(exponent.v, exponent.v, E::F::modulus().v);
  shift_right(exponent, 2);
  E::F ones = a, r = E::F::one();
  LOOP
  for (int i = 1; i < 8; i++) ones = mul(sqr(ones), a);
  LOOP
  for (int i = 255; i >= 0; i--) {
    const u8 byte = exponent.v[i / 32] >> (i & 24);
    r = sqr(r);
    if (byte == 255 ? i % 8 == 0 : byte >> i % 8 & 1) r = mul(r, byte == 255 ? ones : a);
  }
  return r;
}

// load_key is E::load for a key that may be only an x.
INLINE bool load_key(E::Point& key, const Column& keys, u32 item) {
  if (keys.width == sizeof key) return E::load(key, keys.at(item));
  const U256 x = load_number(keys.at(item));
  key.x = to_field<C::P>(x), key.y = square_root(E::right_side(key.x));
  return less(x, E::F::modulus()) & E::holds(key);
}

INLINE Status verify_either(const Segment& s, u32 item) {
  E::Point key;
  if (!load_key(key, s.key.width ? s.key : s.in[3], item)) return MALFORMED;
  const u8* signature = s.in[2].at(item);
  const U256 message = load_number(s.in[0].at(item)), r = load_number(signature), proof = load_number(signature + 32);
  const bool schnorr = s.params[0] == Schnorr::number;
  Equation<C::N> equation;
  if (schnorr) {
    if (!less(proof, S::modulus())) return REJECTED;
    equation.u = S::raw(proof), equation.v = neg(Schnorr::challenge(r, to_number(key.x), to_number(key.y).v[0] & 1, message));
  } else {
    if (!in_range<C::N>(r) || !in_range<C::N>(proof) || Recoverable::high(S::raw(proof))) return REJECTED;
    equation = Scheme::equation(S::raw(message), S::raw(r), S::raw(proof), OwnInversions());
  }
  const auto second = s.tables[1].size ? CurveComb<C>::exact(CurveComb<C>(s.tables[1]), equation.v.limbs()) : endomorphism::multiply(key, equation.v.limbs());
  const auto sum = E::sum(CurveComb<C>::exact(CurveComb<C>(s.tables[0]), equation.u.limbs()), second);
  if (is_zero(sum.z)) return REJECTED;
  const E::Point affine = E::affine(sum);
  const NoncePoint<C> point = {to_number(affine.x), bool(to_number(affine.y).v[0] & 1)};
  return (schnorr ? equal(point.x, r) & !point.odd : equal(S::raw(point.x).limbs(), r) & (Recoverable::id(point) == signature[64])) ? OK : REJECTED;
}

// verify_chain takes its columns as verify does, and the one public key as table 1 too if it has one.
KERNEL(verify_chain, 4) { s.status.data[thread] = verify_either(s, thread); }
