// The primitives of RSA (RFC 8017, section 5), for the exponent 65537. mechanisms/rsa/primitive is
// the same in Go, and explains the keys' constants.
#include "lone_ring.cuh"

// A prime has HALF limbs.
template <u32 HALF>
struct PublicKey {
  u64 n[2 * HALF], rr[2 * HALF], neg_inverse, e;
};

template <u32 HALF>
struct Prime {
  u64 p[HALF], rr[HALF], rrr[HALF], exponent[HALF], weight[2 * HALF], neg_inverse;
};

template <u32 HALF>
struct PrivateKey {
  PublicKey<HALF> pub;
  Prime<HALF> primes[2];
};

// A number modulo n is spread over LANES threads. For the least delay, the first and second half of
// them share the power modulo each prime. For the most items a second, one thread takes a power.
template <u32 BITS, u32 K, u32 LANES>
struct RSA {
  static constexpr u32 SIZE = BITS / 8, HALF = K * LANES / 2, EXPONENT_BITS = BITS / 2 + 2;

  using Whole = Spread<K, LANES>;

  // An odd count of rows keeps the pairs of a warp in different banks.
  struct Spare {
    u64 limbs[HALF + 1][2];
  };
  using Pair = Tile<2, Spare>;
  // Each step reads the whole table, so a wider window costs more than it saves.
  static constexpr u32 TILE_WINDOW = K > 10 ? 3 : 4, BULK_WINDOW = HALF > 20 ? 4 : 3, BULK_BLOCKS = HALF > 20 ? 2 : 3;

  // The last factor is not in Montgomery form, and so neither is the product.
  INLINE static Whole encrypt(const PublicKey<HALF>& key, const Whole& x) {
    const Ring<K, LANES> ring(key.n, key.neg_inverse);
    Whole r = multiply(ring, x, Whole::load(key.rr));
    LOOP
    for (u32 i = 0; i < 16; i++) r = ring.product(r, r);
    return multiply(ring, r, x).reduced(Whole::load(key.n));
  }

  // entry gives the limbs for a window of the exponent. Each is read from the whole table, so that no
  // address depends on the exponent.
  template <u32 WINDOW, class Half>
  INLINE static auto entry(const Half* table, const u64* exponent, u32 bit) {
    const u32* words = reinterpret_cast<const u32*>(exponent) + bit / 32;
    return [table, digit = funnel_right(words[0], words[1], bit % 32) % (1 << WINDOW)](u32 j) {
      u64 limb = 0;
      UNROLL
      for (u32 i = 0; i < 1 << WINDOW; i++) limb |= table[i].v[j] & mask_if(i == digit);
      return limb;
    };
  }

  template <u32 WINDOW, class R, class Half = typename R::Number>
  INLINE static Half power(const R& ring, const Prime<HALF>& own, const u8* input) {
    alignas(16) Half table[1 << WINDOW];
    table[0] = multiply(ring, Half::one(), Half::load(own.rr));
    table[1] = multiply(ring, Half::read(input, SIZE), Half::load(own.rr)).plus(multiply(ring, Half::read(input, SIZE, HALF), Half::load(own.rrr)));
    LOOP
    for (u32 i = 2; i < 1 << WINDOW; i++) table[i] = multiply(ring, table[i - 1], table[1]);
    constexpr u32 LAST = (EXPONENT_BITS - 1) / WINDOW;
    Half r = Half::of(entry<WINDOW>(table, own.exponent, LAST * WINDOW));
    LOOP
    for (u32 step = LAST * (WINDOW + 1); step-- > 0;)
      r = ring.step(r, step % (WINDOW + 1), entry<WINDOW>(table, own.exponent, step / (WINDOW + 1) * WINDOW));
    return r;
  }

  // A tile past the last item works on that one, only to take part in shuffles.
  INLINE static u32 item_of(const Segment& s, u32 tile) { return tile < s.items ? tile : s.items - 1; }

