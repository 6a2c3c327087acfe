// The pairing on a team of threads, for batches too small to fill a card with a thread for each item.
//
// A team's elements of Fp lie in slots of shared memory. A routine is a formula as a few rounds, in
// each of which every thread sums products of slots and then stores one slot; internal/gen/expand.go
// derives them. No branch or address depends on a value. All 32 lanes must make each call together.
#pragma once

#include "sm9_pairing.cuh"

struct Round {
  u16 first_row;
  u8 products, others;  // rows of terms with two factors, and then with one
  u8 sums, first_slot;  // a first slot of zero marks the outputs, which end a routine
  bool shifts;          // coefficients are given as powers of two
};

// A term's first two bytes number its factors, each within a parameter or the routine's own slots. Two
// nibbles then say which, with 0 for the latter. The last byte is the coefficient's size, and bit 7 its sign.
#include "sm9_team_gen.cuh"

// add_term adds a multiple of the N limbs of a, which end at limb 16. The multiplier cannot add to
// the sum itself: around a loop, ptxas would move each limb into a pair of registers and back.
template <int N, bool SHIFTS>
INLINE void add_term(Wide& sum, const u32* a, u32 size) {
  u32 *part = sum.v + 16 - N, terms[2][N + 1] = {};
  UNROLL
  for (int j = 0; j <= N; j++) {
    if (SHIFTS) terms[0][j] = funnel_left(j ? a[j - 1] : 0, j < N ? a[j] : 0, size);
    if (const u64 term = !SHIFTS && j < N ? u64(a[j]) * size : 0; !SHIFTS && j < N) terms[j % 2][j] = u32(term), terms[j % 2][j + 1] = term >> 32;
  }
  add_limbs<N + 1>(part, part, terms[0]);
  if (!SHIFTS) add_limbs<N>(part + 1, part + 1, terms[1] + 1);
}

// sum_round takes the first slot of each parameter in a byte of params, from the second up.
template <bool SHIFTS>
INLINE Wide sum_round(const F* slots, const Round& r, u32 params) {
  const u32* row = &team_terms[r.first_row][lane() % TEAM_THREADS];
  u32 next = *row, size, places;
  U256 p;
  EACH_LIMB(j, U256) p.v[j] = SM9P::p(j) + opaque_zero;  // from a register, a subtraction is one instruction
  const auto first_factor = [&] {
    const u32 term = next;
    next = *(row += TEAM_THREADS);
    size = term >> 24, places = term + pick_bytes(params, 0, term >> 16);
    F a = slots[places & 0x7f];
    if (term & 0x80) sub_limbs(a.v, p.v, a.v);
    return a;
  };
  Wide sum = {};
  LOOP
  for (u32 i = 0; i < r.products; i++) {
    const F a = first_factor(), b = slots[places >> 8 & 0x7f];
    add_term<16, SHIFTS>(sum, wide_mul(a.v, b.v).v, size);
  }
  LOOP
  for (u32 i = 0; i < r.others; i++) {
    const F a = first_factor();
    add_term<8, SHIFTS>(sum, a.v, size);
  }
  return sum;
}

CALLED void run_routine(F* slots, u32 round, u32 to, u32 params) {
  assume_shared(slots);
  const u32 rank = lane() % TEAM_THREADS;
  for (bool last = false; !last; round++) {
    const Round r = team_rounds[round];
    const F result = narrow(r.shifts ? sum_round<true>(slots, r, params) : sum_round<false>(slots, r, params));
    last = r.first_slot == 0;
    __syncwarp();
    if (rank < r.sums) slots[(last ? to : r.first_slot) + rank] = result;
    __syncwarp();
  }
}

// A Held is a T in a team's slots. Every thread puts the same value, and gets all of it.
template <class T>
struct Held {
  static constexpr u32 SLOTS = sizeof(T) / sizeof(F);
  F* slots;
  u32 first;

  template <class U>
  INLINE Held<U> next() const { return {slots, first + SLOTS}; }
  INLINE Held operator[](u32 i) const { return {slots, first + i * SLOTS}; }
  INLINE const T& get() const { return *reinterpret_cast<const T*>(slots + first); }

  INLINE void put(const T& a) const { put_own(reinterpret_cast<const F*>(&a)[lane() % TEAM_THREADS % SLOTS]); }

  INLINE void put_own(const F& coefficient) const {
    const u32 rank = lane() % TEAM_THREADS;
    __syncwarp();
    if (rank < SLOTS) slots[first + rank] = coefficient;
    __syncwarp();
  }

  template <class... Params>
  INLINE void set(u32 routine, const Params&... params) const {
    u32 firsts = 0, byte = 0;
    ((firsts |= params.first << (byte += 8)), ...);
    run_routine(slots, routine, first, firsts);
  }
};

