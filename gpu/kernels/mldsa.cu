// ML-DSA (FIPS 204), with a warp for each item. Keys are in the standard's encodings, and table 0, if there is
// one, has their matrix. mechanisms/mldsa is the other end.
#include "chacha.cuh"
#include "lattice.cuh"

constexpr i32 Q = 8380417;
// Each inverse transform follows one of Montgomery's reductions.
using Transform = NTT<Q, 1753, 8, 32>;

constexpr u32 MAX_K = 8, MAX_L = 7, HASH_SIZE = 64, T0_BITS = 13, T1_BITS = 10, MASK_BLOCKS = 5;

struct Params {
  u8 set;
  u8 hashed;     // input 0 has μ in place of the message
  u8 prefix[2];  // of M′. The context follows
};

// Table 1. A coefficient of w has one of `highs` high parts.
struct Set {
  u32 k, l, eta, eta_bits, tau, omega, challenge_size, z_bits, highs, w1_bits;
  i32 gamma1 = 1 << (z_bits - 1), gamma2 = (Q - 1) / (2 * highs), beta = tau * eta;
  u32 reciprocal = (u64(1) << 47) / gamma2 + 1;
  u32 hints_at = challenge_size + l * 32 * z_bits, public_size = SEED_SIZE + k * 32 * T1_BITS;
};
UNIFORM_TABLE Set sets[] = {{4, 4, 2, 3, 39, 80, 32, 18, 44, 6}, {6, 5, 4, 4, 49, 55, 48, 20, 16, 4}, {8, 7, 2, 3, 60, 75, 64, 20, 16, 4}};

INLINE const Params& params_of(const Segment& s) { return *reinterpret_cast<const Params*>(s.params); }

// The spare words put the same coefficient of different rows into different banks.
struct alignas(16) Row {
  i32 v[DEGREE + 4];
  INLINE Poly& own() { return reinterpret_cast<Poly*>(v)[lane()]; }
  INLINE u8* bytes() { return reinterpret_cast<u8*>(v); }
};

struct Shared {
  Exchange exchange;
  Row vector[MAX_L], w[MAX_K];
  // The commitment is the hash of the first two.
  alignas(16) u8 mu[HASH_SIZE], w1[MAX_K * 32 * 4], block[SHAKE256_RATE];
};

// Shared memory bounds the warps on a multiprocessor, so the vector also holds the encodings of y and of z.
struct Signer : Shared {
  alignas(8) u8 seed[HASH_SIZE], commitment[HASH_SIZE], hints[88];
};

// Masks are the encodings of y for several attempts, with a polynomial in each thread's own memory.
struct Masks {
  u64 words[MASK_BLOCKS * SHAKE256_RATE / 8];

  // lay_out puts those of one attempt into the vector.
  INLINE void lay_out(const Set& set, Shared& shared, u32 attempt) const {
    const u32 row = lane() - attempt * set.l;
    __syncwarp();
    if (row < set.l) {
      UNROLL_BY(8)
      for (u32 i = 0; i < 32 * set.z_bits / 8; i++) reinterpret_cast<u64*>(shared.vector[row].v)[i] = words[i];
    }
    __syncwarp();
  }
};

// montgomery divides by 2^32.
INLINE i32 montgomery(i64 x) {
  constexpr u32 INVERSE = 58728449;
  static_assert(INVERSE * Q == 1);
  return i32((x - i64(i32(u32(x) * INVERSE)) * Q) >> 32);
}

INLINE Poly product(const Poly& a, const Poly& b) {
  return each([&](u32 j) { return montgomery(i64(a.v[j]) * b.v[j]); });
}

// exceeds reports whether a magnitude reaches the bound, in any thread.
INLINE bool exceeds(const Poly& p, i32 bound) {
  bool over = false;
  UNROLL
  for (u32 j = 0; j < OWN; j++) over |= u32(p.v[j] + bound - 1) > u32(2 * (bound - 1));
  return any_in_warp(over);
}

// unpack_below is BitUnpack.
CALLED Poly unpack_below(const u8* bytes, u32 bits, i32 top) {
  const Poly p = unpack<STRIDED>(bytes, bits);
  return each([&](u32 j) { return top - p.v[j]; });
}

struct Parts {
  i32 high, low;
};

// decompose is algorithm 36, for r within ±Q.
INLINE Parts decompose(const Set& set, i32 r) {
  r += r >> 31 & Q;
  const i32 high = i32(u64(u32(r + set.gamma2 - 1)) * set.reciprocal >> 48), wraps = (i32(set.highs) - 1 - high) >> 31;
  return {high & ~wraps, r - high * 2 * set.gamma2 + wraps};
}

