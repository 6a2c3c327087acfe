// Memory from Alloc. It is shared with the server while that has room, and otherwise ordinary.

#include <sys/mman.h>

#include "client.h"

#define MAX_ALLOCATION (8UL << 30)

static struct allocation {
	struct allocation *next;
	void *memory;
	size_t size;
	struct link *link; // whose server knows it by the number, if any
	uint32_t number;
} *allocations;

CK_ULONG allocate(struct link *link, uint64_t size, void **buffer) {
	if (!accessible((uint64_t)buffer, sizeof *buffer, true))
		return CKR_ARGUMENTS_BAD;
	*buffer = NULL;
	if (size == 0 || size > MAX_ALLOCATION)
		return CKR_ARGUMENTS_BAD;
	struct allocation *a = malloc(sizeof *a);
	if (!a)
		return CKR_HOST_MEMORY;
	*a = (struct allocation){allocations, NULL, size, link, 0};
	if (size < BUFFER_UNIT || !(a->memory = link_add_buffer(link, size, &a->number)))
		a->link = NULL, a->memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (a->memory == MAP_FAILED)
		return free(a), CKR_HOST_MEMORY;
	madvise(a->memory, size, MADV_HUGEPAGE);
	allocations = a, *buffer = a->memory;
	return CKR_OK;
}

CK_ULONG deallocate(void *memory) {
	for (struct allocation **place = &allocations, *a; (a = *place); place = &a->next) {
		if (a->memory != memory)
			continue;
		if (a->link)
			link_ring(a->link, OLD_BUFFER | a->number);
		munmap(memory, a->size);
		*place = a->next;
		return free(a), CKR_OK;
	}
	return memory ? CKR_ARGUMENTS_BAD : CKR_OK;
}

void deallocate_all(void) {
	while (allocations)
		deallocate(allocations->memory);
}

void disown_allocations(const struct link *link) {
	if (!link)
		allocations = NULL;
	for (struct allocation *a = allocations; a; a = a->next)
		if (a->link == link)
			a->link = NULL;
}

void locate(const struct link *link, struct region *region) {
	pthread_mutex_lock(&lock);
	for (struct allocation *a = allocations; a; a = a->next) {
		uint64_t offset = region->address - (uint64_t)a->memory;
		if (a->link == link && offset < a->size && region->size <= a->size - offset)
			region->flags |= SHARED, region->at = a->number, region->offset = offset;
	}
	pthread_mutex_unlock(&lock);
}
