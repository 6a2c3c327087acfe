// A handle is a place in a table and a serial number, so a wrong or closed one is never followed.

#include <pthread.h>
#include <stdatomic.h>

#include "front.h"

enum { PLACES = 1 << 18 };

// Each has a cache line, so that threads in different sessions share nothing.
static struct __attribute__((aligned(64))) entry {
	pthread_mutex_t lock;
	_Atomic(void *) handle, owner;
	void *data; // or the next free entry
} entries[PLACES];

static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
static struct entry *free_entries;
static atomic_uint used;
static uintptr_t serial;

unsigned process = 1;

static void lock_table(void) { pthread_mutex_lock(&table_lock); }
static void unlock_table(void) { pthread_mutex_unlock(&table_lock); }

static void after_fork(void) {
	process++;
	for (unsigned i = 0; i < used; i++)
		pthread_mutex_init(&entries[i].lock, NULL);
	unlock_table();
}

__attribute__((constructor)) static void watch_forks(void) { pthread_atfork(lock_table, unlock_table, after_fork); }

// The kind lies above all addresses, where the collector of a Go host leaves a pointer alone.
enum { KIND_SHIFT = 58 };

static struct entry *entry_of(void *handle) { return &entries[(uintptr_t)handle % PLACES]; }

void *handle_open(enum kind kind, void *owner, void *data) {
	lock_table();
	struct entry *entry = !data ? NULL : free_entries ? free_entries : used < PLACES ? &entries[used++] : NULL;
	void *handle = NULL;
	if (entry) {
		free_entries = entry->data;
		serial = (serial + PLACES) % (1UL << KIND_SHIFT);
		entry->data = data;
		entry->owner = owner;
		entry->handle = handle = (void *)((uintptr_t)kind << KIND_SHIFT | serial | (entry - entries));
	}
	unlock_table();
	if (!handle)
		free(data);
	return handle;
}

void *handle_lock(void *handle, enum kind kind) {
	struct entry *entry = entry_of(handle);
	if ((uintptr_t)handle >> KIND_SHIFT != kind || entry->handle != handle)
		return NULL;
	pthread_mutex_lock(&entry->lock);
	if (entry->handle == handle)
		return entry->data;
	pthread_mutex_unlock(&entry->lock);
	return NULL;
}

void handle_unlock(void *handle) { pthread_mutex_unlock(&entry_of(handle)->lock); }

void handle_close(void *handle) {
	struct entry *entry = entry_of(handle);
	lock_table();
	entry->handle = entry->owner = NULL;
	entry->data = free_entries;
	free_entries = entry;
	unlock_table();
	handle_unlock(handle);
}

void handles_of(void *owner, void (*visit)(void *handle)) {
	for (unsigned i = 0; i < used; i++) {
		void *handle = entries[i].handle;
		if (entries[i].owner == owner)
			visit(handle);
	}
}
