// The light client. It forwards each call to `warphsm serve`, and needs libc alone.

#ifndef CLIENT_H
#define CLIENT_H

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/types.h>

#include "cryptoki.h"
#include "protocol.h"
#include "tables_gen.h"

_Static_assert(sizeof(long) == 8 && sizeof(void *) == 8, "the server reads PKCS#11 structures as 64-bit words");
_Static_assert(offsetof(struct window, taken) % 64 == 0 && offsetof(struct window, data) % 64 == 0, "cache lines");

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define LOAD(place) __atomic_load_n(&(place), __ATOMIC_SEQ_CST)
#define STORE(place, value) __atomic_store_n(&(place), value, __ATOMIC_SEQ_CST)

enum { PAGE = 4096 };

// UNTAKEN is no code of PKCS#11. It says that the server went before it began the call.
#define UNTAKEN (~0UL)

// A shape says what a parameter leads to. It is at arguments[word], and its elements have a size.
struct shape {
	enum { END, ONE, ARRAY, COUNTED, TEXT, TEMPLATE, MECHANISM, BATCH, BATCH_NAME } kind;
	unsigned word, size, flags;
};

// A channel is a window, and the client's own record of the call in it.
struct channel {
	struct link *link;
	struct window *window;
	struct channel *next;
	uint32_t number, asked, penalty, skipping;
	bool slow[128]; // by function: whether its last call took too long to spin for
	bool silenced;  // by a server that may yet wake up, and run the call
	uint32_t used;  // bytes of the window's data
	uint32_t region_count;
	struct region regions[MAX_REGIONS];
};

// A link is this process's client on one server.
struct link {
	pthread_mutex_t lock; // of the socket
	int socket;
	dev_t device; // these two tell the socket from whatever else the host has opened under its number
	ino_t inode;
	uint8_t secret[SECRET_SIZE];
	struct journal *journal;
	bool locked, lost;

	// The library's lock guards the rest.
	unsigned users;
	struct channel *idle;
	struct ticket *tickets;
};

// memory.c. Reports whether the host's memory can be read, or also written.
bool accessible(uint64_t address, uint64_t size, bool writing);

// offer.c. A region that is left out is a bad address to the server.
void add_region(struct channel *c, struct region region);
void offer_arguments(struct channel *c, const struct shape *shapes, const uint64_t *arguments);
void offer_pointers(struct channel *c, const struct region *parameter);

// exchange.c. Makes the call whose regions have been offered.
CK_ULONG exchange(struct channel *c, unsigned function, const uint64_t *arguments);
uint64_t nanoseconds(void);

// settings.c. A forked child keeps a setting that its environment has lost.
bool read_settings(bool forked);
bool logging(void);
// Writes a line that is in the log's form already.
void log_line(const char *fields);
// Logs why a call fails, and returns false.
bool complain(const char *format, ...) __attribute__((format(printf, 1, 2)));
// Returns a socket whose other end may be given a PIN, or -1.
int dial(void);
void remember_alias(const char *name);

// link.c
struct link *link_open(void);
void link_close(struct link *link);
// Closes the socket unless the host has.
void link_hang_up(struct link *link);
CK_ULONG link_add_channel(struct link *link, struct channel **added);
// Returns memory that the server maps too, or NULL.
void *link_add_buffer(struct link *link, size_t size, uint32_t *number);
// Calls the server to a window or frees a buffer, and reports whether it is still there.
bool link_ring(struct link *link, uint32_t word);

// allocate.c. These need the library's lock, but for locate, which marks a region that is SHARED.
CK_ULONG allocate(struct link *link, uint64_t size, void **buffer);
CK_ULONG deallocate(void *memory);
void deallocate_all(void);
// Leaves a link's buffers as ordinary memory, or with NULL forgets all.
void disown_allocations(const struct link *link);
void locate(const struct link *link, struct region *region);

// entries_gen.c
__attribute__((visibility("default"))) CK_ULONG C_GetSessionInfo(CK_ULONG session, CK_SESSION_INFO *info);

// library.c
extern pthread_mutex_t lock;
CK_ULONG forward(unsigned function, const struct shape *shapes, const uint64_t *arguments);

#endif
