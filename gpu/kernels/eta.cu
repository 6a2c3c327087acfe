// The eta-T pairing, one to a thread. mechanisms/eta is the same computation in Go, and explains it.
#include "eta_field.cuh"
#include "launch.cuh"

struct Point { Element x, y; };
struct Quadratic { Element c0, c1; };  // c0 + c1·u, with u² = u + 1
struct Quartic { Quadratic c0, c1; };  // c0 + c1·v, with v² = v + u

INLINE Element plus_one(Element a) {
  a.w[0] ^= 1;
  return a;
}

INLINE Quadratic operator+(const Quadratic& a, const Quadratic& b) { return {a.c0 + b.c0, a.c1 + b.c1}; }
INLINE Quadratic times_u(const Quadratic& a) { return {a.c1, a.c0 + a.c1}; }
template <class T>
INLINE T conjugate(const T& a) { return {a.c0 + a.c1, a.c1}; }

CALLED void mul(Quadratic& r, const Quadratic& a, const Quadratic& b) {
  Element cross = a.c0 + a.c1, sum = b.c0 + b.c1;
  mul(cross, cross, sum);
  mul(sum, a.c0, b.c0);
  mul(r.c0, a.c1, b.c1);
  r = {sum + r.c0, sum + cross};
}

CALLED void mul(Quartic& r, const Quartic& a, const Quartic& b) {
  Quadratic cross = a.c0 + a.c1, sum = b.c0 + b.c1;
  mul(cross, cross, sum);
  mul(sum, a.c0, b.c0);
  mul(r.c0, a.c1, b.c1);
  r = {sum + times_u(r.c0), sum + cross};
}

INLINE void frobenius(Quartic& a, int n) {
  frobenius(a.c0.c0, n);
  frobenius(a.c0.c1, n);
  frobenius(a.c1.c0, n);
  frobenius(a.c1.c1, n);
}

INLINE Quartic line(const Element& c0, const Element& c1) { return {{c0, c1}, {{{1}}, {}}}; }

CALLED bool in_group(const Point& p) {
  Element cubic = p.x, left = p.y;
  frobenius(cubic, 1);
  mul(cubic, cubic, p.x);
  frobenius(left, 1);
  bool on_curve = (left + p.y + cubic + p.x).is_zero();
  Quartic norm;
  frobenius_product(norm, line(plus_one(p.y), p.x), DEGREE);
  return on_curve && norm.c1.c0.is_zero() && norm.c1.c1.is_zero();
}

constexpr int STEPS = (DEGREE + 1) / 2;

// Uses up p and q.
CALLED void miller(Quartic& f, Point& p, Point& q) {
  Quadratic tangent, low;
  tangent.c0 = plus_one(p.x);
  tangent.c1 = tangent.c0 + q.x;
  mul(tangent.c0, tangent.c0, tangent.c1);
  f = line(tangent.c0 + p.y + q.y, tangent.c1);
  LOOP
  for (int step = 0; step < STEPS; step++) {
    mul(tangent.c0, p.x, q.x);
    tangent = {plus_one(tangent.c0 + p.y + q.y), p.x + q.x};
    root(p.x);
    root(p.y);
    frobenius(q.x, 1);
    frobenius(q.y, 1);
    mul(low, f.c0, tangent);
    mul(tangent, f.c1, tangent);
    f = {low + times_u(f.c1), tangent + f.c0 + f.c1};
  }
}

CALLED void final_power(Quartic& f) {
  Quartic h = conjugate(f);
  mul(f, f, h);
  Quadratic inverse = conjugate(f.c0);
  mul(f.c0, f.c0, inverse);
  frobenius_product(f.c0.c1, f.c0.c0, DEGREE - 1);
  frobenius(f.c0.c1, 1);
  f.c0 = {f.c0.c1, {}};
  mul(f.c0, f.c0, inverse);
  mul(h, h, h);
  mul(h, h, f);

  f.c1 = conjugate(h.c1);
  f.c0 = conjugate(h.c0) + f.c1 + times_u(f.c1);
  mul(f, f, h);
  frobenius(h, STEPS);
  h = conjugate(h);
  mul(f, f, h);
}

constexpr int ELEMENT_SIZE = (DEGREE + 7) / 8;

// Reads a big-endian element, and returns whether its degree is in range.
CALLED bool read(Element& a, const u8* from) {
  a = {};
  LOOP
  for (int i = 0; i < ELEMENT_SIZE; i++) a.w[i / 4] |= u32(from[ELEMENT_SIZE - 1 - i]) << 8 * (i % 4);
  return from[0] >> DEGREE % 8 == 0;
}

CALLED void write(u8* to, const Element& a) {
  LOOP
  for (int i = 0; i < ELEMENT_SIZE; i++) to[ELEMENT_SIZE - 1 - i] = u8(a.w[i / 4] >> 8 * (i % 4));
}

INLINE bool read(Point& p, const Column& column, u32 item) {
  return column.length(item) == 2 * ELEMENT_SIZE && read(p.x, column.at(item)) &&
         read(p.y, column.at(item) + ELEMENT_SIZE) && in_group(p);
}

// A product needs all 255 registers: with three blocks it spills, and is a sixth slower.
KERNEL(eta_pairing, 2) {
  start_products();
  Point p, q;
  Quartic f = {};
  const bool fit = read(p, s.in[0], thread) && read(q, s.in[1], thread);
  if (fit) {
    miller(f, p, q);
    final_power(f);
  }
  u8* out = s.out[0].at(thread);
  write(out, f.c0.c0);
  write(out + ELEMENT_SIZE, f.c0.c1);
  write(out + 2 * ELEMENT_SIZE, f.c1.c0);
  write(out + 3 * ELEMENT_SIZE, f.c1.c1);
  *s.status.at(thread) = fit ? OK : MALFORMED;
}
