// ML-DSA (FIPS 204), with a warp for each item. Keys are in the standard's encodings, and table 0, if there is
// one, has their matrix. mechanisms/mldsa is the other end.
#include "chacha.cuh"
#include "lattice.cuh"

constexpr i32 Q = 8380417;
// Each inverse transform follows one of Montgomery's reductions.
using Transform = NTT<Q, 1753, 8, 32>;

constexpr u32 MAX_K = 8, MAX_L = 7, HASH_SIZE = 64, T0_BITS = 13, T1_BITS = 10, MAX_Z_BITS = 20;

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
  Row vector[MAX_L];
  // The commitment is the hash of the first two.
  alignas(16) u8 mu[HASH_SIZE], w1[MAX_K * 32 * 4], block[SHAKE256_RATE];
};

struct Verifier : Shared {
  Row w[MAX_K];
};

// Shared memory bounds the warps on a multiprocessor. So the vector also holds the encodings of y and of z, and
// each thread keeps its part of y and w in its own memory.
struct Signer : Shared {
  alignas(8) u8 seed[HASH_SIZE], commitment[HASH_SIZE], hints[88];
};

// lay_out gives each of so many rows the bytes of a thread's own memory, from the first thread on.
template <u32 SIZE>
INLINE void lay_out(Row* rows, u32 first, u32 count, const void* own) {
  __syncwarp();
  if (lane() - first < count) {
    UNROLL_BY(8)
    for (u32 i = 0; i < SIZE / 16; i++) reinterpret_cast<uint4*>(rows[lane() - first].v)[i] = static_cast<const uint4*>(own)[i];
  }
  __syncwarp();
}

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
INLINE Poly unpack_below(const u8* bytes, u32 bits, i32 top) {
  const Poly p = unpack(bytes, bits);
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

// A MatrixTable gives a thread its part of each entry of Â.
struct MatrixTable {
  const Poly* entries;

  INLINE MatrixTable(const Segment& s, const Set&, Shared&, const u8*) : entries(reinterpret_cast<const Poly*>(s.tables[0].data) + lane()) {}
  INLINE const Poly& operator[](u32 i) const { return entries[32 * i]; }
};

// An OwnMatrix does so from the thread's own memory, for the attempts of one signature.
struct OwnMatrix {
  Poly entries[MAX_K * MAX_L];

  INLINE OwnMatrix(const Segment&, const Set& set, Shared& shared, const u8* rho) {
    alignas(16) i32 drawn[2][DEGREE];
    expand(set, rho, [&](u32 row, u32 column, u32 i, i32 a) { drawn[(row * set.l + column) / 32][i] = a; });
    constexpr u32 AT_ONCE = 4;
    LOOP
    for (u32 first = 0; first < set.k * set.l; first += AT_ONCE) {
      const u32 left = set.k * set.l - first;
      lay_out<sizeof drawn[0]>(shared.vector, first % 32, left < AT_ONCE ? left : AT_ONCE, drawn[first / 32]);
      UNROLL
      for (u32 i = 0; i < AT_ONCE; i++) entries[first + i] = shared.vector[i].own();
    }
  }
  INLINE const Poly& operator[](u32 i) const { return entries[i]; }
};

// times_vector returns a row of Â times the vector.
template <class Matrix>
INLINE Poly times_vector(const Set& set, Shared& shared, const Matrix& matrix, u32 row) {
  i64 sum[OWN] = {};
  UNROLL_BY(4)
  for (u32 column = 0; column < set.l; column++) {
    const Poly a = matrix[row * set.l + column], b = shared.vector[column].own();
    UNROLL
    for (u32 j = 0; j < OWN; j++) sum[j] += i64(a.v[j]) * b.v[j];
  }
  return each([&](u32 j) { return montgomery(sum[j]); });
}

// multiply_once sets w to Â times the vector, and uses each coefficient of Â as it is drawn.
INLINE void multiply_once(const Set& set, Verifier& shared, const u8* rho) {
  LOOP
  for (u32 row = 0; row < set.k; row++) shared.w[row].own() = {};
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

// draw_places writes the τ bytes that SampleInBall accepts, and returns its signs. The bound on a byte grows with each
// accepted before it, so the warp judges 32 of them again until no verdict changes.
INLINE u64 draw_places(const Set& set, Shared& shared, u32* places, const u8* hash) {
  Sponge stream = Sponge{SHAKE256_RATE}.absorb(hash, set.challenge_size).pad(SHAKE_PADDING).squeeze(shared.block, SHAKE256_RATE);
  const u64 signs = *reinterpret_cast<const u64*>(shared.block);
  LOOP
  for (u32 count = 0, at = sizeof signs; count < set.tau; at += 32) {
    if (at >= SHAKE256_RATE) stream = stream.squeeze(shared.block, SHAKE256_RATE), at = 0;
    const u32 j = at + lane() < SHAKE256_RATE ? shared.block[at + lane()] : 2 * DEGREE;
    u32 accepted = 0, before, own;
    do {
      before = accepted, own = count + count_ones(before & ((1u << lane()) - 1));
      accepted = __ballot_sync(WHOLE_WARP, j <= DEGREE - set.tau + own);
    } while (accepted != before);
    if (accepted >> lane() & 1) places[own] = j;
    count += count_ones(accepted);
  }
  __syncwarp();
  return signs;
}

// challenge returns the transform of SampleInBall. Each thread follows the places of two of its nonzero coefficients.
INLINE Poly challenge(const Set& set, Shared& shared, const u8* hash) {
  u32* drawn = reinterpret_cast<u32*>(shared.exchange.words);
  const u64 signs = draw_places(set, shared, drawn, hash);
  u32 places[2];
  UNROLL
  for (u32 n = 0; n < 2; n++) {
    const u32 own = 32 * n + lane();
    places[n] = own < set.tau ? drawn[own] : DEGREE;
    UNROLL_BY(8)
    for (u32 i = 32 * n + 1; i < set.tau; i++) places[n] = (i > own) & (drawn[i] == places[n]) ? DEGREE - set.tau + i : places[n];
  }
  __syncwarp();
  i32* c = shared.exchange.words;
  reinterpret_cast<Poly*>(c)[lane()] = {};
  __syncwarp();
  UNROLL
  for (u32 n = 0; n < 2; n++)
    if (places[n] < DEGREE) c[places[n]] = 1 - 2 * i32(signs >> (32 * n + lane()) & 1);
  __syncwarp();
  return Transform::forward(shared.exchange, each([&](u32 j) { return c[index_of<STRIDED>(j)]; }));
}

// Secrets have the transforms of s2 + 2^11·s1. A coefficient of c·s1 or c·s2 is within ±2^10, whatever the key's
// bits are, so one product gives both exactly.
struct Secrets {
  static constexpr u32 SHIFT = 11;
  Poly rows[MAX_K];

  INLINE Secrets(const Set& set, Shared& shared, const u8* s1) {
    const auto row = [&](u32 i) { return unpack_below(s1 + i * 32 * set.eta_bits, set.eta_bits, set.eta); };
    LOOP
    for (u32 i = 0; i < set.k; i++) {
      const Poly low = row(set.l + i), high = i < set.l ? row(i) : Poly{};
      rows[i] = Transform::forward(shared.exchange, each([&](u32 j) { return low.v[j] + high.v[j] * (1 << SHIFT); }));
    }
  }
};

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

// An Attempt is a thread's part of y, and of w or w − c·s2.
struct Attempt {
  Poly y[MAX_L], w[MAX_K];
};

// commit_to is the loop of algorithm 7 from the encodings of y to c̃.
template <class Matrix>
INLINE void commit_to(const Set& set, Signer& shared, const Matrix& matrix, Attempt& own) {
  LOOP
  for (u32 i = 0; i < set.l; i++)
    shared.vector[i].own() = Transform::forward(shared.exchange, own.y[i] = unpack_below(shared.vector[i].bytes(), set.z_bits, set.gamma1));
  LOOP
  for (u32 i = 0; i < set.k; i++) {
    const Poly w = Transform::inverse(shared.exchange, times_vector(set, shared, matrix, i));
    own.w[i] = w;
    pack<4, 6>(shared.exchange, shared.w1 + i * 32 * set.w1_bits, set.w1_bits, each([&](u32 j) { return decompose(set, w.v[j]).high; }));
  }
  commit(set, shared, shared.commitment);
}

// respond puts z in the vector, and w − c·s2 in place of w. The first row that fails a test ends it: which one
// that is tells nothing of the key.
INLINE bool respond(const Set& set, Signer& shared, const Secrets& secrets, Attempt& own, const Poly& c) {
  LOOP
  for (u32 i = 0; i < set.k; i++) {
    const Poly mask = i < set.l ? own.y[i] : Poly{}, w = own.w[i], both = Transform::inverse(shared.exchange, product(c, secrets.rows[i]));
    const Poly cs1 = each([&](u32 j) { return (both.v[j] + (1 << (Secrets::SHIFT - 1))) >> Secrets::SHIFT; });
    const Poly z = each([&](u32 j) { return mask.v[j] + cs1.v[j]; });
    const Poly r = own.w[i] = each([&](u32 j) { return w.v[j] - both.v[j] + cs1.v[j] * (1 << Secrets::SHIFT); });
    if (exceeds(z, set.gamma1 - set.beta) | exceeds(each([&](u32 j) { return decompose(set, r.v[j]).low; }), set.gamma2 - set.beta)) return false;
    if (i < set.l) shared.vector[i].own() = z;
  }
  return true;
}

// make_hints ends an attempt, and seldom fails.
INLINE bool make_hints(const Set& set, Signer& shared, const u8* t0, const Attempt& own, const Poly& c) {
  u64 hints = 0;
  LOOP
  for (u32 i = 0; i < set.k; i++) {
    const Poly t = Transform::forward(shared.exchange, unpack_below(t0 + i * 32 * T0_BITS, T0_BITS, 1 << (T0_BITS - 1)));
    const Poly ct0 = Transform::inverse(shared.exchange, product(c, t)), r = own.w[i];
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

// sign_mu is algorithm 7, from ρ″ on.
template <class Matrix>
INLINE void sign_mu(const Segment& s, const Set& set, Signer& shared, const u8* key) {
  const u8 *s1 = key + 2 * SEED_SIZE + HASH_SIZE, *t0 = s1 + (set.l + set.k) * 32 * set.eta_bits;
  const u32 turns = 32 / set.l;
  const Secrets secrets(set, shared, s1);
  const Matrix matrix(s, set, shared, key);
  // The threads draw the encodings of y for several attempts at once, with a polynomial each.
  alignas(16) u64 masks[32 * MAX_Z_BITS / 8];
  Attempt own;
  LOOP
  for (u32 n = 0;; n++) {
    if (n % turns == 0) shake256_alone<HASH_SIZE, 2>(masks, sizeof masks / 8, shared.seed, n * set.l + lane());
    lay_out<32 * MAX_Z_BITS>(shared.vector, n % turns * set.l, set.l, masks);
    commit_to(set, shared, matrix, own);
    const Poly c = challenge(set, shared, shared.commitment);
    if (respond(set, shared, secrets, own, c) && make_hints(set, shared, t0, own, c)) return;
  }
}

// append returns the end of what it wrote.
INLINE u8* append(u8* out, const u8* bytes, u32 size) {
  UNROLL_BY(4)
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
INLINE bool verify_mu(const Segment& s, const Set& set, Verifier& shared, const u8* key, const u8* signature) {
  const u8* hints = signature + set.hints_at;
  bool valid = true;
  LOOP
  for (u32 i = 0; i < set.l; i++) {
    const Poly z = unpack_below(signature + set.challenge_size + i * 32 * set.z_bits, set.z_bits, set.gamma1);
    valid &= !exceeds(z, set.gamma1 - set.beta);
    shared.vector[i].own() = Transform::forward(shared.exchange, z);
  }
  if (!s.tables[0].data) multiply_once(set, shared, key);
  const Poly c = challenge(set, shared, signature);
  LOOP
  for (u32 i = 0; i < set.k; i++) {
    const Poly minus_t1 = unpack_below(key + SEED_SIZE + i * 32 * T1_BITS, T1_BITS, 0);
    const Poly az = s.tables[0].data ? times_vector(set, shared, MatrixTable(s, set, shared, key), i) : shared.w[i].own();
    const Poly ct = product(c, Transform::forward(shared.exchange, each([&](u32 j) { return minus_t1.v[j] * (1 << T0_BITS); })));
    const Poly w = Transform::inverse(shared.exchange, Transform::reduce(each([&](u32 j) { return az.v[j] + ct.v[j]; })));
    const u32 own = read_hints(set, hints, i, valid);
    pack<4, 6>(shared.exchange, shared.w1 + i * 32 * set.w1_bits, set.w1_bits, each([&](u32 j) { return use_hint(set, own >> j & 1, w.v[j]); }));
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
template <class Matrix>
INLINE void sign_item(const Segment& s, u32 item, Signer& shared) {
  const Set& set = sets[params_of(s).set];
  const u8* key = s.key.at(item);
  hash_message(s, item, shared, key + 2 * SEED_SIZE);
  if (s.in[1].width) shared.block[lane()] = s.in[1].at(item)[lane()];
  else if (lane() == 0) *reinterpret_cast<U256*>(shared.block) = draw(s, item, 0);
  const Sponge begun = Sponge{SHAKE256_RATE}.absorb(key + SEED_SIZE, SEED_SIZE).absorb(shared.block, SEED_SIZE);
  begun.absorb(shared.mu, HASH_SIZE).pad(SHAKE_PADDING).squeeze(shared.seed, HASH_SIZE);
  sign_mu<Matrix>(s, set, shared, key);
  u8* out = append(s.out[0].at(item), shared.commitment, set.challenge_size);
  LOOP
  for (u32 i = 0; i < set.l; i++) {
    const Poly z = shared.vector[i].own();
    pack<18, 20>(shared.exchange, shared.vector[i].bytes(), set.z_bits, each([&](u32 j) { return set.gamma1 - z.v[j]; }));
    out = append(out, shared.vector[i].bytes(), 32 * set.z_bits);
  }
  append(out, shared.hints, set.omega + set.k);
  if (lane() == 0) *s.status.at(item) = OK;
}

// The second has a far larger stack to wipe.
SECRET_TILE_KERNEL(sign, 20, Warp<Signer>) { sign_item<MatrixTable>(s, tile.index, tile.shared); }
SECRET_TILE_KERNEL(sign_without_table, 16, Warp<Signer>) { sign_item<OwnMatrix>(s, tile.index, tile.shared); }

// The key is pk‖tr. Without one, input 2 is pk.
TILE_KERNEL(verify, 12, Warp<Verifier>) {
  const Set& set = sets[params_of(s).set];
  Verifier& shared = tile.shared;
  const u32 item = tile.index;
  const u8* key = s.key.width ? s.key.at(item) : s.in[2].at(item);
  if (!s.key.width && !params_of(s).hashed) Sponge{SHAKE256_RATE}.absorb(key, set.public_size).pad(SHAKE_PADDING).squeeze(shared.block, HASH_SIZE);
  hash_message(s, item, shared, s.key.width ? key + set.public_size : shared.block);
  const bool valid = verify_mu(s, set, shared, key, s.in[1].at(item));
  if (lane() == 0) *s.status.at(item) = valid ? OK : REJECTED;
}
