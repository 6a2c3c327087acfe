// The field operations one by one, for tests of the carries that random signatures never reach.
// No release holds this program.
#include "chacha.cuh"
#include "field25519.cuh"
#include "invert.cuh"
#include "sm3.cuh"

// operate writes a+b, a-b, ab/R, a²/R, R²/a, R²/b from a shared inversion, a/2, (ab - b²)/R and (a² - ab)/R, for raw a and b.
template <class M>
INLINE void operate(const Segment& s, u32 item) {
  const Fe<M> a = Fe<M>::raw(load_number<M::limbs>(s.in[0].at(item))), b = Fe<M>::raw(load_number<M::limbs>(s.in[1].at(item)));
  SharedInverse<M, 3> shared;
  shared.push(0, a), shared.push(1, b), shared.push(2, a);
  shared.turn(), shared.pop(2);
  const Fe<M> results[] = {add(a, b), sub(a, b), mul(a, b), sqr(a), invert(a), shared.pop(1), halve(a), mul_sub_sqr(a, b, b), mul_sub_mul(a, a, a, b)};
  for (u32 i = 0; i < 9; i++) store_number(s.out[0].at(item) + sizeof a * i, results[i].limbs());
}

KERNEL(sm2p, 4) { operate<SM2P>(s, thread); }
KERNEL(sm2n, 4) { operate<SM2N>(s, thread); }
KERNEL(p256p, 4) { operate<P256P>(s, thread); }
KERNEL(p256n, 4) { operate<P256N>(s, thread); }
KERNEL(p384p, 4) { operate<P384P>(s, thread); }
KERNEL(p384n, 4) { operate<P384N>(s, thread); }
KERNEL(secp256k1p, 4) { operate<Secp256k1P>(s, thread); }
KERNEL(secp256k1n, 4) { operate<Secp256k1N>(s, thread); }
KERNEL(ed25519p, 4) { operate<Ed25519P>(s, thread); }
KERNEL(sm9p, 4) { operate<SM9P>(s, thread); }
KERNEL(sm9n, 4) { operate<SM9N>(s, thread); }

// keystream takes a key, and a counter and nonce.
KERNEL(keystream, 4) {
  U256 key;
  u32 input[4];
  load_words<8>(key.v, s.key.at(thread));
  load_words<4>(input, s.in[0].at(thread));
  store_words<8>(s.out[0].at(thread), chacha(key, uint4{input[0], input[1], input[2], input[3]}).v);
}

// join hashes two inputs, joined.
KERNEL(join, 4) {
  Hasher<SM3> hasher;
  for (u32 c = 0; c < 2; c++) hasher.push_bytes(s.in[c].at(thread), s.in[c].length(thread));
  store_number(s.out[0].at(thread), hasher.finish());
  s.status.data[thread] = s.params[0];
}

// spoil plants faults: it flips a bit of table 0 for each item, from the offset in the parameters.
KERNEL(spoil, 4) { s.tables[0].data[*reinterpret_cast<const u64*>(s.params) + 64 * (s.first + thread)] ^= 1; }
