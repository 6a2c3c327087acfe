// The R-ate pairing (GB/T 38635.1, B.6.2), from a point of G2 or from a table of its lines.
#pragma once

#include "sm9_group.cuh"

constexpr u32 MILLER_LINES = sizeof miller_moves;

CALLED void chord(Step<F>& step, const G2& q, u32 move) {
  G2 addend = q;
  LOOP
  for (u32 i = move_minus; i < move; i++) addend = g2_frobenius(addend);
  step = chord_step(step.point, with_sign(addend, move == move_minus || move == move_last));
}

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

CALLED void multiply_line(F12& f, const Line<F>& line, const G1& p) { f = mul_line(f, line, p); }
CALLED void multiply_line(F12& f, const F4& line, const G1& p) { f = mul_unit_line(f, line, p); }

// miller runs Miller's loop. If there are lines, it does not read q.
CALLED void miller(F12& f, G1 p, const G2& q, const F4* lines) {
  Step<F> step;
  if (lines) {
    p.x = invert(p.x);  // not zero in G1: a point with x = 0 would have order 3
    p.y = mul(p.y, p.x);
  } else {
    begin(step.point, q, false);
  }
  f = {{{F::one(), {}}, {}}, {}, {}};
  LOOP
  for (u32 i = 0; i < MILLER_LINES; i++) {
    keep_step();
    if (miller_moves[i] == move_double && i > 0) square(f);
    keep_step();
    if (lines) {
      multiply_line(f, lines[i], p);
    } else {
      advance(step, q, miller_moves[i]);
      keep_step();
      multiply_line(f, step.line, p);
    }
  }
}

// final_exponentiation runs the instructions of internal/gen/sm9_exponent.go.
CALLED void final_exponentiation(F12& f) {
  F12 registers[exponent_registers];
  registers[0] = f;
  LOOP
  for (const auto& i : exponent_program) {
    F12& to = registers[i.to];
    const F12& a = registers[i.a];
    keep_step();
    if (i.op == exponent_mul) {
      multiply(to, a, registers[i.b]);
    } else if (i.op == exponent_conj) {
      conjugate_if(to, a, true);
    } else if (i.op == exponent_invert) {
      to.c0.b0 = invert(a.c0.b0);
    } else {
      LOOP
      for (u32 n = 0; n < i.b; n++, keep_step()) i.op == exponent_sqr ? square_cyclotomic(to, n ? to : a) : frobenius(to, n ? to : a);
    }
  }
  f = registers[0];
}

INLINE void pair(GT& r, const G1& p, const G2& q, const u8* lines) {
  miller(r, p, q, reinterpret_cast<const F4*>(lines));
  final_exponentiation(r);
}