template <class Take>
INLINE void expand(const Set& set, const u8* rho, const Take& take) {
  sample_matrix<Q, 23, 24>(rho, set.k, set.l, [](u32 row, u32 column) { return column | row << 8; }, take);
}

// multiply sets w to Â times the vector. Without a table, each coefficient of Â is used as it is drawn.
INLINE void multiply(const Segment& s, const Set& set, Shared& shared, const u8* rho) {
  const Poly* matrix = reinterpret_cast<const Poly*>(s.tables[0].data);
  LOOP
  for (u32 row = 0; row < set.k; row++) {
    i64 sum[OWN] = {};
    UNROLL_BY(4)
    for (u32 column = 0; column < (matrix ? set.l : 0); column++) {
      const Poly a = matrix[(row * set.l + column) * 32 + lane()], b = shared.vector[column].own();
      UNROLL
      for (u32 j = 0; j < OWN; j++) sum[j] += i64(a.v[j]) * b.v[j];
    }
    shared.w[row].own() = each([&](u32 j) { return montgomery(sum[j]); });
  }
  if (matrix) return;
  expand(set, rho, [&](u32 row, u32 column, u32 i, i32 a) { add_atomically(shared.w[row].v[i], montgomery(i64(a) * shared.vector[column].v[i])); });
}

INLINE void hash_message(const Segment& s, u32 item, Shared& shared, const u8* tr) {
  const Params& params = params_of(s);
  const u8* message = s.in[0].at(item);
  if (params.hashed) {
    for (u32 i = lane(); i < HASH_SIZE; i += 32) shared.mu[i] = message[i];
    return;
  }
  const Sponge begun = Sponge{SHAKE256_RATE}.absorb(tr, HASH_SIZE).absorb(params.prefix, sizeof params.prefix + params.prefix[1]);
  begun.absorb(message, s.in[0].length(item)).pad(SHAKE_PADDING).squeeze(shared.mu, HASH_SIZE);
}

INLINE void commit(const Set& set, Shared& shared, u8* hash) {
  Sponge{SHAKE256_RATE}.absorb(shared.mu, HASH_SIZE + set.k * 32 * set.w1_bits).pad(SHAKE_PADDING).squeeze(hash, set.challenge_size);
}

// challenge returns the transform of SampleInBall. Each thread follows the places of two of its nonzero coefficients.
INLINE Poly challenge(const Set& set, Shared& shared, const u8* hash) {
  Sponge stream = Sponge{SHAKE256_RATE}.absorb(hash, set.challenge_size).pad(SHAKE_PADDING).squeeze(shared.block, SHAKE256_RATE);
  const u64 signs = *reinterpret_cast<const u64*>(shared.block);
  u32 places[2] = {DEGREE, DEGREE};
  LOOP
  for (u32 count = 0, at = sizeof signs; count < set.tau; at++) {
    if (at == SHAKE256_RATE) stream = stream.squeeze(shared.block, SHAKE256_RATE), at = 0;
    const u32 i = DEGREE - set.tau + count, j = shared.block[at];
    if (j > i) continue;
    UNROLL
    for (u32 n = 0; n < 2; n++) places[n] = count == 32 * n + lane() ? j : places[n] == j ? i : places[n];
    count++;
  }
  i32* c = shared.exchange.words;
  reinterpret_cast<Poly*>(c)[lane()] = {};
  __syncwarp();
  UNROLL
  for (u32 n = 0; n < 2; n++)
    if (places[n] < DEGREE) c[places[n]] = 1 - 2 * i32(signs >> (32 * n + lane()) & 1);
  __syncwarp();
  return Transform::forward(shared.exchange, each([&](u32 j) { return c[index_of<STRIDED>(j)]; }));
}

// times_secret multiplies c by a polynomial of the private key. The result is small, and so exact.
INLINE Poly times_secret(Shared& shared, const Poly& c, const u8* encoded, u32 bits, i32 top) {
  return Transform::inverse(shared.exchange, product(c, Transform::forward(shared.exchange, unpack_below(encoded, bits, top))));
}

// write_hints is HintBitPack. Each thread has a bit for each of its coefficients.
INLINE void write_hints(const Set& set, u8* out, u64 hints) {
  for (u32 i = lane(); i < set.omega; i += 32) out[i] = 0;
  __syncwarp();
  LOOP
  for (u32 i = 0, count = 0; i < set.k * OWN; i++) {
    const u32 all = __ballot_sync(WHOLE_WARP, hints >> i & 1);
    if (hints >> i & 1) out[count + count_ones(all & ((1u << lane()) - 1))] = index_of<STRIDED>(i % OWN);
    count += count_ones(all);
    if (lane() == 0) out[set.omega + i / OWN] = count;
  }
  __syncwarp();
}

