// Takes turns with the server in a window, until a call has its code.

#include <errno.h>
#include <sched.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "client.h"

enum {
	FUTEX_WAIT_SHARED = 0,
	// Sleeping and waking take longer than most calls. So the client spins for those that were quick.
	QUICK_NS = 50000,
	SPIN_NS = 2 * QUICK_NS,
	// Where cores are short it lets others run between its looks, and so can go on for longer.
	YIELD_NS = 10 * QUICK_NS,
	MAX_PENALTY = 1 << 11,
	// A sleeping client checks on the server after each nap, and gives up on one that stays silent.
	NAP_NS = 100000000,
	SILENT_NAPS = 150,
	// An output of this size would not stay in the cache anyway.
	UNCACHED_SIZE = 4 << 20,
};

uint64_t nanoseconds(void) {
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000UL + now.tv_nsec;
}

static bool answered(const struct channel *c) { return LOAD(c->window->answered) == c->asked; }

// After each spin that was in vain, the client passes up more chances: it may be keeping the server from its core.
static bool spin(struct channel *c, bool calm) {
	if (c->skipping > 0)
		return c->skipping--, false;
	for (uint64_t end = nanoseconds() + (calm ? SPIN_NS : YIELD_NS); nanoseconds() < end;) {
		for (int i = 0; i < 64; i++)
			if (answered(c))
				return c->penalty = c->penalty * 7 / 8, true;
		if (!calm)
			sched_yield();
	}
	c->skipping = c->penalty;
	c->penalty = c->penalty < MAX_PENALTY ? 2 * c->penalty + 1 : c->penalty;
	return false;
}

static bool sleep_for_answer(struct channel *c) {
	struct window *w = c->window;
	uint32_t pulse = LOAD(w->pulse), silence = 0;
	uint64_t due = nanoseconds() + NAP_NS;
	STORE(w->sleeping, 1);
	for (uint32_t seen; (seen = LOAD(w->answered)) != c->asked && !LOAD(w->closed) && silence < SILENT_NAPS;) {
		syscall(SYS_futex, &w->answered, FUTEX_WAIT_SHARED, seen, &(struct timespec){0, NAP_NS}, NULL, 0);
		if (answered(c) || nanoseconds() < due)
			continue;
		silence = LOAD(w->pulse) == pulse ? silence + 1 : 0;
		pulse = LOAD(w->pulse), due = nanoseconds() + NAP_NS;
		if (!link_ring(c->link, c->number))
			break;
	}
	STORE(w->sleeping, 0);
	c->silenced = silence == SILENT_NAPS;
	return answered(c);
}

// hand_over gives the server its turn, and reports whether it has ended that.
static bool hand_over(struct channel *c, bool quick) {
	struct window *w = c->window;
	w->region_count = c->region_count;
	STORE(w->asked, ++c->asked);
	if (!LOAD(w->watched)) {
		if (!link_ring(c->link, c->number))
			return answered(c);
	} else if (quick && spin(c, LOAD(w->calm))) {
		return true;
	}
	return sleep_for_answer(c);
}

static void store_sparse(uint8_t *host, const uint8_t *change, size_t size) {
	for (size_t i = 0; i < size; i++)
		if (change[i])
			host[i] ^= change[i];
}

static void store_past_cache(uint8_t *host, const uint8_t *shared, size_t size) {
	size_t done = 0;
#ifdef __SSE2__
	if (size >= sizeof(__m128i))
		memcpy(host, shared, done = -(uintptr_t)host % sizeof(__m128i));
	for (; size - done >= sizeof(__m128i); done += sizeof(__m128i))
		_mm_stream_si128((__m128i *)(host + done), _mm_loadu_si128((const __m128i *)(shared + done)));
	_mm_sfence();
#endif
	memcpy(host + done, shared + done, size - done);
}

// copy refuses a piece that is outside what was offered, or outside the host's memory.
static bool copy(struct channel *c, struct piece p) {
	if (p.region >= c->region_count || p.at > sizeof c->window->data || p.size > sizeof c->window->data - p.at)
		return false;
	struct region *r = &c->regions[p.region];
	if (!(r->flags & (p.store ? OUTPUT : INPUT)) || p.offset > r->size || p.size > r->size - p.offset)
		return false;
	uint8_t *host = (uint8_t *)(r->address + p.offset), *shared = c->window->data + p.at;
	if (!(r->flags & SENT) && !accessible(r->address + p.offset, p.size, p.store))
		return false;
	if (c->used < p.at + p.size)
		c->used = p.at + p.size;
	if (!p.store)
		memcpy(shared, host, p.size);
	else if (r->flags & SPARSE)
		store_sparse(host, shared, p.size);
	else if (r->size >= UNCACHED_SIZE)
		store_past_cache(host, shared, p.size);
	else
		memcpy(host, shared, p.size);
	if ((r->flags & (PARAMETER | OUTPUT)) == PARAMETER && p.size == r->size)
		r->flags &= ~PARAMETER, offer_pointers(c, r);
	return true;
}

static bool copy_pieces(struct channel *c) {
	uint32_t count = LOAD(c->window->piece_count);
	for (uint32_t i = 0; i < count; i++)
		if (i == MAX_PIECES || !copy(c, *(volatile struct piece *)&c->window->pieces[i]))
			return false;
	return true;
}

static CK_ULONG take_turns(struct channel *c, bool *slow) {
	struct window *w = c->window;
	uint32_t first = c->asked + 1;
	for (bool quick = !*slow; hand_over(c, quick); quick = true) {
		bool copied = copy_pieces(c);
		if (!LOAD(w->final)) {
			w->faulted = !copied;
			continue;
		}
		*slow = w->nanoseconds > QUICK_NS;
		CK_ULONG code = LOAD(w->code);
		if (LOAD(w->closed) == DISCARDED)
			break;
		if (!copied)
			return complain("an output is not the caller's memory"), CKR_ARGUMENTS_BAD;
		if (code != CKR_OK && w->text[0])
			log_line(w->text);
		return code;
	}
	STORE(c->link->lost, true);
	return LOAD(w->taken) == first || c->silenced ? CKR_DEVICE_ERROR : UNTAKEN;
}

CK_ULONG exchange(struct channel *c, unsigned function, const uint64_t *arguments) {
	struct window *w = c->window;
	w->function = function, w->faulted = false, w->logging = logging();
	memcpy(w->arguments, arguments, sizeof w->arguments);
	CK_ULONG code = take_turns(c, &c->slow[function % COUNT(c->slow)]);
	explicit_bzero(w->data, c->used);
	c->used = 0;
	return code;
}
