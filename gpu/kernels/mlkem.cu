// ML-KEM (FIPS 203), with a warp for each item. The first byte of the parameters chooses the set. Keys are in
// the standard's encodings, and table 0, if there is one, has their matrix. mechanisms/mlkem is the other end.
#include "chacha.cuh"
#include "lattice.cuh"

constexpr i32 Q = 3329;
using Transform = NTT<Q, 17, 7, 0>;

constexpr u32 MAX_K = 4, ETA2 = 2, KEY_BITS = 12, ENCODED_SIZE = 32 * KEY_BITS;

// Table 2.
struct Set {
  u32 k, eta1, du, dv;

  INLINE u32 public_size() const { return k * ENCODED_SIZE + SEED_SIZE; }
  INLINE u32 ciphertext_size() const { return 32 * (k * du + dv); }
};
UNIFORM_TABLE Set sets[] = {{2, 3, 10, 4}, {3, 2, 10, 4}, {4, 2, 11, 5}};

// Halves are a thread's part of a transform, in 16 bits each. A polynomial is 32 of them.
struct alignas(16) Halves {
  int16_t v[OWN];
};

struct Shared {
  Exchange exchange;
  Halves matrix[MAX_K * MAX_K * 32], vector[MAX_K * 32];
  u64 noise[2 * MAX_K + 1][2 * SHAKE256_RATE / 8];
  alignas(8) u8 ciphertext[32 * (MAX_K * 11 + 5)];
  // G takes the first two, and gives the next two.
  alignas(16) u8 message[32], key_hash[32], secret[32], coins[32], rejection[32];
};

// expand writes the transpose of Â.
INLINE void expand(Halves* matrix, u32 k, const u8* rho) {
  sample_matrix<Q, KEY_BITS, KEY_BITS>(
      rho, k, k, [](u32 row, u32 column) { return row | column << 8; },
      [&](u32 row, u32 column, u32 i, i32 value) { reinterpret_cast<int16_t*>(matrix)[(row * k + column) * DEGREE + i] = value; });
}

// compress takes x within ±Q or up to 2Q, and leaves bits above the result for pack to drop.
INLINE i32 compress(i32 x, u32 bits) { return i32(u64((u32(x + Q) << bits) + Q / 2) * u32((u64(1) << 40) / Q + 1) >> 40); }

INLINE Poly decompress(const u8* bytes, u32 bits) {
  const Poly p = unpack<STRIDED>(bytes, bits);
  return each([&](u32 j) { return (p.v[j] * Q + (1 << (bits - 1))) >> bits; });
}

// binomial is SamplePolyCBD, for η up to 3.
INLINE Poly binomial(const u64* noise, u32 eta) {
  const Poly p = unpack<STRIDED>(reinterpret_cast<const u8*>(noise), 2 * eta);
  const auto ones = [](i32 x) { return x - (x >> 1) - (x >> 2); };
  return each([&](u32 j) { return ones(p.v[j] & ((1 << eta) - 1)) - ones(p.v[j] >> eta); });
}

INLINE void set_vector(Shared& shared, u32 i, const Poly& p) {
  const Poly transform = Transform::forward(shared.exchange, p);
  Halves halves;
  UNROLL
  for (u32 j = 0; j < OWN; j++) halves.v[j] = transform.v[j];
  shared.vector[32 * i + lane()] = halves;
}

// times_vector multiplies by a row of the matrix or, without one, by the encoded vector of a key
// (algorithms 11 and 12). It returns the inverse transform.
CALLED Poly times_vector(Shared& shared, u32 k, const Halves* row, const u8* encoded) {
  Poly sum = {};
  i32 squares[OWN / 2] = {};
  LOOP
  for (u32 i = 0; i < k; i++) {
    Poly a;
    if (row) {
      const Halves entry = row[32 * i + lane()];
      a = each([&](u32 j) { return entry.v[j]; });
    } else {
      a = unpack<ADJACENT>(encoded + i * ENCODED_SIZE, KEY_BITS);
    }
    const Halves b = shared.vector[32 * i + lane()];
    UNROLL
    for (u32 j = 0; j < OWN; j += 2) {
      sum.v[j] += a.v[j] * b.v[j];
      sum.v[j + 1] += a.v[j] * b.v[j + 1] + a.v[j + 1] * b.v[j];
      squares[j / 2] += a.v[j + 1] * b.v[j + 1];
    }
  }
  UNROLL
  for (u32 j = 0; j < OWN / 2; j++)
    sum.v[2 * j] += Transform::times(j % 2 ? -squares[j] : squares[j], Transform::root(64 + 2 * lane() + j / 2));
  return Transform::inverse(shared.exchange, sum);
}