// attempt is the loop of algorithm 7, from y on. The first polynomial that fails a test ends it: which one that
// is tells nothing of the key. The test of r0 comes first, since it fails most often.
INLINE bool attempt(const Segment& s, const Set& set, Signer& shared, const u8* key, const Masks& masks, u32 turn) {
  const u32 s_size = 32 * set.eta_bits;
  const u8 *s1 = key + 2 * SEED_SIZE + HASH_SIZE, *s2 = s1 + set.l * s_size, *t0 = s2 + set.k * s_size;
  const auto mask = [&](u32 i) { return unpack_below(shared.vector[i].bytes(), set.z_bits, set.gamma1); };
  masks.lay_out(set, shared, turn);
  LOOP
  for (u32 i = 0; i < set.l; i++) shared.vector[i].own() = Transform::forward(shared.exchange, mask(i));
  multiply(s, set, shared, key);
  LOOP
  for (u32 i = 0; i < set.k; i++) {
    const Poly w = shared.w[i].own() = Transform::inverse(shared.exchange, shared.w[i].own());
    pack(shared.exchange, shared.w1 + i * 32 * set.w1_bits, set.w1_bits, each([&](u32 j) { return decompose(set, w.v[j]).high; }));
  }
  commit(set, shared, shared.commitment);
  const Poly c = challenge(set, shared, shared.commitment);
  LOOP
  for (u32 i = 0; i < set.k; i++) {
    const Poly cs2 = times_secret(shared, c, s2 + i * s_size, set.eta_bits, set.eta), w = shared.w[i].own();
    const Poly r = shared.w[i].own() = each([&](u32 j) { return w.v[j] - cs2.v[j]; });
    if (exceeds(each([&](u32 j) { return decompose(set, r.v[j]).low; }), set.gamma2 - set.beta)) return false;
  }
  masks.lay_out(set, shared, turn);
  LOOP
  for (u32 i = 0; i < set.l; i++) {
    const Poly cs1 = times_secret(shared, c, s1 + i * s_size, set.eta_bits, set.eta), y = mask(i);
    const Poly sum = each([&](u32 j) { return y.v[j] + cs1.v[j]; });
    if (exceeds(sum, set.gamma1 - set.beta)) return false;
    pack(shared.exchange, shared.vector[i].bytes(), set.z_bits, each([&](u32 j) { return set.gamma1 - sum.v[j]; }));
  }
  u64 hints = 0;
  LOOP
  for (u32 i = 0; i < set.k; i++) {
    const Poly ct0 = times_secret(shared, c, t0 + i * 32 * T0_BITS, T0_BITS, 1 << (T0_BITS - 1)), r = shared.w[i].own();
    if (exceeds(ct0, set.gamma2)) return false;
    UNROLL
    for (u32 j = 0; j < OWN; j++) hints |= u64(decompose(set, r.v[j]).high != decompose(set, r.v[j] + ct0.v[j]).high) << (OWN * i + j);
  }
  u32 count = count_ones(u32(hints)) + count_ones(u32(hints >> 32));
  UNROLL
  for (u32 bit = 1; bit < 32; bit *= 2) count += __shfl_xor_sync(WHOLE_WARP, count, bit);
  if (count > set.omega) return false;
  write_hints(set, shared.hints, hints);
  return true;
}

INLINE void sign_mu(const Segment& s, const Set& set, Signer& shared, const u8* key) {
  const u32 turns = 32 / set.l;
  Masks masks;
  LOOP
  for (u32 n = 0;; n++) {
    if (n % turns == 0) shake256_alone<HASH_SIZE, 2>(masks.words, MASK_BLOCKS, shared.seed, n * set.l + lane());
    if (attempt(s, set, shared, key, masks, n % turns)) return;
  }
}

// append returns the end of what it wrote.
INLINE u8* append(u8* out, const u8* bytes, u32 size) {
  LOOP
  for (u32 i = lane(); i < size; i += 32) out[i] = bytes[i];
  return out + size;
}

// read_hints is HintBitUnpack for one polynomial. It returns a bit for each of a thread's coefficients.
INLINE u32 read_hints(const Set& set, const u8* hints, u32 row, bool& valid) {
  const u32 first = row ? hints[set.omega + row - 1] : 0, end = hints[set.omega + row];
  valid &= first <= end && end <= set.omega;
  u32 own = 0;
  LOOP
  for (u32 i = first, least = 0; i < end && i < set.omega; least = hints[i++] + 1) {
    valid &= hints[i] >= least;
    own |= u32(hints[i] % 32 == lane()) << hints[i] / 32;
  }
  return own;
}

