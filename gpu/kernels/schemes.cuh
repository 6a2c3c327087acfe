// What differs between SM2 signatures (GB/T 32918.2) and ECDSA (FIPS 186-5). Scalars are raw, in
// the sense of field.cuh.
#pragma once

#include "invert.cuh"
#include "sha256.cuh"
#include "sm3.cuh"

// An Equation says that a signature holds if the x of u·G + v·P is x modulo n.
template <class N>
struct Equation {
  Fe<N> u, v, x;
  bool possible;
};

struct SM2Scheme {
  using C = SM2Curve;
  using Hash = SM3;
  using S = Fe<SM2N>;
  static constexpr bool inverts_nonce = false, needs_y = false;

  // sign takes the secret 1/(1 + d). It returns false where 6.1 A5 and A6 ask for another nonce.
  INLINE static bool sign(S& r, S& s, const U256& secret, const S& e, const S& k, const S& x) {
    r = add(e, x);
    const S shifted = add(k, r);
    s = sub(mul(to_field<SM2N>(secret), shifted), r);
    return !is_zero(r) & !is_zero(shifted) & !is_zero(s);
  }

  // equation prepares the public key, a BlockKey or a CombKey.
  template <class Key>
  INLINE static Equation<SM2N> equation(const S& e, const S& r, const S& s, Key&& key) {
    key.prepare();
    const S t = add(r, s);
    return {s, t, sub(r, e), !is_zero(t)};
  }
};

// Without a hash, the kernels take only digests.
template <class Curve, class H = void>
struct ECDSA {
  using C = Curve;
  using N = typename C::N;
  using Hash = H;
  using S = Fe<N>;
  static constexpr bool inverts_nonce = true, needs_y = false;

  // sign takes the secret d, and 1/k in Montgomery form.
  INLINE static bool sign(S& r, S& s, const Number<N::limbs>& secret, const S& e, const S& over_k, const S& x) {
    r = x;
    s = mul(over_k, add(e, mul(to_field<N>(secret), r)));
    return !is_zero(r) & !is_zero(s);
  }

  template <class Key>
  INLINE static Equation<N> equation(const S& e, const S& r, const S& s, Key&& key) {
    S over_s = to_field<N>(s.limbs());
    key.prepare(over_s);
    return {mul(e, over_s), mul(r, over_s), r, true};
  }
};
