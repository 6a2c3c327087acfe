// ML-KEM (FIPS 203), with a warp for each group of items. The first byte of the parameters chooses the set. Keys are in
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

// The Group of the kernels in Go.
constexpr u32 MAX_GROUP = 16;

// A Group is the items of a warp. Its first threads each hash for one of them, and then all work on each in turn.
struct Group {
  u32 first, step, size;

  INLINE Group(const Segment& s, u32 tile) : first(tile), step(s.threads), size(s.items_of(tile)) {}
  INLINE u32 item(u32 i) const { return first + i * step; }
};

// Seeds are the short values of an item. G takes the first two, and gives the next two.
struct alignas(16) Seeds {
  u8 message[32], key_hash[32], secret[32], coins[32];
};

// A thread draws the noise for one polynomial, so the warp does for up to so many items at once. ML-KEM-512 needs most room.
constexpr u32 NOISE_ITEMS = 4, NOISE_WORDS = NOISE_ITEMS * 5 * (8 * 3 + 1);

struct Shared {
  Exchange exchange;
  Halves vector[MAX_K * 32];
  u64 noise[NOISE_WORDS];
  alignas(8) u8 ciphertext[32 * (MAX_K * 11 + 5)];
  Seeds seeds[MAX_GROUP];
  alignas(8) u8 rejections[MAX_GROUP][32];
};

// expand writes the transpose of Â.
INLINE void expand(Halves* matrix, u32 k, const u8* rho) {
  sample_matrix<Q, KEY_BITS, KEY_BITS>(
      rho, k, k, [](u32 row, u32 column) { return row | column << 8; },
      [&](u32 row, u32 column, u32 i, i32 value) { reinterpret_cast<int16_t*>(matrix)[(row * k + column) * DEGREE + i] = value; });
}

struct WithTable : Shared {
  INLINE const Halves* matrix(const Segment& s, u32, const u8*) { return reinterpret_cast<const Halves*>(s.tables[0].data); }
};

struct WithoutTable : Shared {
  Halves own[MAX_K * MAX_K * 32];

  INLINE const Halves* matrix(const Segment&, u32 k, const u8* rho) { return expand(own, k, rho), own; }
};

// compress takes x within ±Q or up to 2Q, and leaves bits above the result for pack to drop.
INLINE i32 compress(i32 x, u32 bits) { return i32(u64((u32(x + Q) << bits) + Q / 2) * u32((u64(1) << 40) / Q + 1) >> 40); }

INLINE Poly decompress(const u8* bytes, u32 bits) {
  const Poly p = unpack(bytes, bits);
  return each([&](u32 j) { return (p.v[j] * Q + (1 << (bits - 1))) >> bits; });
}

// binomial is SamplePolyCBD. With the second half of its bits flipped, a coefficient is one count.
INLINE Poly binomial(const u64* noise, u32 eta) {
  const Poly p = unpack(reinterpret_cast<const u8*>(noise), 2 * eta);
  return each([&](u32 j) { return count_ones(p.v[j] ^ ((1 << eta) - 1) << eta) - eta; });
}

// decode returns a polynomial of a key, which is a transform.
INLINE Poly decode(const u8* encoded) {
  u32 words[KEY_BITS / 4 + 1] = {};
  UNROLL
  for (u32 i = 0; i < KEY_BITS / 4; i++) words[i] = read_bits(encoded + lane() * KEY_BITS + 4 * i, 0, 32);
  return each([&](u32 j) { return funnel_right(words[j * KEY_BITS / 32], words[j * KEY_BITS / 32 + 1], j * KEY_BITS) % (1 << KEY_BITS); });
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
      a = decode(encoded + i * ENCODED_SIZE);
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
  return Transform::inverse(shared.exchange, Transform::reduce(sum));
}