// encrypt turns the message and the key's hash into the secret and the ciphertext (algorithms 17 and 14).
INLINE void encrypt(const Segment& s, const Set& set, Shared& shared, const u8* key) {
  const Halves* matrix = reinterpret_cast<const Halves*>(s.tables[0].data);
  if (!matrix) expand(shared.matrix, set.k, key + set.k * ENCODED_SIZE), matrix = shared.matrix;
  Sponge{SHA3_512_RATE}.absorb(shared.message, 64).pad(SHA3_PADDING).squeeze(shared.secret, 64);
  if (lane() <= 2 * set.k) shake256_alone<SEED_SIZE, 1>(shared.noise[lane()], 64 * set.eta1 / SHAKE256_RATE + 1, shared.coins, lane());
  __syncwarp();
  LOOP
  for (u32 i = 0; i < set.k; i++) set_vector(shared, i, binomial(shared.noise[i], set.eta1));
  LOOP
  for (u32 i = 0; i <= set.k; i++) {
    const bool last = i == set.k;
    const u32 bits = last ? set.dv : set.du;
    const Poly product = times_vector(shared, set.k, last ? nullptr : matrix + i * set.k * 32, key);
    const Poly error = binomial(shared.noise[set.k + i], ETA2), message = last ? decompress(shared.message, 1) : Poly{};
    pack(shared.exchange, shared.ciphertext + 32 * set.du * i, bits,
         each([&](u32 j) { return compress(product.v[j] + error.v[j] + message.v[j], bits); }));
  }
}

// decrypt is algorithm 15.
INLINE void decrypt(const Set& set, Shared& shared, const u8* key, const u8* ciphertext) {
  LOOP
  for (u32 i = 0; i < set.k; i++) set_vector(shared, i, decompress(ciphertext + 32 * set.du * i, set.du));
  const Poly v = decompress(ciphertext + 32 * set.du * set.k, set.dv), mask = times_vector(shared, set.k, nullptr, key);
  pack(shared.exchange, shared.message, 1, each([&](u32 j) { return compress(v.v[j] - mask.v[j], 1); }));
}

// is_reduced is the modulus check of section 7.2.
INLINE bool is_reduced(const Set& set, const u8* key) {
  bool over = false;
  LOOP
  for (u32 i = lane(); i < set.k * DEGREE; i += 32) over |= read_bits(key, i * KEY_BITS, KEY_BITS) >= Q;
  return !any_in_warp(over);
}

// The key is ρ.
TILE_KERNEL(matrix, 16, Warp<NoShared>) {
  if (tile.index == 0) expand(reinterpret_cast<Halves*>(s.tables[0].data), sets[s.params[0]].k, s.key.at(0));
}

// The key is ek‖H(ek). Without one, input 0 is an ek that nobody has checked. Input 1, for known answers, is m.
SECRET_TILE_KERNEL(encapsulate, 16, Warp<Shared>) {
  const Set& set = sets[s.params[0]];
  Shared& shared = tile.shared;
  const u32 item = tile.index;
  const u8* key = s.key.width ? s.key.at(item) : s.in[0].at(item);
  const bool valid = s.key.width || is_reduced(set, key);
  if (s.key.width) shared.key_hash[lane()] = key[set.public_size() + lane()];
  else Sponge{SHA3_256_RATE}.absorb(key, set.public_size()).pad(SHA3_PADDING).squeeze(shared.key_hash, 32);
  if (s.in[1].width) shared.message[lane()] = s.in[1].at(item)[lane()];
  else if (lane() == 0) *reinterpret_cast<U256*>(shared.message) = draw(s, item, 0);
  encrypt(s, set, shared, key);
  u64* out = reinterpret_cast<u64*>(s.out[0].at(item));
  LOOP
  for (u32 i = lane(); i < set.ciphertext_size() / 8; i += 32) out[i] = valid ? reinterpret_cast<const u64*>(shared.ciphertext)[i] : 0;
  s.out[1].at(item)[lane()] = valid ? shared.secret[lane()] : 0;
  if (lane() == 0) *s.status.at(item) = valid ? OK : MALFORMED;
}

// Algorithm 18.
SECRET_TILE_KERNEL(decapsulate, 16, Warp<Shared>) {
  const Set& set = sets[s.params[0]];
  Shared& shared = tile.shared;
  const u32 item = tile.index;
  const u8 *key = s.key.at(item), *ciphertext = s.in[0].at(item);
  const u8 *public_key = key + set.k * ENCODED_SIZE, *key_hash = public_key + set.public_size(), *z = key_hash + 32;
  decrypt(set, shared, key, ciphertext);
  Sponge{SHAKE256_RATE}.absorb(z, 32).absorb(ciphertext, set.ciphertext_size()).pad(SHAKE_PADDING).squeeze(shared.rejection, 32);
  shared.key_hash[lane()] = key_hash[lane()];
  encrypt(s, set, shared, public_key);
  u32 difference = 0;
  UNROLL_BY(4)
  for (u32 i = lane(); i < set.ciphertext_size() / 4; i += 32)
    difference |= read_bits(ciphertext, 32 * i, 32) ^ reinterpret_cast<const u32*>(shared.ciphertext)[i];
  // A selection could become a load from one of two addresses.
  u32 altered = -u32(any_in_warp(difference != 0));
  hide(altered);
  s.out[0].at(item)[lane()] = shared.secret[lane()] ^ ((shared.secret[lane()] ^ shared.rejection[lane()]) & altered);
  if (lane() == 0) *s.status.at(item) = OK;
}
