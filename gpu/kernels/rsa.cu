// The primitives of RSA (RFC 8017, section 5), for the exponent 65537. mechanisms/rsa/primitive is
// the same in Go, and explains the keys' constants.
#include "montgomery.cuh"

// A prime has HALF limbs.
template <u32 HALF>
struct PublicKey {
  u64 n[2 * HALF], rr[2 * HALF], neg_inverse, e;
};

template <u32 HALF>
struct PrivateKey {
  PublicKey<HALF> pub;
  struct {
    u64 p[HALF], rr[HALF], rrr[HALF], exponent[HALF], weight[2 * HALF], neg_inverse;
  } primes[2];
};

// A tile has a number modulo n, or its first and second half one modulo each prime.
template <u32 BITS, u32 K, u32 LANES>
struct RSA {
  static constexpr u32 SIZE = BITS / 8, HALF = K * LANES / 2, EXPONENT_BITS = BITS / 2 + 2;
  // Each step reads the whole table, so a wider window costs more than it saves.
  static constexpr u32 WINDOW = K > 10 ? 3 : 4;

  using Whole = Spread<K, LANES>;
  using Half = Spread<K, LANES / 2>;

  // plain takes a number out of Montgomery form. That leaves it below n, or for zero perhaps at n.
  INLINE static Whole plain(const PublicKey<HALF>& key, const Whole& x) {
    const Whole r = multiply(Ring<K, LANES>(key.n, key.neg_inverse), x, Whole::one());
    return r.kept(!r.equals(Whole::load(key.n)));
  }

  INLINE static Whole encrypt(const PublicKey<HALF>& key, const Whole& x) {
    const Ring<K, LANES> ring(key.n, key.neg_inverse);
    const Whole base = multiply(ring, x, Whole::load(key.rr));
    Whole r = base;
    LOOP
    for (u32 i = 0; i < 16; i++) r = ring.product(r, r);
    return plain(key, multiply(ring, r, base));
  }

  // entry reads the whole table, so that no address depends on the exponent.
  INLINE static Half entry(const Half* table, const u64* exponent, u32 bit) {
    const u32* words = reinterpret_cast<const u32*>(exponent) + bit / 32;
    const u32 digit = funnel_right(words[0], words[1], bit % 32) % (1 << WINDOW);
    Half r = {};
    LOOP
    for (u32 i = 0; i < 1 << WINDOW; i += 2) {
      const Half a = table[i].kept(i == digit), b = table[i + 1].kept(i + 1 == digit);
      UNROLL
      for (u32 j = 0; j < K; j++) r.v[j] |= a.v[j] | b.v[j];
    }
    return r;
  }

  INLINE static Half power(const PrivateKey<HALF>& key, const u8* input) {
    const auto& own = key.primes[Whole::rank() / (LANES / 2)];
    const Ring<K, LANES / 2> ring(own.p, own.neg_inverse);
    Half table[1 << WINDOW];
    table[0] = multiply(ring, Half::one(), Half::load(own.rr));
    table[1] = multiply(ring, Half::read(input, SIZE), Half::load(own.rr)).plus(multiply(ring, Half::read(input, SIZE, HALF), Half::load(own.rrr)));
    LOOP
    for (u32 i = 2; i < 1 << WINDOW; i++) table[i] = multiply(ring, table[i - 1], table[1]);
    constexpr u32 LAST = (EXPONENT_BITS - 1) / WINDOW;
    Half r = entry(table, own.exponent, LAST * WINDOW);
    // One product serves the squarings too, which halves the loop's code.
    LOOP
    for (u32 step = LAST * (WINDOW + 1); step-- > 0;) {
      Half by = r;
      if (step % (WINDOW + 1) == 0) by = entry(table, own.exponent, step / (WINDOW + 1) * WINDOW);
      r = ring.product(r, by);
    }
    return r;
  }

  INLINE static Whole decrypt(const PrivateKey<HALF>& key, const u8* input) {
    const Half half = power(key, input);
    Whole both;
    memcpy(&both, &half, sizeof both);
    const Ring<K, LANES> ring(key.pub.n, key.pub.neg_inverse);
    const auto term = [&](u32 i) { return multiply(ring, both.kept(Whole::rank() / (LANES / 2) == i), Whole::load(key.primes[i].weight)); };
    return plain(key.pub, term(0).plus(term(1)));
  }

  // A tile past the last item works on that one, only to take part in shuffles.
  INLINE static u32 item_of(const Segment& s, u32 tile) { return tile < s.items ? tile : s.items - 1; }

  INLINE static void apply_public(const Segment& s, u32 tile) {
    const u32 item = item_of(s, tile);
    const auto& key = *reinterpret_cast<const PublicKey<HALF>*>(s.key.at(item));
    encrypt(key, Whole::read(s.in[0].at(item), SIZE)).write(s.out[0].at(item), item == tile ? SIZE : 0);
  }

  // apply_private gives zeros for a result that is wrong, which could reveal a prime.
  INLINE static void apply_private(const Segment& s, u32 tile) {
    const u32 item = item_of(s, tile);
    const auto& key = *reinterpret_cast<const PrivateKey<HALF>*>(s.key.at(item));
    const Whole result = decrypt(key, s.in[0].at(item));
    const bool right = encrypt(key.pub, result).equals(Whole::read(s.in[0].at(item), SIZE));
    result.kept(right).write(s.out[0].at(item), item == tile ? SIZE : 0);
    if (item == tile && Whole::rank() == 0) *s.status.at(item) = right ? OK : KEY_UNUSABLE;
  }
};

#define RSA_KERNELS(bits, limbs, lanes)                                                                \
  TILE_KERNEL(public_##bits, 2, Tile<lanes>) { RSA<bits, limbs, lanes>::apply_public(s, tile.index); } \
  SECRET_TILE_KERNEL(private_##bits, 2, Tile<lanes>) { RSA<bits, limbs, lanes>::apply_private(s, tile.index); }

RSA_KERNELS(2048, 10, 4)
RSA_KERNELS(3072, 15, 4)
RSA_KERNELS(4096, 10, 8)
