// The emulator's block of cooperating threads, with CUDA's barriers, shuffles and votes. Each thread
// is a fiber that runs until it must wait for others. What CUDA leaves undefined ends the worker. So
// does waiting for a thread that has returned, or that waits on another line, which CUDA may allow.
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "platform.cuh"

namespace fibers {

constexpr u32 MAX_THREADS = 1024, STACK_SIZE = 1 << 20, GUARD_SIZE = 64 << 10;

struct Site {
  const char* file;
  int line;
};

// A Wait is a thread's call of a barrier, shuffle or vote.
struct Wait {
  Site site;
  bool whole_block;
  u32 mask;  // of the lanes that take part, unless the whole block does
  u32 source_lane;
  u64 value;
};

struct Thread {
  enum { UNSTARTED, READY, WAITING, ENDED } state;
  void* registers[5];
  Wait wait;
  u64 received;  // the source lane's value
  u32 votes;     // a bit for each lane whose value was not zero
};

inline Thread threads[MAX_THREADS];
inline u32 count, current;
inline const char* kernel_name;
inline void* scheduler[5];
inline u8* stacks;

[[noreturn]] inline void fail(u32 thread, const char* what) {
  const Site& at = threads[thread].wait.site;
  fprintf(stderr, "kernel %s: at %s:%d, thread %u %s\n", kernel_name, at.file, at.line, thread, what);
  _Exit(1);
}

// swapcontext would make a system call for each switch.
__attribute__((noinline)) inline void jump(void** to) { __builtin_longjmp(to, 1); }
__attribute__((noinline)) inline void transfer(void** from, void** to, ucontext_t* start = nullptr) {
  if (__builtin_setjmp(from)) return;
  if (start) setcontext(start);
  jump(to);
}

inline const Thread& await(const Wait& wait) {
  Thread& self = threads[current];
  self.wait = wait, self.state = Thread::WAITING;
  if (!wait.whole_block && !(wait.mask >> current % 32 & 1)) fail(current, "is not in its own mask");
  if (!wait.whole_block && !(wait.mask >> wait.source_lane & 1 && current / 32 * 32 + wait.source_lane < count))
    fail(current, "reads a lane that takes no part");
  transfer(self.registers, scheduler);
  return self;
}

// release ends a thread's wait, and that of the others in it, if all have come. Its reads stand
// for the warp's crossbar, and so stay out of a trace of addresses.
__attribute__((no_sanitize("kernel-address"))) inline bool release(u32 thread) {
  const Wait& wait = threads[thread].wait;
  const u32 first = wait.whole_block ? 0 : thread / 32 * 32, end = wait.whole_block || first + 32 > count ? count : first + 32;
  u32 votes = 0;
  for (u32 t = first; t < end; t++) {
    if (!(wait.mask >> t % 32 & 1)) continue;
    const Wait& other = threads[t].wait;
    if (threads[t].state != Thread::WAITING || other.mask != wait.mask || other.whole_block != wait.whole_block ||
        other.site.line != wait.site.line || other.site.file != wait.site.file)
      return false;
    votes |= u32(other.value != 0) << t % 32;
  }
  for (u32 t = first; t < end; t++) {
    if (!(wait.mask >> t % 32 & 1)) continue;
    Thread& other = threads[t];
    other.state = Thread::READY, other.votes = votes, other.received = threads[first + other.wait.source_lane].wait.value;
  }
  return true;
}

// release_all reports whether the block goes on.
inline bool release_all() {
  u32 stuck = count;
  bool released = false;
  for (u32 t = 0; t < count; t++)
    if (threads[t].state == Thread::WAITING) release(t) ? released = true : stuck = t;
  if (!released && stuck < count) fail(stuck, "waits for a thread that does not come");
  return released;
}

inline void map_stacks() {
  void* memory = mmap(nullptr, MAX_THREADS * STACK_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (memory == MAP_FAILED) perror("no stacks for the emulated threads"), _Exit(1);
  stacks = static_cast<u8*>(memory);
  for (u32 t = 0; t < MAX_THREADS; t++) mprotect(stacks + t * STACK_SIZE, GUARD_SIZE, PROT_NONE);
}

inline void wipe_stacks() { madvise(stacks, MAX_THREADS * STACK_SIZE, MADV_DONTNEED); }

inline bool barrier(bool vote, Site site) { return await({site, true, ~0u, 0, vote}).votes != 0; }

// run calls body for the first threads of a block. The others count as ended, and nobody waits for them.
template <class Body>
void run(const char* kernel, u32 live, bool backwards, const Body& body) {
  static const Body* running;
  static ucontext_t start;
  void (*const enter)() = [] {
    (*running)(current);
    threads[current].state = Thread::ENDED;
    jump(scheduler);
  };
  if (!stacks) map_stacks();
  getcontext(&start);
  running = &body, kernel_name = kernel, count = live;
  block_barrier = [](bool vote) { return barrier(vote, {"keep_step", 0}); };
  for (u32 t = 0; t < count; t++) threads[t].state = Thread::UNSTARTED;
  do {
    for (u32 t = 0; t < count; t++) {
      Thread& thread = threads[current = backwards ? count - 1 - t : t];
      if (thread.state == Thread::READY) transfer(scheduler, thread.registers);
      if (thread.state != Thread::UNSTARTED) continue;
      start.uc_stack = {stacks + current * STACK_SIZE, 0, STACK_SIZE};
      makecontext(&start, enter, 0);
      transfer(scheduler, nullptr, &start);
    }
  } while (release_all());
  block_barrier = nullptr;
}

inline u32 lane() { return current % 32; }

// shuffle gives a thread its own value if the source lies past its section of `width` lanes, or
// before it with `up`.
template <class T>
T shuffle(u32 mask, T value, i32 source, i32 width, bool up, Site site) {
  static_assert(sizeof(T) == 4 || sizeof(T) == 8);
  const i32 first = lane() / width * width;
  Wait wait{site, false, mask, (up ? source < first : source >= first + width) ? lane() : source, 0};
  memcpy(&wait.value, &value, sizeof value);
  memcpy(&value, &await(wait).received, sizeof value);
  return value;
}

}  // namespace fibers

#define CALL_SITE fibers::Site site = {__builtin_FILE(), __builtin_LINE()}

inline int __syncthreads_or(int vote, CALL_SITE) { return fibers::barrier(vote, site); }
inline void __syncthreads(CALL_SITE) { fibers::barrier(false, site); }
inline u32 __ballot_sync(u32 mask, int vote, CALL_SITE) { return fibers::await({site, false, mask, fibers::lane(), u32(vote)}).votes; }
inline int __any_sync(u32 mask, int vote, CALL_SITE) { return __ballot_sync(mask, vote, site) != 0; }
inline int __all_sync(u32 mask, int vote, CALL_SITE) { return __ballot_sync(mask, !vote, site) == 0; }
inline void __syncwarp(u32 mask = ~0u, CALL_SITE) { __ballot_sync(mask, 0, site); }

#define SHUFFLE(name, source, up)                                 \
  template <class T>                                              \
  T name(u32 mask, T value, u32 n, u32 width = 32, CALL_SITE) {   \
    const u32 lane = fibers::lane();                              \
    return fibers::shuffle(mask, value, source, width, up, site); \
  }
SHUFFLE(__shfl_sync, lane / width * width + n % width, false)
SHUFFLE(__shfl_up_sync, lane - n % 32, true)
SHUFFLE(__shfl_down_sync, lane + n % 32, false)
SHUFFLE(__shfl_xor_sync, lane ^ n % 32, false)
#undef SHUFFLE