// encrypt is algorithm 14, from the noise on. That of each polynomial begins so many words after the last.
INLINE void encrypt(const Set& set, Shared& shared, const Halves* matrix, const u8* key, const u8* message, const u64* noise, u32 step) {
  LOOP
  for (u32 i = 0; i < set.k; i++) set_vector(shared, i, binomial(noise + i * step, set.eta1));
  LOOP
  for (u32 i = 0; i <= set.k; i++) {
    const bool last = i == set.k;
    const u32 bits = last ? set.dv : set.du;
    const Poly product = times_vector(shared, set.k, last ? nullptr : matrix + i * set.k * 32, key);
    const Poly error = binomial(noise + (set.k + i) * step, ETA2), mu = last ? decompress(message, 1) : Poly{};
    pack<4, 5, 10, 11>(shared.exchange, shared.ciphertext + 32 * set.du * i, bits,
                       each([&](u32 j) { return compress(product.v[j] + error.v[j] + mu.v[j], bits); }));
  }
}

// encrypt_each is algorithm 17, from the messages and the hashes of the keys on. It calls done with each ciphertext.
template <class Memory, class Key, class Done>
INLINE void encrypt_each(const Segment& s, const Set& set, Memory& shared, const Group& group, const Key& key_of, const Done& done) {
  __syncwarp();
  if (lane() < group.size) hash_alone<SHA3_512_RATE, SHA3_PADDING, 64, 64>(shared.seeds[lane()].secret, shared.seeds[lane()].message, nullptr, 0);
  const u32 polys = 2 * set.k + 1, at_once = set.k == MAX_K ? 32 / (2 * MAX_K + 1) : NOISE_ITEMS, step = 8 * set.eta1 + 1;
  LOOP
  for (u32 i = 0, turn = 0; i < group.size; i++, turn = turn + 1 < at_once ? turn + 1 : 0) {
    __syncwarp();
    if (turn == 0 && lane() < at_once * polys && i + lane() / polys < group.size)
      shake256_alone<SEED_SIZE, 1>(shared.noise + lane() * step, 8 * set.eta1, shared.seeds[i + lane() / polys].coins, lane() % polys);
    __syncwarp();
    const u8* key = key_of(group.item(i));
    encrypt(set, shared, shared.matrix(s, set.k, key + set.k * ENCODED_SIZE), key, shared.seeds[i].message, shared.noise + turn * polys * step, step);
    done(i, group.item(i));
  }
}

// decrypt is algorithm 15.
INLINE void decrypt(const Set& set, Shared& shared, u8* message, const u8* key, const u8* ciphertext) {
  LOOP
  for (u32 i = 0; i < set.k; i++) set_vector(shared, i, decompress(ciphertext + 32 * set.du * i, set.du));
  const Poly v = decompress(ciphertext + 32 * set.du * set.k, set.dv), mask = times_vector(shared, set.k, nullptr, key);
  pack<1>(shared.exchange, message, 1, each([&](u32 j) { return compress(v.v[j] - mask.v[j], 1); }));
}

// is_reduced is the modulus check of section 7.2.
INLINE bool is_reduced(const Set& set, const u8* key) {
  bool over = false;
  LOOP
  for (u32 i = 0; i < set.k; i++) {
    const Poly t = decode(key + i * ENCODED_SIZE);
    UNROLL
    for (u32 j = 0; j < OWN; j++) over |= t.v[j] >= Q;
  }
  return !any_in_warp(over);
}

INLINE void copy_seed(u8* to, const u8* from) {
  UNROLL
  for (u32 i = 0; i < SEED_SIZE / 8; i++) reinterpret_cast<u64*>(to)[i] = read_word(from, i);
}

