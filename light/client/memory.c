// The library catches no signal, so it asks the kernel about a pointer before it follows one.

#include <errno.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "client.h"

// From linux/futex.h and linux/mman.h, which musl lacks.
enum { CMP_REQUEUE_PRIVATE = 128 | 4, WAKE_OP_PRIVATE = 128 | 5, ADD_ZERO = 1 << 28, POPULATE_READ = 22, POPULATE_WRITE = 23 };

// Both futex calls use the word and change nothing, and no sandbox forbids them.
static bool word_is_accessible(uint64_t word, bool writing) {
	uint32_t unused = 0;
	long failed = writing ? syscall(SYS_futex, &unused, WAKE_OP_PRIVATE, 0, 0L, word, ADD_ZERO)
	                      : syscall(SYS_futex, word, CMP_REQUEUE_PRIVATE, 0, 0L, &unused, 0);
	return failed >= 0 || errno != EFAULT;
}

bool accessible(uint64_t address, uint64_t size, bool writing) {
	uint64_t first = address & -PAGE, end = address + size;
	if (size == 0)
		return true;
	if (first == 0 || end < address)
		return false;
	// Linux 5.14 answers for a whole range at once.
	if (size > 4 * PAGE && madvise((void *)first, end - first, writing ? POPULATE_WRITE : POPULATE_READ) == 0)
		return true;
	for (uint64_t word = address & -4; word < end; word = (word & -PAGE) + PAGE)
		if (!word_is_accessible(word, writing))
			return false;
	return true;
}
