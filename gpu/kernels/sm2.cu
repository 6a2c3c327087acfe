// SM2: signatures, key generation, encryption and decryption.
#include "signature.cuh"

using Scheme = SM2Scheme;
#include "ec_kernels.cuh"
#include "kdf.cuh"
#include "wrap.cuh"

// fresh_pair draws a private key, below n - 1 as GB/T 32918.1, 6.1 asks, and stores its point.
template <class Generator>
INLINE U256 fresh_pair(const Segment& s, u32 item, u32& attempt, u8* point) {
  U256 k;
  do k = fresh_scalar<SM2N>(s, item, attempt++);
  while (is_zero(add(Fe<SM2N>::raw(k), Fe<SM2N>{{1}})));
  E::store(point, E::affine(Generator::exact(Generator(s.tables[0]), k)));
  return k;
}

// interleaved fills the table of generate.
KERNEL(interleaved, 3) {
  const CurveComb<C> comb(s.tables[0]);
  table_thread(s, thread);
  interleave(comb.entries + (s.first + thread) * comb.RUN);
}

struct GenerateParams {
  u32 pattern[40];  // a private key as it is encrypted
  WrapMethod method;
  u8 secret, point;  // the places in it of d and of x‖y
};

// generate writes d·G, and d wrapped under the key. Lanes past the last item only take part in shuffles.
SECRET_TILE_KERNEL(generate, 4, Tile<1>) {
  const auto& params = *reinterpret_cast<const GenerateParams*>(s.params);
  const u32 item = tile.index, words = s.out[1].width / 4;
  alignas(16) u32 text[sizeof params.pattern / 4];
  u8* key = reinterpret_cast<u8*>(text);
  LOOP
  for (u32 i = 0; i < words; i++) text[i] = params.pattern[i];
  u32 attempt = 0;
  store_number(key + params.secret, fresh_pair<CurveComb<C, SHUFFLED>>(s, item, attempt, key + params.point));
  if (item < s.items) store_number(s.out[0].at(item), load_number<16>(key + params.point));
  if (params.method == SM4_CBC) {
    const U256 block = draw(s, item, ~0u);
    UNROLL
    for (int i = 0; i < 4; i++) text[i] = swap_bytes(block.v[7 - i]);
  }
  wrap(params.method, s.key, text, words);
  LOOP
  for (u32 i = 0; i < words && item < s.items; i += 2) reinterpret_cast<u64*>(s.out[1].at(item))[i / 2] = u64(text[i + 1]) << 32 | text[i];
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
SECRET_KERNEL(encrypt, 4) {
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

SECRET_KERNEL(decrypt, 4) { s.status.data[thread] = unseal(s, thread); }