// The key is ek‖H(ek). Without one, input 0 is an ek that nobody has checked. Input 1, for known answers, is m.
template <class Memory>
INLINE void encapsulate_each(const Segment& s, const Group& group, Memory& shared) {
  const Set& set = sets[s.params[0]];
  const auto key_of = [&](u32 item) { return s.key.width ? s.key.at(item) : s.in[0].at(item); };
  if (lane() < group.size) {
    const u32 item = group.item(lane());
    Seeds& own = shared.seeds[lane()];
    if (s.key.width) copy_seed(own.key_hash, key_of(item) + set.public_size());
    else hash_alone<SHA3_256_RATE, SHA3_PADDING, 0, 32>(own.key_hash, nullptr, key_of(item), set.public_size());
    if (s.in[1].width) copy_seed(own.message, s.in[1].at(item));
    else *reinterpret_cast<U256*>(own.message) = draw(s, item, 0);
  }
  encrypt_each(s, set, shared, group, key_of, [&](u32 n, u32 item) {
    const bool valid = s.key.width || is_reduced(set, key_of(item));
    u64* out = reinterpret_cast<u64*>(s.out[0].at(item));
    LOOP
    for (u32 i = lane(); i < set.ciphertext_size() / 8; i += 32) out[i] = valid ? reinterpret_cast<const u64*>(shared.ciphertext)[i] : 0;
    s.out[1].at(item)[lane()] = valid ? shared.seeds[n].secret[lane()] : 0;
    if (lane() == 0) *s.status.at(item) = valid ? OK : MALFORMED;
  });
}

// Algorithm 18.
template <class Memory>
INLINE void decapsulate_each(const Segment& s, const Group& group, Memory& shared) {
  const Set& set = sets[s.params[0]];
  const auto public_key_of = [&](u32 item) { return s.key.at(item) + set.k * ENCODED_SIZE; };
  if (lane() < group.size) {
    const u32 item = group.item(lane());
    const u8 *key_hash = public_key_of(item) + set.public_size(), *z = key_hash + 32;
    copy_seed(shared.seeds[lane()].key_hash, key_hash);
    hash_alone<SHAKE256_RATE, SHAKE_PADDING, 32, 32>(shared.rejections[lane()], z, s.in[0].at(item), set.ciphertext_size());
  }
  LOOP
  for (u32 i = 0; i < group.size; i++) decrypt(set, shared, shared.seeds[i].message, s.key.at(group.item(i)), s.in[0].at(group.item(i)));
  encrypt_each(s, set, shared, group, public_key_of, [&](u32 n, u32 item) {
    const u8* ciphertext = s.in[0].at(item);
    u64 difference = 0;
    UNROLL_BY(4)
    for (u32 i = lane(); i < set.ciphertext_size() / 8; i += 32) difference |= read_word(ciphertext, i) ^ reinterpret_cast<const u64*>(shared.ciphertext)[i];
    // A selection could become a load from one of two addresses.
    u32 altered = -u32(any_in_warp(difference != 0));
    hide(altered);
    const u8 secret = shared.seeds[n].secret[lane()];
    s.out[0].at(item)[lane()] = secret ^ ((secret ^ shared.rejections[n][lane()]) & altered);
    if (lane() == 0) *s.status.at(item) = OK;
  });
}

// The key is ρ.
TILE_KERNEL(matrix, 16, Warp<NoShared>) {
  if (tile.index == 0) expand(reinterpret_cast<Halves*>(s.tables[0].data), sets[s.params[0]].k, s.key.at(0));
}

SECRET_TILE_KERNEL(encapsulate, 16, Warp<WithTable>) { encapsulate_each(s, {s, tile.index}, tile.shared); }
SECRET_TILE_KERNEL(decapsulate, 16, Warp<WithTable>) { decapsulate_each(s, {s, tile.index}, tile.shared); }
SECRET_TILE_KERNEL(encapsulate_without_table, 10, Warp<WithoutTable>) { encapsulate_each(s, {s, tile.index}, tile.shared); }
SECRET_TILE_KERNEL(decapsulate_without_table, 10, Warp<WithoutTable>) { decapsulate_each(s, {s, tile.index}, tile.shared); }
