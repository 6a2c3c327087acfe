// The reduction modulo 2^255 - 19, for field.cuh.
#pragma once

#include "field.cuh"

// This fold trades each 2^256 for 38, and then each 2^255 for 19. The second trade adds one 19 more,
// so it reaches bit 255 just if the rest is p or more.
template <>
INLINE Fe<Ed25519P> fold<Ed25519P>(const Product<8>& t) {
  constexpr u32 GAP = Ed25519P::gap, LOW_BITS = ~0u >> 1;
  u32 r[9], odd[8] = {};
  EACH_LIMB(i, U256) r[i] = t.v[i];
  Chain c;
  c.mad_first(r[0], r[1], t.v[8], 2 * GAP);
  UNROLL
  for (int i = 2; i < 8; i += 2) c.mad(r[i], r[i + 1], t.v[8 + i], 2 * GAP);
  r[8] = c.add_last(0, 0);
  UNROLL
  for (int i = 0; i < 8; i += 2) c.mad_first(odd[i], odd[i + 1], t.v[9 + i], 2 * GAP);
  add_limbs(r + 1, r + 1, odd);
  const u32 more[8] = {funnel_left(r[7], r[8], 1) * GAP + GAP};
  r[7] &= LOW_BITS;
  add_limbs(r, r, more);
  const u32 less[8] = {GAP & ~u32(i32(r[7]) >> 31)};
  Fe<Ed25519P> result;
  sub_limbs(result.v, r, less);
  result.v[7] &= LOW_BITS;
  return result;
}
