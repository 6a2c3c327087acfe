// The operations of SM9 (GB/T 38635.2). mechanisms/sm9 is the same in Go, and gives their columns.
//
// Work in GT runs two blocks to a multiprocessor, because 255 registers spare it most of its
// spills. Work in G1 alone fits four, and extraction in G2 gains more from three than it spills.
#include "sm9_item.cuh"

// The tables take their base as the key.

// With a key for each run, this fills the table of a batch's signers.
SECRET_KERNEL(table_g1, 4) {
  const u32 run = s.first + thread, signer = s.key.stride ? run / SIGNER_RUNS : 0;
  G1Comb(s.key.stride ? signer_table(s.tables[0], signer) : s.tables[0]).fill_from(run - signer * SIGNER_RUNS, s.key.at(thread));
}

KERNEL(table_g2, 2) { G2Comb(s.tables[0]).fill_from(s.first + thread, s.key.data); }
KERNEL(table_gt, 2) { GTComb(s.tables[0]).fill_from(s.first + thread, s.key.data); }

// These reorder a table that has been filled, for extraction.
KERNEL(interleave_g1, 4) { interleave(G1Comb(s.tables[0]).entries + (s.first + thread) * G1Comb::RUN); }
KERNEL(interleave_g2, 4) { interleave(G2Comb(s.tables[0]).entries + (s.first + thread) * G2Comb::RUN); }

SECRET_KERNEL(table_lines, 2) {
  G2 q;
  read(q, s.key.data);
  fill_line(s.tables[0], s.first + thread, q);
}

// device_key returns the T of an identity's device secret, which is the first half of
// SM3(root‖identity). T is the HMAC of "SM9 key delivery" under that secret.
CALLED U256 device_key(const u8* root, Bytes identity) {
  constexpr u32 LABEL[] = {0x534d3920, 0x6b657920, 0x64656c69, 0x76657279}, IPAD = 0x36363636, OPAD = 0x5c5c5c5c;
  const U256 secret = hash_message<SM3>(root, identity.data, identity.size);
  const auto keyed = [&](u32 pad) {
    Block block;
    UNROLL
    for (int i = 0; i < 16; i++) block.w[i] = pad ^ (i < 4 ? secret.v[7 - i] : 0);
    return Hash{SM3::compress(SM3::start(), block), {}, sizeof block};
  };
  Hash inner = keyed(IPAD), outer = keyed(OPAD);
  UNROLL
  for (int i = 0; i < 4; i++) inner.push(LABEL[i]);
  absorb(outer, digest(inner));
  return digest(outer);
}

// deliver writes a user key, or in the variant wraps it, as nonce‖C3‖C2.
template <class T>
INLINE void deliver(Item item, const Affine<T>& point) {
  constexpr u32 NONCE_SIZE = 16;
  alignas(16) u8 room[16 + sizeof point];
  u8* key = item.params().variant ? room + 15 : item.out(0);
  key[0] = UNCOMPRESSED;
  write(key + 1, point);
  if (item.params().variant) {
    store_number(item.out(0), draw(item.s, item.i, 0));  // C3 replaces the second half
    const u8* delivery = item.params().delivery;
    const U256 t = item.params().per_device ? device_key(delivery, item.in(0)) : load_number(delivery);
    const Hash z = hash_of(t, Bytes{item.out(0), NONCE_SIZE}, item.in(0));
    seal(item.out(0) + NONCE_SIZE, {key, 1 + sizeof point}, z);
  }
}