  INLINE static const PrivateKey<HALF>& key_of(const Segment& s, u32 item) { return *reinterpret_cast<const PrivateKey<HALF>*>(s.key.at(item)); }

  INLINE static void apply_public(const Segment& s, u32 tile) {
    const u32 item = item_of(s, tile);
    encrypt(key_of(s, item).pub, Whole::read(s.in[0].at(item), SIZE)).write(s.out[0].at(item), item == tile ? SIZE : 0);
  }

  // finish joins the powers, which lie side by side. It gives zeros for a result that is wrong,
  // which could reveal a prime.
  INLINE static void finish(const Segment& s, u32 tile, const Whole& both) {
    const u32 item = item_of(s, tile);
    const auto& key = key_of(s, item);
    const Ring<K, LANES> ring(key.pub.n, key.pub.neg_inverse);
    const auto term = [&](u32 i) { return multiply(ring, both.kept(Whole::rank() / (LANES / 2) == i), Whole::load(key.primes[i].weight)); };
    const Whole result = multiply(ring, term(0).plus(term(1)), Whole::one()).reduced(Whole::load(key.pub.n));
    const bool right = encrypt(key.pub, result).equals(Whole::read(s.in[0].at(item), SIZE));
    result.kept(right).write(s.out[0].at(item), item == tile ? SIZE : 0);
    if (item == tile && Whole::rank() == 0) *s.status.at(item) = right ? OK : KEY_UNUSABLE;
  }

  INLINE static void apply_private(const Segment& s, u32 tile) {
    const u32 item = item_of(s, tile);
    const auto& own = key_of(s, item).primes[Whole::rank() / (LANES / 2)];
    const auto half = power<TILE_WINDOW>(Ring<K, LANES / 2>(own.p, own.neg_inverse), own, s.in[0].at(item));
    Whole both;
    memcpy(&both, &half, sizeof both);
    finish(s, tile, both);
  }

  // apply_in_bulk gives an item a pair of threads. Then LANES of them finish their items in turn.
  INLINE static void apply_in_bulk(const Segment& s, const Pair& pair) {
    const u32 item = item_of(s, pair.index), rank = Whole::rank();
    const auto& own = key_of(s, item).primes[pair.rank];
    const auto half = power<BULK_WINDOW>(LoneRing<HALF, 2>{own.p, own.neg_inverse, &pair.shared.limbs[0][pair.rank]}, own, s.in[0].at(item));
    UNROLL
    for (u32 j = 0; j < HALF; j++) pair.shared.limbs[j][pair.rank] = half.v[j];  // to free the registers
    LOOP
    for (u32 turn = 0; turn < LANES / 2; turn++) {
      Whole both = {};
      UNROLL
      for (u32 j = 0; j < HALF; j++) {
        const u64 limb = __shfl_sync(~0u, pair.shared.limbs[j][pair.rank], 2 * turn + rank / (LANES / 2), LANES);
        if (j / K == rank % (LANES / 2)) both.v[j % K] = limb;
      }
      finish(s, pair.index - rank / 2 + turn, both);
    }
  }
};

// A private item of a small batch is spread over `wider` times the lanes, which halves its delay.
#define RSA_KERNELS(bits, limbs, lanes, wider)                                                                           \
  using RSA##bits = RSA<bits, limbs, lanes>;                                                                             \
  using Wide##bits = RSA<bits, limbs / wider, lanes * wider>;                                                            \
  TILE_KERNEL(public_##bits, 2, Tile<lanes>) { RSA##bits::apply_public(s, tile.index); }                                 \
  SECRET_TILE_KERNEL(private_##bits, 2, Tile<lanes * wider>) { Wide##bits::apply_private(s, tile.index); }               \
  SECRET_TILE_KERNEL(bulk_##bits, RSA##bits::BULK_BLOCKS, RSA##bits::Pair) { RSA##bits::apply_in_bulk(s, tile); }

RSA_KERNELS(2048, 10, 4, 2)
RSA_KERNELS(3072, 15, 4, 1)
RSA_KERNELS(4096, 10, 8, 2)
