// SM2: signatures, key generation, and the points of encryption and decryption.
#include "signature.cuh"

using Scheme = SM2Scheme;
#include "ec_kernels.cuh"

// one_time_pair draws a private key, below n - 1 as GB/T 32918.1, 6.1 asks, and stores its point.
INLINE U256 one_time_pair(const Segment& s, u32 item, u8* point) {
  U256 k;
  u32 attempt = 0;
  do k = fresh_scalar<SM2N>(s, item, attempt++);
  while (is_zero(add(Fe<SM2N>::raw(k), Fe<SM2N>{{1}})));
  E::store(point, E::affine(Comb<C>::exact(Comb<C>(s.tables[0]), k)));
  return k;
}

// generate writes d and d·G. The key indexes the table just once, as a nonce does.
KERNEL(generate, 3) { store_number(s.out[0].at(thread), one_time_pair(s, thread, s.out[1].at(thread))); }

// store_product writes k times a point, or zeros if the point is not on the curve.
template <bool Secret>
INLINE Status store_product(u8* product, const U256& k, const u8* point) {
  E::Point p;
  const bool valid = E::load(p, point);
  E::store(product, valid ? E::affine(E::multiply<Secret>(p, k)) : E::Point{});
  return valid ? OK : MALFORMED;
}

// encrypt writes k·G and k·P for a fresh k. encrypt_comb takes the one P as table 1.
KERNEL(encrypt, 3) {
  const U256 k = one_time_pair(s, thread, s.out[0].at(thread));
  s.status.data[thread] = store_product<false>(s.out[1].at(thread), k, s.key.at(thread));
}

KERNEL(encrypt_comb, 3) {
  const U256 k = one_time_pair(s, thread, s.out[0].at(thread));
  E::store(s.out[1].at(thread), E::affine(Comb<C>::exact(Comb<C>(s.tables[1]), k)));
  s.status.data[thread] = OK;
}

// decrypt writes d·C1.
KERNEL(decrypt, 3) {
  s.status.data[thread] = store_product<true>(s.out[0].at(thread), load_number(s.key.at(thread)), s.in[0].at(thread));
}