// extract follows 6.1 and 7.1. A thread's items share both inversions, each of which reverses their order.
// A lane with fewer items than its warp's first works on the last item, only to take part in shuffles.
template <class T>
INLINE void extract(const Segment& s, u32 thread) {
  const u32 count = s.items_of(thread / 32 * 32);
  const auto spare = [&](u32 i) { return thread + i * s.threads >= s.items; };
  const auto item = [&](u32 i) { return Item{s, spare(i) ? s.items - 1 : thread + i * s.threads}; };
  const auto secret = [&](u32 i) { return Scalar::raw(load_number(item(i).key().data)); };
  Outcome outcomes[GROUP];
  Projective<T> sums[GROUP];
  SharedInverse<SM9N, GROUP> ts;
  SharedInverse<SM9P, GROUP> norms;
  LOOP
  for (u32 i = 0; i < count; i++) {
    const Scalar t = add(hash_identity(item(i), outcomes[i]), secret(i));
    outcomes[i].require(!is_zero(t), KEY_UNUSABLE);
    ts.push(i, montgomery(t));
  }
  ts.turn();
  LOOP
  for (u32 i = count; i-- > 0;) {
    GroupComb<Projective<T>, Affine<T>>(s.tables[0]).template set_point<SHUFFLED>(sums[i], mul(secret(i), ts.pop(i)));
    norms.push(count - 1 - i, norm(sums[i].z));
  }
  norms.turn();
  LOOP
  for (u32 i = 0; i < count && !spare(i); i++) {
    const T over_z = inverse_by_norm(sums[i].z, norms.pop(count - 1 - i));
    if (outcomes[i].status == OK) deliver(item(i), scaled(sums[i], over_z));
    conclude(item(i), outcomes[i].status);
  }
}

SECRET_TILE_KERNEL(extract_g1, 4, Tile<1>) { extract<F>(s, tile.index); }
SECRET_TILE_KERNEL(extract_g2, 3, Tile<1>) { extract<F2>(s, tile.index); }

// 6.2.
TEAM_OPERATION(SECRET_, sign) {
  const Hash message = hash_of(u8(H2), item.in(0));
  Scalar h;
  Projective<F> sum;
  for (Attempts attempts; attempts.more(); attempts.end(is_zero(sum.z))) {  // A5: an l of zero is drawn again
    const Scalar r = nonce(item, attempts.count, load_number(item.key().data), digest(message));
    GT w;
    threads.template add_multiple<GT>(w, item.s.tables[0], r, true);
    Hash both = message;
    absorb(both, w);
    h = hash_to_range(both);
    if (const Table table = key_table(item); table.data) {
      G1Comb(table).set_point<INDEXED>(sum, sub(r, h));
    } else {
      G1 key;
      read(key, item.key().data);
      multiple(sum, key, sub(r, h));
    }
  }
  if (!threads.leads) return OK;
  store_number(item.out(0), h.limbs());
  item.out(0)[32] = UNCOMPRESSED;
  write(item.out(0) + 33, sum);
  return OK;
}

// 6.4. Table 1 is that of P2, or in the variant, the lines of the one identity.
TEAM_OPERATION(, verify) {
  const u8* signature = item.in(2).data;
  const U256 h = load_number(signature);
  Outcome outcome;
  const Scalar h1 = hash_identity(item, outcome);
  G1 point;
  outcome.require(read_g1(point, signature + 33) && in_range<SM9N>(h) && signature[32] == UNCOMPRESSED, MALFORMED);
  G2 q;
  if (!item.params().variant) {
    Projective<F2> sum;
    read(q, item.params().master);
    threads.offset_multiple(sum, q, item.s.tables[1], h1);
    outcome.require(!is_zero(sum.z), KEY_UNUSABLE);
    flatten(q, sum);
  }
  GT w;
  threads.pair(w, point, q, item.params().variant ? item.s.tables[1].data : nullptr);
  threads.template add_multiple<GT>(w, item.s.tables[0], Scalar::raw(h));
  outcome.require(equal(hash_to_range(hash_of(u8(H2), item.in(1), w)).limbs(), h), REJECTED);
  return outcome.status;
}

// 8.2, and in the variant, the encryption of 9.2.
OPERATION(SECRET_KERNEL, encapsulate, 2) {
  const bool encrypt = item.params().variant;
  const Bytes message = item.in(1);
  Outcome outcome;
  const Scalar h = hash_identity(item, outcome);
  outcome.require(!encrypt || message.size > 0, MALFORMED);
  const U256 purpose = encrypt ? digest(hash_of(h.limbs(), message)) : h.limbs();
  for (Attempts attempts; attempts.more();) {
    const Scalar r = nonce(item, attempts.count, {}, purpose);
    write_multiple(item.out(0), item, h, r, outcome);
    GT w;
    GTComb(item.s.tables[2]).set(w, r);
    const Hash z = hash_of(Bytes{item.out(0), POINT_SIZE}, w, item.in(0));
    const bool usable = encrypt ? seal(item.out(0) + POINT_SIZE, message, z) : mask(item.out(1), nullptr, item.s.out[1].length(item.i), z);
    attempts.end(!usable && outcome.status == OK);
  }
  return outcome.status;
}

