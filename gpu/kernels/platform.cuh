// What differs between nvcc and g++. Each program compiles with both, so that its logic can be
// tested without a card. tile.cuh adds threads that cooperate.
#pragma once

#include <stdint.h>
#include <string.h>

using u8 = uint8_t;
using u16 = uint16_t;
using u32 = uint32_t;
using u64 = uint64_t;
using i32 = int32_t;
using i64 = int64_t;

#ifdef __CUDACC__

#define INLINE __device__ __forceinline__
#define CALLED static __device__ __noinline__
#define EXPORTED __device__
#define GLOBAL static __device__ const
#define CONSTEXPR __host__ __device__ constexpr
// All threads of a warp read the same entry of a UNIFORM_TABLE, and each its own of a GLOBAL one.
#define UNIFORM_TABLE static __constant__ const
#define UNROLL _Pragma("unroll")
#define LOOP _Pragma("unroll 1")
#define PRAGMA(text) _Pragma(#text)
#define UNROLL_BY(n) PRAGMA(unroll n)

// funnel_left returns the high word of (high:low) << n, and funnel_right the low word of >> n.
INLINE u32 funnel_left(u32 low, u32 high, u32 n) { return __funnelshift_l(low, high, n); }
INLINE u32 funnel_right(u32 low, u32 high, u32 n) { return __funnelshift_r(low, high, n); }
INLINE u32 swap_bytes(u32 x) { return __byte_perm(x, 0, 0x0123); }
// pick_bytes returns four bytes of high:low, which the four lowest nibbles of picks name, from 0 to 7.
INLINE u32 pick_bytes(u32 low, u32 high, u32 picks) {
  u32 r;
  asm("prmt.b32 %0, %1, %2, %3;" : "=r"(r) : "r"(low), "r"(high), "r"(picks));
  return r;
}
INLINE u32 count_ones(u32 x) { return __popc(x); }
INLINE void add_atomically(i32& sum, i32 x) { atomicAdd(&sum, x); }

INLINE u32 choose_word(bool take, u32 a, u32 b) { return take ? a : b; }

// keep_step waits for the rest of the block. Warps that run the same code at the same time share its
// misses in the instruction cache. All threads of the block that have not ended must call it alike.
INLINE void keep_step() { __syncthreads(); }
// any_in_block is keep_step, and returns whether any thread passed true.
INLINE bool any_in_block(bool vote) { return __syncthreads_or(vote); }

// The compiler cannot know that this stays zero.
static __constant__ u32 opaque_zero;

// hide keeps the compiler from reasoning about a value's past, and costs no instruction.
INLINE void hide(u32& x) { asm("" : "+r"(x)); }

// A Chain is a run of additions or subtractions that hand on a carry. Chains may not interleave:
// there is one flag, which ptxas then spreads over predicates. A low and a high product of the
// same words, side by side, become one IMAD.WIDE.
struct Chain {
#define CHAIN2(name, instruction)                                        \
  INLINE u32 name(u32 a, u32 b) {                                        \
    u32 r;                                                               \
    asm volatile(instruction " %0, %1, %2;" : "=r"(r) : "r"(a), "r"(b)); \
    return r;                                                            \
  }
#define CHAIN_PRODUCT(name, instruction)                                          \
  INLINE void name(u32& low, u32& high, u32 a, u32 b) {                           \
    asm volatile(instruction " %0, %2, %3, %0; madc.hi.cc.u32 %1, %2, %3, %1;"    \
                 : "+&r"(low), "+r"(high) : "r"(a), "r"(b));                      \
  }
  CHAIN2(add_first, "add.cc.u32")
  CHAIN2(add, "addc.cc.u32")
  CHAIN2(add_last, "addc.u32")
  CHAIN2(sub_first, "sub.cc.u32")
  CHAIN2(sub, "subc.cc.u32")
  CHAIN2(sub_last, "subc.u32")
  CHAIN_PRODUCT(mad_first, "mad.lo.cc.u32")
  CHAIN_PRODUCT(mad, "madc.lo.cc.u32")
#undef CHAIN2
#undef CHAIN_PRODUCT
};

#else

#define INLINE inline
#define CALLED static inline
#define EXPORTED __attribute__((visibility("default")))
#define GLOBAL static const
#define CONSTEXPR constexpr
#define UNIFORM_TABLE static const
#define UNROLL _Pragma("GCC unroll 16")
#define LOOP
#define UNROLL_BY(n)

struct alignas(16) uint4 {
  u32 x, y, z, w;
};

INLINE u32 funnel_left(u32 low, u32 high, u32 n) { return u32(((u64(high) << 32 | low) << (n & 31)) >> 32); }
INLINE u32 funnel_right(u32 low, u32 high, u32 n) { return u32((u64(high) << 32 | low) >> (n & 31)); }
INLINE u32 swap_bytes(u32 x) { return __builtin_bswap32(x); }
INLINE u32 pick_bytes(u32 low, u32 high, u32 picks) {
  u32 r = 0;
  for (u32 i = 0; i < 4; i++) r |= u32(u8((u64(high) << 32 | low) >> 8 * (picks >> 4 * i & 7))) << 8 * i;
  return r;
}
INLINE u32 count_ones(u32 x) { return __builtin_popcount(x); }
INLINE void add_atomically(i32& sum, i32 x) { sum += x; }

// g++ would branch where the card selects.
INLINE u32 choose_word(bool take, u32 a, u32 b) { return b ^ ((a ^ b) & -u32(take)); }

// block_barrier is set while a block runs as fibers. Other kernels run one thread after another.
inline bool (*block_barrier)(bool vote);
INLINE bool any_in_block(bool vote) { return block_barrier ? block_barrier(vote) : vote; }
INLINE void keep_step() { any_in_block(false); }

constexpr u32 opaque_zero = 0;
INLINE void hide(u32&) {}

struct Chain {
  u32 carry = 0;
  u32 keep(u64 sum) { return carry = u32(sum >> 32) & 1, u32(sum); }
  u32 add_first(u32 a, u32 b) { return keep(u64(a) + b); }
  u32 add(u32 a, u32 b) { return keep(u64(a) + b + carry); }
  u32 add_last(u32 a, u32 b) { return a + b + carry; }
  u32 sub_first(u32 a, u32 b) { return keep(u64(a) - b); }
  u32 sub(u32 a, u32 b) { return keep(u64(a) - b - carry); }
  u32 sub_last(u32 a, u32 b) { return a - b - carry; }
  void mad_first(u32& low, u32& high, u32 a, u32 b) { carry = 0, mad(low, high, a, b); }
  void mad(u32& low, u32& high, u32 a, u32 b) {
    const u64 product = u64(a) * b;
    low = add(low, u32(product));
    high = add(high, u32(product >> 32));
  }
};

#endif

INLINE u32 rotate_left(u32 x, u32 n) { return funnel_left(x, x, n); }

// wipe clears a thread's own memory, which otherwise stays on the card after the launch.
template <class T>
INLINE void wipe(T& secret) {
  UNROLL
  for (u32 i = 0; i < sizeof(T) / 4; i++) reinterpret_cast<volatile u32*>(&secret)[i] = 0;
}
