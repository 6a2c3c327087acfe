// The R-ate pairing (GB/T 38635.1, B.6.2), from a point of G2 or from a table of its lines.
#pragma once

#include "sm9_group.cuh"

constexpr u32 MILLER_LINES = sizeof miller_moves;

// addend returns the point that a move adds.
INLINE G2 addend(G2 q, u32 move) {
  LOOP
  for (u32 i = move_minus; i < move; i++) q = g2_frobenius(q);
  return with_sign(q, move == move_minus || move == move_last);
}

CALLED void chord(Step<F>& step, const G2& q, u32 move) { step = chord_step(step.point, addend(q, move)); }

INLINE void advance(Step<F>& step, const G2& q, u32 move) {
  move == move_double ? tangent(step, step.point) : chord(step, q, move);
}

// fill_line writes one line of q's table, divided so that one of its coefficients is 1.
INLINE void fill_line(const Table& table, u32 line, const G2& q) {
  Step<F> step;
  begin(step.point, q, false);
  LOOP
  for (u32 i = 0; i <= line; i++) advance(step, q, miller_moves[i]);
  reinterpret_cast<F4*>(table.data)[line] = unit_line(step.line, invert(step.line.of_x));
}

// multiply_line multiplies f by the value of a line at p, which is a + b·w². It leaves that in the line's place.
CALLED void multiply_line(F12& f, Step<F>& step, const G1& p) {
  Line<F>& line = step.line;
  line.of_y = fp2_scale(line.of_y, p.y), line.of_x = fp2_scale(line.of_x, neg(p.x));
  const auto times_a = [&](const F4& c) { return product(c, F4{line.constant, line.of_y}); };
  const auto times_b = [&](const F2& c) { return forget(), product(c, line.of_x); };
  Room<0> low;
  Room<1> high;
  low.put(times_a(f.c0));
  high.put(Wide4{times_b(f.c2.b0), times_b(f.c2.b1)});
  Wide4 w = product(fp4_sub(f.c2, f.c0), F4{fp2_sub(line.constant, line.of_x), line.of_y});
  w = fp4_add(w, low.get());
  f.c2 = narrow(fp4_add(w, high.get()));
  w = {times_b(f.c1.b0), times_b(f.c1.b1)};
  f.c0 = narrow(fp4_add_v(low.get(), w));
  w = times_a(f.c1);
  f.c1 = narrow(fp4_add_v(w, high.get()));
}

// For a unit line, b is 1.
CALLED void multiply_line(F12& f, const Step<F>&, const F4& line, const G1& p) {
  Room<0> a;
  Room<1> c2;
  a.put(F4{fp2_scale(line.b0, p.x), fp2_scale(line.b1, p.y)});
  const auto plus = [](const Wide2& w, const F2& t) { return narrow(Wide2{add(w.a0, t.a0), add(w.a1, t.a1)}); };
  const auto times_a = [&](const F4& c, const F4& term, bool times_v) {
    const Wide4 w = product(c, a.get<F4>());
    forget();
    if (!times_v) return F4{plus(w.b0, term.b0), plus(w.b1, term.b1)};
    return F4{narrow(Wide2{sub(sub(w.b0.a0, term.b1.a1), term.b1.a1), add(w.b0.a1, term.b1.a0)}), plus(w.b1, term.b0)};
  };
  c2.put(times_a(f.c2, f.c0, false));
  f.c0 = times_a(f.c0, f.c1, true);
  f.c1 = times_a(f.c1, f.c2, true);
  f.c2 = c2.get<F4>();
}

// for_unit_lines returns (1/x, y/x). In G1 x is not zero: such a point would have order 3.
INLINE G1 for_unit_lines(const G1& p) {
  const F over_x = invert(p.x);
  return {over_x, mul(p.y, over_x)};
}

// miller_loop begins with f at one. If there are lines, it does not read q.
template <class Value, class Walk>
INLINE void miller_loop(Value& f, Walk& step, const G1& p, const G2& q, const F4* lines) {
  LOOP
  for (u32 i = 0; i < MILLER_LINES; i++) {
    keep_step(f);
    if (miller_moves[i] == move_double && i > 0) square(f);
    keep_step(f);
    if (lines) {
      multiply_line(f, step, lines[i], p);
    } else {
      advance(step, q, miller_moves[i]);
      keep_step(f);
      multiply_line(f, step, p);
    }
  }
}

CALLED void miller(F12& f, G1 p, const G2& q, const F4* lines) {
  Step<F> step;
  if (lines) {
    p = for_unit_lines(p);
  } else {
    begin(step.point, q, false);
  }
  set_one(f);
  miller_loop(f, step, p, q, lines);
}

INLINE void invert_subfield(F12& a) { a.c0 = invert(a.c0); }

// run_exponent_program runs the instructions of internal/gen/sm9_exponent.go on register 0.
template <class Registers>
INLINE void run_exponent_program(Registers& registers) {
  LOOP
  for (const auto& i : exponent_program) {
    auto &&to = registers[i.to], &&a = registers[i.a];
    keep_step(to);
    if (i.op == exponent_mul) {
      multiply(to, a, registers[i.b]);
    } else if (i.op == exponent_conj) {
      conjugate_if(to, a, true);
    } else if (i.op == exponent_invert) {
      invert_subfield(to);
    } else if (i.op == exponent_sqr) {
      square_times(to, a, i.b);
    } else {
      LOOP
      for (u32 n = 0; n < i.b; n++) frobenius(to, n ? to : a);
    }
  }
}

CALLED void final_exponentiation(F12& f) {
  F12 registers[exponent_registers];
  registers[0] = f;
  run_exponent_program(registers);
  f = registers[0];
}

// Alone does an item's long steps on one thread, which is best for the items a second.
struct Alone {
  // leads says that this thread writes the item's results.
  static constexpr bool leads = true;

  template <class Entry, class Sum>
  INLINE void add_multiple(Sum& sum, const Table& table, const Scalar& k, bool fresh = false) const {
    GroupComb<Sum, Entry>(table).add(sum, k, fresh);
  }

  // offset_multiple sets sum to q plus k times the table's base.
  INLINE void offset_multiple(Projective<F2>& sum, const G2& q, const Table& table, const Scalar& k) const {
    G2Comb(table).set_point<INDEXED>(sum, k);
    accumulate(sum, q, false);
  }

  INLINE void pair(GT& r, const G1& p, const G2& q, const u8* lines) const {
    miller(r, p, q, reinterpret_cast<const F4*>(lines));
    final_exponentiation(r);
  }
};
