// The kernels that SM2 and P-256 share. The including program defines Scheme first.
// mechanisms/ecbatch is their other end.
#pragma once

using C = Scheme::C;
using E = Curve<C>;

// Kernels that only add from combs fit four blocks, which hide the tables' latency. The others
// need the 168 registers of three.

// comb_bases and comb_entries fill table 0 for the point in the parameters.
KERNEL(comb_bases, 3) {
  E::Point p;
  E::load(p, s.params);
  Comb<C>(s.tables[0]).fill_base(thread, p);
}

KERNEL(comb_entries, 3) { Comb<C>(s.tables[0]).fill_entry(u32(s.first) + thread); }

SECRET_KERNEL(sign, 4) {
  sign<Scheme>(s, thread, [](u32, u32, const U256& k) { return k; });
}

// precompute writes k‖x, or 1/k‖x for ECDSA, for the pool of nonces.
SECRET_KERNEL(precompute, 3) {
  for_nonces<Scheme>(
      s, thread, [&](u32, u32 item, u32 attempt) { return fresh_scalar<C::N>(s, item, attempt); },
      [&](u32, u32 item, const Scheme::S& k, const Scheme::S& x) {
        store_number(s.out[0].at(item), Scheme::inverts_nonce ? to_number(k) : k.limbs());
        store_number(s.out[0].at(item) + 32, x.limbs());
        return true;
      });
}

// verify takes each item's public key from the keys, or else from input 3.
KERNEL(verify, 3) {
  E::Point key;
  const bool valid = E::load(key, (s.key.width ? s.key : s.in[3]).at(thread));
  s.status.data[thread] = valid ? verify<Scheme>(s, thread, [&](const U256& k) { return E::multiply<false>(key, k); }) : MALFORMED;
}

// verify_comb takes the one public key as table 1.
KERNEL(verify_comb, 4) {
  s.status.data[thread] = verify<Scheme>(s, thread, [&](const U256& k) { return Comb<C>::exact(Comb<C>(s.tables[1]), k); });
}
