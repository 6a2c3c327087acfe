// What the operations of SM9 share: their parameters, nonces and identities, and how an item ends.
#pragma once

#include "chacha.cuh"
#include "sm9_hash.cuh"
#include "sm9_team.cuh"

constexpr u32 MAX_IDENTITY_SIZE = 0xffff;
constexpr u8 UNCOMPRESSED = 4;

// mechanisms/sm9/launch.go writes these, and lists each operation's tables.
struct Params {
  u8 nonce[32], delivery[32], master[128], hid;
  u8 fixed;  // nonce replaces every random r, for the standard's worked examples
  u8 variant;
  u8 per_device;  // delivery is the root of the device secrets, and not T
};

struct Item {
  const Segment& s;
  u32 i;

  INLINE const Params& params() const { return *reinterpret_cast<const Params*>(s.params); }
  INLINE Bytes in(int column) const { return {s.in[column].at(i), s.in[column].length(i)}; }
  INLINE u8* out(int column) const { return s.out[column].at(i); }
  INLINE Bytes key() const { return {s.key.at(i), s.key.width}; }
  INLINE Scalar fixed_nonce() const { return Scalar::raw(load_number(params().nonce)); }
};

// nonce returns an r that is hedged with a secret and with the digest of what it is for.
CALLED Scalar nonce(Item item, u32 attempt, U256 secret, U256 purpose) {
  if (item.params().fixed) return item.fixed_nonce();
  return to_range(hedge(item.s, item.i, 2 * attempt, secret, purpose), hedge(item.s, item.i, 2 * attempt + 1, secret, purpose));
}

// The table of a batch's signers has a comb with 6-bit windows for each of its keys.
constexpr u32 SIGNER_RUNS = 43, SIGNER_SIZE = SIGNER_RUNS * G1Comb::RUN * sizeof(G1);

INLINE Table signer_table(const Table& all, u32 signer) { return {all.data + u64(signer) * SIGNER_SIZE, SIGNER_SIZE}; }

// key_table returns the comb of an item's signing key, or none. That is table 1, or in the variant,
// a part of it. The items of a segment that carries each key once all have one, or all have none.
INLINE Table key_table(Item item) {
  const Table& table = item.s.tables[1];
  if (!item.params().variant) return table;
  const Column::Span* spans = item.s.key.spans;
  return spans && table.size >= SIGNER_SIZE ? signer_table(table, spans[item.i].offset / sizeof(G1)) : Table{};
}

// An item that fails goes on with what it has, so that its thread keeps step with the others. The
// formulas take any numbers. An Outcome holds the first failure.
struct Outcome {
  Status status = OK;

  INLINE void require(bool holds, Status otherwise) { status = status == OK && !holds ? otherwise : status; }
};

// Attempts repeats work for a whole block while any of its threads must draw again. The others
// repeat their last attempt, with the same result.
struct Attempts {
  u32 count = 0;
  bool again = true;

  INLINE bool more() const { return any_in_block(again); }
  INLINE void end(bool failed) { count += again = failed; }
};

// hash_identity returns H1(identity‖hid) for input 0.
CALLED Scalar hash_identity(Item item, Outcome& outcome) {
  const Bytes identity = item.in(0);
  const bool fit = identity.size - 1 < MAX_IDENTITY_SIZE;
  outcome.require(fit, MALFORMED);
  return hash_to_range(hash_of(u8(H1), Bytes{identity.data, fit ? identity.size : 0}, item.params().hid));
}

// write_multiple writes [r]Q for the identity whose H1 is h, as [r·h]P1 + [r]Ppub from tables 0 and
// 1. Q is the point at infinity when t1 is zero.
CALLED void write_multiple(u8* to, Item item, Scalar h, Scalar r, Outcome& outcome) {
  Projective<F> sum;
  G1Comb(item.s.tables[0]).set(sum, mul(r, montgomery(h)));
  G1Comb(item.s.tables[1]).add(sum, r);
  write(to, sum);
  outcome.require(!is_zero(sum.z), KEY_UNUSABLE);
}

// pair_with_key pairs a point with the item's user key, or with its lines if the table is there.
template <class Threads>
CALLED void pair_with_key(Threads threads, GT& w, Item item, const u8* point, const u8* lines, Outcome& outcome) {
  G1 p;
  G2 key;
  outcome.require(read_g1(p, point), MALFORMED);
  read(key, item.key().data);
  threads.pair(w, p, key, lines);
}

// conclude reports an item's status, and zeroes the outputs of one that failed.
CALLED void conclude(Item item, Status status) {
  *item.s.status.at(item.i) = status;
  if (status == OK) return;
  LOOP
  for (const Column& column : item.s.out) {
    LOOP
    for (u32 at = 0; at < column.length(item.i); at++) column.at(item.i)[at] = 0;
  }
}

// OPERATION(kernel, name, blocks) { ... } defines a KERNEL or a SECRET_KERNEL with one item to a
// thread. Its body sees `item` and returns the status. Those of two blocks work in GT, and have rooms.
#define OPERATION(kernel, name, blocks)              \
  CALLED Status name##_item(Item item);              \
  kernel(name, blocks) {                             \
    conclude({s, thread}, name##_item({s, thread})); \
    if (blocks == 2) wipe_rooms();                   \
  }                                                  \
  CALLED Status name##_item(Item item)

// TEAM_OPERATION(, name) { ... } is OPERATION, and also defines the kernel team_name, with a
// Team to an item. Its body sees `threads` too. TEAM_OPERATION(SECRET_, name) defines secret kernels.
#define TEAM_OPERATION(secrecy, name)                                                    \
  template <class Threads>                                                               \
  INLINE Status name##_on(Threads threads, Item item);                                   \
  OPERATION(secrecy##KERNEL, name, 2) { return name##_on(Alone(), item); }               \
  secrecy##TILE_KERNEL(team_##name, 3, Team::Threads) {                                  \
    const Team team(s, tile);                                                            \
    const Item item{s, tile.index < s.items ? tile.index : s.items - 1};                 \
    if (const Status status = name##_on(team, item); team.leads) conclude(item, status); \
  }                                                                                      \
  template <class Threads>                                                               \
  INLINE Status name##_on(Threads threads, Item item)
