// What the C front and its Go side share.

#ifndef FRONT_H
#define FRONT_H

#include <stdbool.h>
#include <stddef.h>

// PATIENCE_SECONDS is how long the host waits for Go, as it loads the library and as it exits.
enum { PATIENCE_SECONDS = 2 };

// A setting is a variable that the library has read from the environment.
struct setting {
	struct setting *next;
	char *name, *value;
};

// An origin is what a forked child's copy of the library inherits from the library that was loaded.
struct origin {
	char *path;
	struct setting *settings;
	bool forked;
};

extern struct origin origin;

// origin_getenv reads the host's present environment, which Go's copy does not follow. In a forked
// child, a variable that is missing keeps the parent's value: nginx clears its workers' environment.
const char *origin_getenv(const char *name);

// origin_remember records a variable for forked children. One thread calls it at a time.
void origin_remember(const char *name, const char *value);

// image_load_copy loads the library a second time, with a Go runtime of its own, and returns its
// dlopen handle. If it cannot, it writes the reason to the log and returns NULL.
void *image_load_copy(void);

// limit_restore gives the host its limit of open files back, once Go has started.
void limit_restore(void);

// log_write writes a line to the log, and raises no SIGPIPE.
void log_write(int file, const char *text, size_t size);

// threads_admit comes before each call. It has a new thread call a function of the runtime that does nothing.
void threads_admit(void (*enter_runtime)(void));
void threads_after_fork(void);

#endif
