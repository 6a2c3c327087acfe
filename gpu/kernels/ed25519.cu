// Ed25519 (RFC 8032, 5.1). Input 0 holds messages, and table 0 is a comb of the base point.
// mechanisms/eddsa is the other end.
#include "edwards.cuh"
#include "sha512.cuh"

using Scalar = Fe<Ed25519N>;

// A Secret is what signing takes of a private key.
struct Secret {
  u8 scalar[32], prefix[32], point[32];
};

INLINE U256 load_little(const u8* from) {
  U256 a;
  load_words<8>(a.v, from);
  return a;
}

// scalar_product returns a·b/2^256 modulo L. Only b must be below L.
CALLED Scalar scalar_product(U256 a, Scalar b) { return mul(limbs_as<Scalar>(a), b); }

// hash_to_scalar hashes the first half of head or all of it, and then a message, to a plain number below L.
CALLED Scalar hash_to_scalar(Number<16> head, u32 skip, const u8* message, u32 length) {
  const Number<16> digest = sha512::sum(head, skip, message, length);
  U256 low, high;
  EACH_LIMB(i, U256) low.v[i] = digest.v[i], high.v[i] = digest.v[8 + i];
  return add(scalar_product(low, Scalar::one()), scalar_product(high, constant<Scalar, Ed25519N::rr>()));
}

INLINE U256 challenge(const Segment& s, u32 item, const U256& r, const U256& key) {
  Number<16> head;
  EACH_LIMB(i, U256) head.v[i] = r.v[i], head.v[8 + i] = key.v[i];
  return hash_to_scalar(head, 64, s.in[0].at(item), s.in[0].length(item)).limbs();
}

// fill_run writes a part of table 0, whose base is the key.
CALLED Niels<F>* fill_run(const Segment& s, u32 thread) {
  const EdwardsComb comb(s.tables[0]);
  Affine<F> point;
  decode(point, load_little(s.key.data));
  Niels<F> base = to_niels(point);
  comb.fill<Filling>(s.first + thread, base);
  return comb.entries + (s.first + thread) * comb.RUN;
}

KERNEL(table, 3) { fill_run(s, thread); }

// interleaved fills the table of sign.
KERNEL(interleaved, 3) { interleave(fill_run(s, thread)); }

// finish writes R‖S. A wrong R beside the right one of the same message would reveal the key. So an
// R that is off the curve leaves zeros and no status, for which the worker is retired.
INLINE void finish(const Segment& s, u32 item, const Scalar& nonce, const Affine<F>& point) {
  const Secret& key = *reinterpret_cast<const Secret*>(s.key.at(item));
  const U256 r = encode(point), k = challenge(s, item, r, load_little(key.point));
  const Scalar proof = add(nonce, scalar_product(load_little(key.scalar), scalar_product(k, constant<Scalar, Ed25519N::rr>())));
  const bool sound = on_curve(point);
  store_words<8>(s.out[0].at(item), choose(sound, r, U256{}).v);
  store_words<8>(s.out[0].at(item) + sizeof r, choose(sound, proof, Scalar{}).v);
  if (sound) s.status.data[item] = OK;
}

// sign reads every entry of its table, because a nonce returns with its message. Lanes past the
// last item only take part in shuffles.
SECRET_TILE_KERNEL(sign, 4, Tile<1>) {
  const EdwardsComb comb(s.tables[0]);
  const u32 count = s.items_of(tile.index - lane());
  Scalar nonces[GROUP];
  F xs[GROUP], ys[GROUP];
  SharedInverse<Ed25519P, GROUP> zs;
  LOOP
  for (u32 i = 0; i < count; i++) {
    const u32 own = tile.index + i * s.threads, item = own < s.items ? own : 0;
    const U256 prefix = load_little(reinterpret_cast<const Secret*>(s.key.at(item))->prefix);
    nonces[i] = hash_to_scalar(limbs_as<Number<16>>(prefix), sizeof prefix, s.in[0].at(item), s.in[0].length(item));
    const Homogeneous<F> p = to_homogeneous(comb.product<SHUFFLED>(Signs<Ed25519N>(nonces[i].limbs())));
    xs[i] = p.x, ys[i] = p.y, zs.push(i, p.z);
  }
  zs.turn();
  LOOP
  for (u32 i = count; i-- > 0;) {
    const Affine<F> point = scaled({xs[i], ys[i], {}}, zs.pop(i));
    if (const u32 item = tile.index + i * s.threads; item < s.items) finish(s, item, nonces[i], point);
  }
}

// verify checks that the R of input 1 is the very encoding of S·B - k·A, given the function that multiplies A.
template <class Multiply>
INLINE Status verify(const Segment& s, u32 item, const U256& key, Multiply times_key) {
  const U256 r = load_little(s.in[1].at(item)), proof = load_little(s.in[1].at(item) + sizeof r);
  Point sum = times_key(challenge(s, item, r, key));
  if (!less(proof, Scalar::modulus())) return REJECTED;
  sum.x = neg(sum.x);
  Signs<Ed25519N> signs(proof);
  return equal(encode(affine(EdwardsComb(s.tables[0]).add_rows<INDEXED>(sum, signs, 0))), r) ? OK : REJECTED;
}

// verify takes each item's public key from the keys, or else from input 2.
KERNEL(verify, 4) {
  const U256 key = load_little((s.key.width ? s.key : s.in[2]).at(thread));
  Affine<F> point;
  const bool valid = decode(point, key);
  const Status verdict = verify(s, thread, key, [&](const U256& k) { return multiply(point, k); });
  s.status.data[thread] = valid ? verdict : REJECTED;
}

// verify_comb has the one public key as table 1 too.
KERNEL(verify_comb, 4) {
  s.status.data[thread] = verify(s, thread, load_little(s.key.data), [&](const U256& k) { return EdwardsComb(s.tables[1]).multiply(k); });
}
