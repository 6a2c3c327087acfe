// Go has state ready for one new thread of the host, and any others poll until it has made more.
// Hundreds that start together would so keep it from that for seconds. Here they sleep, and enter a few at a time.

#include <linux/futex.h>
#include <pthread.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "front.h"

enum { DOORS = 8, LONG_QUEUE = 2 * DOORS, LONGEST_WAIT_NS = 100 * 1000 * 1000 };

static pthread_mutex_t doors[DOORS] = {[0 ... DOORS - 1] = PTHREAD_MUTEX_INITIALIZER};
// From when the queue is long until it is empty there is a rush. Known threads then wait too, or they
// would leave it no core to move on.
static _Atomic int newcomers, rush;

void threads_after_fork(void) {
	for (int i = 0; i < DOORS; i++)
		pthread_mutex_init(&doors[i], NULL);
	newcomers = rush = 0;
}

void threads_admit(void (*enter_runtime)(void)) {
	static _Thread_local void (*entered)(void);
	if (entered == enter_runtime) {
		if (rush)
			syscall(SYS_futex, &rush, FUTEX_WAIT_PRIVATE, 1, &(struct timespec){.tv_nsec = LONGEST_WAIT_NS});
		return;
	}
	int place = ++newcomers;
	if (place >= LONG_QUEUE)
		rush = 1;
	pthread_mutex_lock(&doors[place % DOORS]);
	(entered = enter_runtime)();
	pthread_mutex_unlock(&doors[place % DOORS]);
	if (--newcomers == 0 && rush) {
		rush = 0;
		syscall(SYS_futex, &rush, FUTEX_WAKE_PRIVATE, INT32_MAX);
	}
}