// A team's code fits the instruction cache, so its warps need not wait for each other.
template <class T>
INLINE void keep_step(const Held<T>&) {}

INLINE void multiply(Held<GT> r, Held<GT> a, Held<GT> b) { r.set(routine_mul, a, b); }
INLINE void square(Held<GT> a) { a.set(routine_sqr, a); }
INLINE void square_cyclotomic(Held<GT> r, Held<GT> a) { r.set(routine_cyclotomic, a); }
INLINE void square_times(Held<GT> r, Held<GT> a, u32 times) {
  LOOP
  for (u32 n = 0; n < times; n++) square_cyclotomic(r, n ? r : a);
}
INLINE void frobenius(Held<GT> r, Held<GT> a) { r.set(routine_frobenius, a); }
INLINE void invert_subfield(Held<GT> a) { Held<F4>{a.slots, a.first}.put(invert(a.get().c0)); }

template <class T, class Entry>
CALLED void begin(Held<T> a, const Entry& b, bool negative) {
  T own;
  begin(own, b, negative);
  a.put(own);
}

// Here a thread takes only its own coefficient. The mask has those that a conjugation negates.
CALLED void begin(Held<GT> a, const GT& b, bool negative) {
  const u32 rank = lane() % TEAM_THREADS % a.SLOTS;
  F own = reinterpret_cast<const F*>(&b)[rank];
  negate_if(own, negative & (0b110000111100 >> rank));
  a.put_own(own);
}

INLINE void conjugate_if(Held<GT> r, Held<GT> a, bool negative) { begin(r, a.get(), negative); }

// These take the slots after a sum's for the term.
INLINE void accumulate(Held<GT> a, const GT& b, bool negative) { begin(a[1], b, negative), multiply(a, a, a[1]); }

INLINE void accumulate(Held<Projective<F2>> a, const G2& b, bool negative) {
  a.next<G2>().put(with_sign(b, negative));
  a.set(routine_add, a, a.next<G2>());
}

// A TeamStep has a point of Miller's loop, and the value of its line at the point of G1.
struct TeamStep {
  Held<Projective<F2>> point;

  INLINE auto line() const { return point.next<F2[3]>(); }
  INLINE auto at() const { return line().next<G1>(); }
  INLINE auto other() const { return at().next<G2>(); }
};

INLINE void advance(TeamStep step, const G2& q, u32 move) {
  if (move == move_double) return step.point.set(routine_tangent, step.point, step.at());
  step.other().put(addend(q, move));
  step.point.set(routine_chord, step.point, step.at(), step.other());
}

INLINE void multiply_line(Held<GT> f, TeamStep step, const G1&) { f.set(routine_mul_line, f, step.line()); }

INLINE void multiply_line(Held<GT> f, TeamStep step, const F4& line, const G1& p) {
  step.at().next<F4>().put(line);
  step.line().set(routine_unit_line, step.other(), step.at());
  multiply_line(f, step, p);
}

struct TeamSlots {
  F all[ROUTINE_SLOTS + exponent_registers * Held<GT>::SLOTS];
};
static_assert(sizeof(TeamSlots) <= 128 * sizeof(F));

// A Team does what Alone does. One that is past the last item works on that, only to take part.
struct Team {
  using Threads = Tile<TEAM_THREADS, TeamSlots>;
  F* slots;
  bool leads;

  INLINE Team(const Segment& s, const Threads& tile) : slots(tile.shared.all), leads(tile.rank == 0 && tile.index < s.items) {
    static_assert(sizeof team_constants <= TEAM_THREADS * sizeof(F));
    if (tile.rank < sizeof team_constants / sizeof(F)) slots[tile.rank] = team_constants[tile.rank];
  }

  template <class Entry, class Sum>
  INLINE void add_multiple(Sum& sum, const Table& table, const Scalar& k, bool fresh = false) const {
    Held<Sum> held{slots, ROUTINE_SLOTS};
    if (!fresh) held.put(sum);
    GroupComb<Held<Sum>, Entry>(table).add(held, k, fresh);
    sum = held.get();
  }

  INLINE void offset_multiple(Projective<F2>& sum, const G2& q, const Table& table, const Scalar& k) const {
    begin(sum, q, false);
    add_multiple<G2>(sum, table, k);
  }

  INLINE void pair(GT& r, const G1& p, const G2& q, const u8* lines) const {
    Held<GT> f{slots, ROUTINE_SLOTS};
    TeamStep step{f.next<Projective<F2>>()};
    step.at().put(lines ? for_unit_lines(p) : p);
    if (!lines) begin(step.point, q, false);
    set_one(r), f.put(r);
    miller_loop(f, step, p, q, reinterpret_cast<const F4*>(lines));
    run_exponent_program(f);
    r = f.get();
  }
};
