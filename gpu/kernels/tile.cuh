// Kernels whose threads cooperate: several work on one item, and share words through shuffles and
// shared memory. cooperative.cu has examples.
#pragma once

#include "launch.cuh"

#ifdef __CUDACC__
INLINE u32 lane() { return threadIdx.x % 32; }
// assume_shared spares a function that is not inlined the slower, generic loads.
INLINE void assume_shared(const void* p) { __builtin_assume(__isShared(p)); }
#else
#include "fibers.cuh"
using fibers::lane;
INLINE void assume_shared(const void*) {}
#endif

struct NoShared {
  u32 unused;
};

// A Tile is the THREADS that work on one item, and their shared memory. It takes the place of a
// thread in a Segment: tile t does items t, t + s.threads and so on. A tile is an aligned part of a
// warp, or else a whole block. Tiles that need much shared memory can have a smaller block.
template <u32 THREADS, class Memory = NoShared, u32 BLOCK_SIZE = THREADS <= 32 ? BLOCK_THREADS : THREADS>
struct Tile {
  using Shared = Memory;
  static constexpr u32 SIZE = THREADS, BLOCK = BLOCK_SIZE, PER_BLOCK = BLOCK / SIZE, WIDTH = SIZE < 32 ? SIZE : 32;
  static_assert(BLOCK % 32 == 0 && BLOCK <= 1024 && (SIZE <= 32 ? 32 % SIZE == 0 : SIZE == BLOCK), "the tile does not suit the block");
  static_assert(PER_BLOCK * sizeof(Shared) <= 48 << 10, "a block has 48 KiB of shared memory");
  static_assert(alignof(Shared) >= 4, "shared memory is wiped by words");

  u32 index;       // of the tile in its segment
  u32 rank;        // of this thread in the tile
  u32 first_lane;  // of the tile in its warp
  Shared& shared;  // it begins with any contents

  // All threads of the tile must make these calls alike. Those after sync stay within one warp, and
  // give a thread its own value where there is no other.
#ifdef __CUDACC__
  INLINE void sync() const { SIZE <= 32 ? __syncwarp(mask()) : __syncthreads(); }
#else
  void sync(CALL_SITE) const { SIZE <= 32 ? __syncwarp(mask(), site) : __syncthreads(site); }
#endif
  INLINE u32 shuffle(u32 value, u32 from) const { return __shfl_sync(mask(), value, from, WIDTH); }
  INLINE u32 shuffle_up(u32 value, u32 delta) const { return __shfl_up_sync(mask(), value, delta, WIDTH); }
  INLINE u32 shuffle_down(u32 value, u32 delta) const { return __shfl_down_sync(mask(), value, delta, WIDTH); }
  INLINE u32 shuffle_xor(u32 value, u32 bits) const { return __shfl_xor_sync(mask(), value, bits, WIDTH); }
  INLINE u32 ballot(bool vote) const { return (__ballot_sync(mask(), vote) & mask()) >> first_lane; }

  INLINE u32 mask() const { return ~0u >> (32 - WIDTH) << first_lane; }
};

template <class T, bool SECRET, void body(const Segment&, const T&)>
INLINE void run_tile(const Segment& s, typename T::Shared* shared, u32 block, u32 thread) {
  const T tile{block * T::PER_BLOCK + thread / T::SIZE, thread % T::SIZE, thread % 32 / T::WIDTH * T::WIDTH, shared[thread / T::SIZE]};
  if (tile.index >= s.threads) return;
  body(s, tile);
  if (!SECRET) return;
  tile.sync();
  for (u32 i = tile.rank; i < sizeof tile.shared / 4; i += T::SIZE) reinterpret_cast<volatile u32*>(&tile.shared)[i] = 0;
}

// TILE_KERNEL(name, blocks, Tile<...>) { ... } is KERNEL with a body that sees `s` and `tile`. A
// SECRET_TILE_KERNEL clears the shared memory as well as the stacks.
#define TILE_KERNEL(name, blocks, ...) DEFINE_TILE_KERNEL(name, blocks, false, __VA_ARGS__)
#define SECRET_TILE_KERNEL(name, blocks, ...) DEFINE_TILE_KERNEL(name, blocks, true, __VA_ARGS__)

#define DEFINE_TILE_KERNEL(name, blocks, secret, ...)                    \
  using name##_tile = __VA_ARGS__;                                       \
  INLINE void name##_body(const Segment& s, const name##_tile& tile);    \
  extern "C" {                                                           \
  EXPORTED Shape name##_shape = {name##_tile::BLOCK, name##_tile::SIZE}; \
  }                                                                      \
  TILE_ENTRY(name, name##_tile, blocks, secret)                          \
  INLINE void name##_body(const Segment& s, const name##_tile& tile)

#ifdef __CUDACC__
// Some cards hold only 16 blocks, and ptxas refuses a bound of more. Half as many of twice the size allow the same registers.
CONSTEXPR u32 folds(u32 blocks) { return blocks > 16 ? 2 : 1; }

#define TILE_ENTRY(name, T, blocks, secret)                                                      \
  extern "C" __global__ void __launch_bounds__(T::BLOCK * folds(blocks), blocks / folds(blocks)) \
      name(const Segment* segments, u32 frame) {                                                 \
    __shared__ T::Shared shared[T::PER_BLOCK];                                                   \
    if (folds(blocks) > 1) __builtin_assume(threadIdx.x < T::BLOCK);                             \
    run_tile<T, secret, name##_body>(segments[blockIdx.y], shared, blockIdx.x, threadIdx.x);     \
    if (secret) wipe_stack(frame);                                                               \
  }
#else
#define TILE_ENTRY(name, T, blocks, secret)                                                                       \
  extern "C" EXPORTED void name(const Segment* all, u32 count, u32 grid) {                                        \
    for (u32 i = 0; i < count * grid; i++) emulate_block<T, secret, name##_body>(#name, all[i / grid], i % grid); \
    if (secret) fibers::wipe_stacks();                                                                            \
  }

// Shared memory begins as rubbish, and every other block runs its threads backwards, so that a
// missing barrier gives wrong results.
template <class T, bool SECRET, void body(const Segment&, const T&)>
void emulate_block(const char* kernel, const Segment& s, u32 block) {
  static typename T::Shared shared[T::PER_BLOCK];
  const u32 first = block * T::PER_BLOCK, tiles = s.threads - first < T::PER_BLOCK ? s.threads - first : T::PER_BLOCK;
  if (first >= s.threads) return;
  memset(shared, 0xa5, sizeof shared);
  [[maybe_unused]] const Trace trace(s, first);
  fibers::run(kernel, tiles * T::SIZE, block % 2, [&](u32 thread) { run_tile<T, SECRET, body>(s, shared, block, thread); });
}
#endif
