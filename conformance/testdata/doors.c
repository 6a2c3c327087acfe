// Sends a rush of new threads through the library's doors, into a stand-in for Go's runtime. It
// forks while they queue, and the child must get in too.

#include "host.h"

#include "../../cshim/threads.c"

enum { THREADS = 100 };

static _Atomic int inside, entries, held = 1;

static void enter(void) {
	REQUIRE(++inside <= DOORS);
	entries++;
	while (held)
		usleep(1000);
	inside--;
}

static void enter_copy(void) { entries = -1; }

static void enter_as_child(void) {
	threads_after_fork();
	threads_admit(enter_copy);
	REQUIRE(entries == -1 && !rush);
}

static void *call_twice(void *unused) {
	threads_admit(enter);
	threads_admit(enter);
	return unused;
}

int main(void) {
	alarm(60);
	pthread_t threads[THREADS];
	for (int i = 0; i < THREADS; i++)
		REQUIRE(pthread_create(&threads[i], NULL, call_twice, NULL) == 0);
	while (newcomers < THREADS || entries < DOORS)
		usleep(1000);
	REQUIRE(rush);
	IN_CHILD(enter_as_child());
	held = 0;
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	REQUIRE(entries == THREADS && newcomers == 0 && !rush);
}
