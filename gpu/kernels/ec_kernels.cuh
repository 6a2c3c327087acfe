// The kernels that all curves share. The including program defines Scheme first.
// mechanisms/ecbatch is their other end.
#pragma once

using C = Scheme::C;
using E = Curve<C>;

// table fills table 0, and takes its base as the key.
KERNEL(table, 3) {
  E::Point base;
  E::load(base, s.key.data);
  CurveComb<C>(s.tables[0]).fill<E::Filling>(s.first + thread, base);
}

SECRET_KERNEL(sign, 4) {
  sign<Scheme>(s, thread, [](u32, u32, const E::Plain& k) { return k; });
}

// precompute writes k‖x, or 1/k‖x for ECDSA, for the pool of nonces.
SECRET_KERNEL(precompute, 3) {
  for_nonces<Scheme>(
      s, thread, [&](u32, u32 item, u32 attempt) { return fresh_scalar<C::N>(s, item, attempt); },
      [&](u32, u32 item, const Scheme::S& k, const NoncePoint<C>& point) {
        store_number(s.out[0].at(item), Scheme::inverts_nonce ? to_number(k) : k.limbs());
        store_number(s.out[0].at(item) + sizeof k, Scheme::S::raw(point.x).limbs());
        return true;
      });
}

// verify takes each item's public key from the keys, or else from input 3.
TILE_KERNEL(verify, 2, BlockInverter<E::N>::Thread) {
  const u32 thread = tile.index;
  const BlockInverter<E::N> inverter(s, tile);
  E::Point key;
  const bool valid = E::load(key, (s.key.width ? s.key : s.in[3]).at(thread));
  const Status verdict = verify<Scheme>(s, thread, BlockKey<C>{inverter, key});
  s.status.data[thread] = valid ? verdict : MALFORMED;
}

// verify_comb takes the one public key as table 1.
KERNEL(verify_comb, 4) {
  s.status.data[thread] = verify<Scheme>(s, thread, CombKey<C>{{}, CurveComb<C>(s.tables[1])});
}
