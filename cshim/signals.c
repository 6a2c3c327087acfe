// Go's threads inherit the signal mask of the thread that loads the library. They must not take
// signals that the host means to wait for, as nginx does with sigsuspend and others with signalfd.
// So all signals are blocked while Go's own constructor runs. It has no priority and is linked
// first, which puts it between these two.

#include <pthread.h>
#include <signal.h>

static sigset_t host_mask;

__attribute__((constructor(101))) static void block_signals(void) {
	sigset_t all;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &host_mask);
}

__attribute__((constructor)) static void restore_signals(void) {
	pthread_sigmask(SIG_SETMASK, &host_mask, NULL);
}
