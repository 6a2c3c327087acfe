// Inversion by the divsteps of Bernstein and Yang, in constant time. It costs about as much as
// sixty products, where raising to p - 2 takes three hundred.
#pragma once

#include "field.cuh"
#include "tile.cuh"

namespace divsteps {

constexpr i32 MASK = (1 << 30) - 1;

// A Signed has a limb more than a Number, but of 30 bits. The last carries the sign.
template <int N>
struct Signed {
  static_assert(N <= 14);
  i32 v[N + 1];
};

// A Matrix takes (f, g) to 2^30 times their values thirty steps on.
struct Matrix {
  i32 u, v, q, r;
};

template <int N>
INLINE Signed<N> split(const u32* a) {
  Signed<N> r;
  UNROLL
  for (int i = 0; i <= N; i++) {
    const int word = 30 * i / 32;
    r.v[i] = i32(funnel_right(a[word], word < N - 1 ? a[word + 1] : 0, 30 * i % 32)) & MASK;
  }
  return r;
}

// steps makes thirty steps, which depend only on the low limbs. zeta is -(δ + 1/2).
INLINE Matrix steps(i32& zeta, u32 f, u32 g) {
  u32 u = 1, v = 0, q = 0, r = 1;
  UNROLL
  for (int i = 0; i < 30; i++) {
    const u32 odd = g & 1, swap = odd & u32(zeta) >> 31;
    const u32 factor = odd - 2 * swap;  // 0, 1 or -1: multipliers idle here, so they do the masking
    g += factor * f, q += factor * u, r += factor * v;
    f += swap * g, u += swap * q, v += swap * r;
    zeta = (zeta ^ -i32(swap)) - 1;
    g >>= 1, u <<= 1, v <<= 1;
    hide(f), hide(g), hide(u), hide(v), hide(q), hide(r);  // or nvcc 12.4 and older never finish
  }
  return {i32(u), i32(v), i32(q), i32(r)};
}

// apply sets (a, b) to (t·(a, b) + p·(ka, kb)) / 2^30, a division that must be exact.
template <int N>
INLINE void apply(Signed<N>& a, Signed<N>& b, const Matrix& t, const Signed<N>& p, i32 ka, i32 kb) {
  i64 x = 0, y = 0;
  UNROLL
  for (int i = 0; i <= N; i++) {
    x += i64(t.u) * a.v[i] + i64(t.v) * b.v[i] + i64(ka) * p.v[i];
    y += i64(t.q) * a.v[i] + i64(t.r) * b.v[i] + i64(kb) * p.v[i];
    if (i > 0) a.v[i - 1] = i32(x) & MASK, b.v[i - 1] = i32(y) & MASK;
    x >>= 30, y >>= 30;
  }
  a.v[N] = i32(x), b.v[N] = i32(y);
}

// multiple returns the k for which m·d + n·e + k·p divides by 2^30, with a quotient in (-2p, p).
template <class M, int N>
INLINE i32 multiple(i32 m, i32 n, const Signed<N>& d, const Signed<N>& e) {
  const i32 k = (m & d.v[N] >> 31) + (n & e.v[N] >> 31);
  const u32 low = u32(m) * u32(d.v[0]) + u32(n) * u32(e.v[0]);
  return k - i32((u32(k) - low * M::neg_inverse) & MASK);
}

// join returns a value in (-2p, p) modulo p.
template <class M, int N>
INLINE Fe<M> join(const Signed<N>& a) {
  Fe<M> r, back;
  EACH_LIMB(i, Fe<M>) r.v[i] = u32(a.v[i]) >> 2 * i | u32(a.v[i + 1]) << (30 - 2 * i);
  i32 top = a.v[N] >> 2 * N;
  UNROLL
  for (int twice = 0; twice < 2; twice++) {
    EACH_LIMB(i, Fe<M>) back.v[i] = M::p(i) & u32(top >> 31);
    top += i32(add_limbs<N>(r.v, r.v, back.v));
  }
  return r;
}

}  // namespace divsteps

// invert returns 1/a, and zero for zero. (9437·bits + 1)/4096 steps are enough: 75 for each limb.
template <class M>
CALLED Fe<M> invert(Fe<M> a) {
  using namespace divsteps;
  constexpr int N = M::limbs;
  const Signed<N> p = split<N>(Fe<M>::modulus().v);
  // Starting e at R² leaves the result in Montgomery form.
  Signed<N> f = p, g = split<N>(a.v), d = {}, e = split<N>(constant<Fe<M>, M::rr>().v);
  i32 zeta = -1;
  LOOP
  for (int round = 0; round < 75 * N / 30; round++) {
    const Matrix t = steps(zeta, u32(f.v[0]), u32(g.v[0]));
    apply(d, e, t, p, multiple<M>(t.u, t.v, d, e), multiple<M>(t.q, t.r, d, e));
    apply(f, g, t, p, 0, 0);
  }
  const Fe<M> r = join<M>(d);
  return choose(f.v[N] < 0, neg(r), r);
}

// GROUP is the most items of one thread, which share their inversions. ecbatch and sm9 repeat it.
constexpr u32 GROUP = 8;

// SharedInverse inverts up to N values at the price of one, and three products each. Values come
// back in reverse order. A zero gives zero, and does not spoil the others.
template <class M, int N>
struct SharedInverse {
  Fe<M> values[N], before[N];
  Fe<M> running = Fe<M>::one();

  INLINE void push(u32 i, const Fe<M>& a) {
    values[i] = a, before[i] = running;
    running = choose(is_zero(a), running, mul(running, a));
  }

  INLINE void turn() { running = invert(running); }

  INLINE Fe<M> pop(u32 i) {
    const Fe<M> a = values[i], inverse = mul(running, before[i]);
    running = choose(is_zero(a), running, mul(running, a));
    return choose(is_zero(a), a, inverse);
  }
};

// With a BlockInverter, one warp inverts for its whole block, all of whose threads must call it alike.
// The block waits meanwhile, so a call takes up to two values, each for a warp of its own.
template <int N>
struct BlockInverter {
  static constexpr u32 THREADS = 256, WARPS = THREADS / 32;
  using Thread = Tile<1, Number<N>[2], THREADS>;

  typename Thread::Shared* all;
  u32 rank, count, block;

  INLINE BlockInverter(const Segment& s, const Thread& thread) : rank(thread.index % THREADS), block(thread.index / THREADS) {
    const u32 left = s.threads - (thread.index - rank);
    all = &thread.shared - rank, count = left < THREADS ? left : THREADS;
  }

  template <class... M>
  INLINE void operator()(Fe<M>&... values) const {
    u32 put = 0, inverted = 0, taken = 0;
    ((all[rank][put++] = values.limbs()), ...);
    keep_step();
    (invert_place<M>(inverted++), ...);
    keep_step();
    ((values = limbs_as<Fe<M>>(all[rank][taken++])), ...);
  }

  // The blocks take different warps, so that the multiprocessor's four schedulers share the work.
  template <class M>
  INLINE void invert_place(u32 place) const {
    if (rank / 32 != (count < THREADS ? 0 : (block + place) % WARPS)) return;
    SharedInverse<M, WARPS> column;
    const u32 rows = (count - rank % 32 + 31) / 32;
    LOOP
    for (u32 i = 0; i < rows; i++) column.push(i, limbs_as<Fe<M>>(all[32 * i + rank % 32][place]));
    column.turn();
    LOOP
    for (u32 i = rows; i-- > 0;) all[32 * i + rank % 32][place] = column.pop(i).limbs();
  }
};