// 8.4, and in the variant, the decryption of 9.4. Input 1 is the key's identity.
TEAM_OPERATION(SECRET_, decapsulate) {
  const bool decrypt = item.params().variant;
  const Bytes c = item.in(0);
  Outcome outcome;
  outcome.require(!decrypt || c.size > POINT_SIZE + DIGEST_SIZE, MALFORMED);
  GT w;
  pair_with_key(threads, w, item, outcome.status == OK ? c.data : item.params().master, item.s.tables[0].data, outcome);
  if (outcome.status != OK || !threads.leads) return outcome.status;
  const Hash z = hash_of(Bytes{c.data, POINT_SIZE}, w, item.in(1));
  if (decrypt) return unseal(item.out(0), {c.data + POINT_SIZE, c.size - POINT_SIZE}, z) ? OK : REJECTED;
  return mask(item.out(0), nullptr, item.s.out[0].length(item.i), z) ? OK : REJECTED;
}

// own_message returns the r of a ticket, and writes R = [r]Q for the peer's Q (7.2).
CALLED Scalar own_message(u8* message, Item item, const u8* ticket, Outcome& outcome) {
  const Scalar h = hash_identity(item, outcome);
  const Scalar r = item.params().fixed ? item.fixed_nonce() : hash_to_range(hash_of(u8(EXCHANGE), item.key(), Bytes{ticket, 32}, item.in(0)));
  write_multiple(message, item, h, r, outcome);
  return r;
}

OPERATION(SECRET_KERNEL, exchange_start, 4) {
  Outcome outcome;
  store_number(item.out(1), draw(item.s, item.i, 0));
  own_message(item.out(0), item, item.out(1), outcome);
  return outcome.status;
}

// A Party is one side's part in the hashes, with g raised to its r.
struct Party {
  Bytes identity, message;
  GT power;
};

// The variant is the initiator. Input 4 is the key's identity.
OPERATION(SECRET_KERNEL, exchange_finish, 2) {
  constexpr u8 RESPONDER_TAG = 0x82, INITIATOR_TAG = 0x83;
  const bool initiator = item.params().variant;
  const Bytes given = item.in(3);
  Party parties[2], &a = parties[0], &b = parties[1], &own = parties[!initiator], &peer = parties[initiator];
  alignas(16) u8 message[POINT_SIZE];
  own.identity = item.in(4), own.message = {message, POINT_SIZE};
  peer.identity = item.in(0), peer.message = item.in(2);
  Outcome outcome;
  const Scalar r = own_message(message, item, item.in(1).data, outcome);
  outcome.require(given.size == 0 || given.size == DIGEST_SIZE, MALFORMED);
  pair_with_key(Alone(), peer.power, item, peer.message.data, item.s.tables[3].data, outcome);
  GT g3;
  GTComb(item.s.tables[2]).set(own.power, r);
  power(g3, peer.power, r);
  if (outcome.status != OK) return outcome.status;

  const U256 inner = digest(hash_of(b.power, g3, a.identity, b.identity, a.message, b.message));
  const U256 expected = digest(hash_of(u8(initiator ? RESPONDER_TAG : INITIATOR_TAG), a.power, inner));
  if (given.size != 0 && !equal(load_number(given.data), expected)) return REJECTED;
  mask(item.out(0), nullptr, item.s.out[0].length(item.i), hash_of(a.identity, b.identity, a.message, b.message, a.power, b.power, g3));
  store_number(item.out(1), digest(hash_of(u8(initiator ? INITIATOR_TAG : RESPONDER_TAG), a.power, inner)));
  store_number(item.out(2), expected);
  return OK;
}