// Algorithm 40.
INLINE i32 use_hint(const Set& set, bool hint, i32 r) {
  const Parts parts = decompose(set, r);
  const i32 highs = set.highs, high = parts.high + (hint ? parts.low > 0 ? 1 : -1 : 0);
  return high < 0 ? highs - 1 : high == highs ? 0 : high;
}

// verify_mu is algorithm 8, from μ on.
INLINE bool verify_mu(const Segment& s, const Set& set, Shared& shared, const u8* key, const u8* signature) {
  const u8* hints = signature + set.hints_at;
  bool valid = true;
  LOOP
  for (u32 i = 0; i < set.l; i++) {
    const Poly z = unpack_below(signature + set.challenge_size + i * 32 * set.z_bits, set.z_bits, set.gamma1);
    valid &= !exceeds(z, set.gamma1 - set.beta);
    shared.vector[i].own() = Transform::forward(shared.exchange, z);
  }
  multiply(s, set, shared, key);
  const Poly c = challenge(set, shared, signature);
  LOOP
  for (u32 i = 0; i < set.k; i++) {
    const Poly minus_t1 = unpack_below(key + SEED_SIZE + i * 32 * T1_BITS, T1_BITS, 0), az = shared.w[i].own();
    const Poly ct = product(c, Transform::forward(shared.exchange, each([&](u32 j) { return minus_t1.v[j] * (1 << T0_BITS); })));
    const Poly w = Transform::inverse(shared.exchange, each([&](u32 j) { return az.v[j] + ct.v[j]; }));
    const u32 own = read_hints(set, hints, i, valid);
    pack(shared.exchange, shared.w1 + i * 32 * set.w1_bits, set.w1_bits, each([&](u32 j) { return use_hint(set, own >> j & 1, w.v[j]); }));
  }
  commit(set, shared, shared.block);
  for (u32 i = hints[set.omega + set.k - 1] + lane(); i < set.omega; i += 32) valid &= hints[i] == 0;
  for (u32 i = lane(); i < set.challenge_size; i += 32) valid &= shared.block[i] == signature[i];
  return !any_in_warp(!valid);
}

// The key is ρ.
TILE_KERNEL(matrix, 16, Warp<NoShared>) {
  const Set& set = sets[params_of(s).set];
  i32* table = reinterpret_cast<i32*>(s.tables[0].data);
  if (tile.index == 0) expand(set, s.key.at(0), [&](u32 row, u32 column, u32 i, i32 a) { table[(row * set.l + column) * DEGREE + i] = a; });
}

// Input 1, if there is one, is rnd.
SECRET_TILE_KERNEL(sign, 12, Warp<Signer>) {
  const Set& set = sets[params_of(s).set];
  Signer& shared = tile.shared;
  const u32 item = tile.index;
  const u8* key = s.key.at(item);
  hash_message(s, item, shared, key + 2 * SEED_SIZE);
  if (s.in[1].width) shared.block[lane()] = s.in[1].at(item)[lane()];
  else if (lane() == 0) *reinterpret_cast<U256*>(shared.block) = draw(s, item, 0);
  const Sponge begun = Sponge{SHAKE256_RATE}.absorb(key + SEED_SIZE, SEED_SIZE).absorb(shared.block, SEED_SIZE);
  begun.absorb(shared.mu, HASH_SIZE).pad(SHAKE_PADDING).squeeze(shared.seed, HASH_SIZE);
  sign_mu(s, set, shared, key);
  u8* out = append(s.out[0].at(item), shared.commitment, set.challenge_size);
  LOOP
  for (u32 i = 0; i < set.l; i++) out = append(out, shared.vector[i].bytes(), 32 * set.z_bits);
  append(out, shared.hints, set.omega + set.k);
  if (lane() == 0) *s.status.at(item) = OK;
}

// The key is pk‖tr. Without one, input 2 is pk.
TILE_KERNEL(verify, 12, Warp<Shared>) {
  const Set& set = sets[params_of(s).set];
  Shared& shared = tile.shared;
  const u32 item = tile.index;
  const u8* key = s.key.width ? s.key.at(item) : s.in[2].at(item);
  if (!s.key.width && !params_of(s).hashed) Sponge{SHAKE256_RATE}.absorb(key, set.public_size).pad(SHAKE_PADDING).squeeze(shared.block, HASH_SIZE);
  hash_message(s, item, shared, s.key.width ? key + set.public_size : shared.block);
  const bool valid = verify_mu(s, set, shared, key, s.in[1].at(item));
  if (lane() == 0) *s.status.at(item) = valid ? OK : REJECTED;
}
