// SM2: signatures, key generation, encryption and decryption.
#include "signature.cuh"

using Scheme = SM2Scheme;
#include "ec_kernels.cuh"
#include "kdf.cuh"

// fresh_pair draws a private key, below n - 1 as GB/T 32918.1, 6.1 asks, and stores its point.
template <class Generator>
INLINE U256 fresh_pair(const Segment& s, u32 item, u32& attempt, u8* point) {
  U256 k;
  do k = fresh_scalar<SM2N>(s, item, attempt++);
  while (is_zero(add(Fe<SM2N>::raw(k), Fe<SM2N>{{1}})));
  E::store(point, E::affine(Generator::exact(Generator(s.tables[0]), k)));
  return k;
}

// generate writes d and d·G.
SECRET_KERNEL(generate, 3) {
  u32 attempt = 0;
  store_number(s.out[0].at(thread), fresh_pair<CurveComb<C, SCANNED>>(s, thread, attempt, s.out[1].at(thread)));
}

// The places in 04‖C1‖C3‖C2.
constexpr u32 C1 = 1, C3 = C1 + POINT_SIZE, C2 = C3 + DIGEST_SIZE;

// A Secret is the point that both sides compute.
struct Secret {
  U256 x, y;

  INLINE explicit Secret(const E::Point& p) : x(to_number(p.x)), y(to_number(p.y)) {}
  INLINE bool crypt(u8* out, const u8* in, u32 size) const { return mask(out, in, size, hash_of(x, y)); }
  INLINE U256 check(const u8* message, u32 size) const { return digest(hash_of(x, Bytes{message, size}, y)); }
};

// refuse leaves zeros for an item's output.
INLINE Status refuse(const Segment& s, u32 item, Status why) {
  for (u32 i = 0; i < s.out[0].length(item); i++) s.out[0].at(item)[i] = 0;
  return why;
}

// seal is GB/T 32918.4, 6.1, given the function that multiplies the public key.
template <class Multiply>
INLINE Status seal(const Segment& s, u32 item, Multiply times_key) {
  u8* out = s.out[0].at(item);
  const u32 size = s.in[0].length(item);
  if (size == 0) return refuse(s, item, MALFORMED);
  for (u32 attempt = 0;;) {
    const Secret secret(E::affine(times_key(fresh_pair<CurveComb<C>>(s, item, attempt, out + C1))));
    if (!secret.crypt(out + C2, s.in[0].at(item), size)) continue;
    out[0] = 4;
    store_number(out + C3, secret.check(s.in[0].at(item), size));
    return OK;
  }
}

// encrypt takes each item's public key from the keys, and encrypt_comb the one key as table 1.
SECRET_KERNEL(encrypt, 3) {
  E::Point key;
  const bool valid = E::load(key, s.key.at(thread));
  s.status.data[thread] = valid ? seal(s, thread, [&](const U256& k) { return E::multiply<false>(key, k); }) : refuse(s, thread, MALFORMED);
}

SECRET_KERNEL(encrypt_comb, 4) {
  s.status.data[thread] = seal(s, thread, [&](const U256& k) { return CurveComb<C>::exact(CurveComb<C>(s.tables[1]), k); });
}

// unseal is GB/T 32918.4, 7.1.
INLINE Status unseal(const Segment& s, u32 item) {
  const u8* in = s.in[0].at(item);
  u8* message = s.out[0].at(item);
  const u32 size = s.out[0].length(item);
  E::Point c1;
  if (size == 0 || in[0] != 4 || !E::load(c1, in + C1)) return refuse(s, item, MALFORMED);
  const Secret secret(E::affine(E::multiply<true>(c1, load_number(s.key.at(item)))));
  const bool masked = secret.crypt(message, in + C2, size);
  return masked & equal(secret.check(message, size), load_number(in + C3)) ? OK : refuse(s, item, REJECTED);
}

SECRET_KERNEL(decrypt, 3) { s.status.data[thread] = unseal(s, thread); }
