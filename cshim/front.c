// The exported functions. Each forwards to the Go runtime that belongs to this process: the one
// that was loaded, or in a forked child, that of a copy of the library (see image.c).

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

#include "_cgo_export.h"
#include "front.h"
#include "lists.h"

// A runtime is the way into one Go runtime.
#define FIELD(name, params, args) __typeof__(go##name) *name;
#define ENTRY(name, params, args) go##name,
static const struct runtime {
	struct origin *origin;
	void (*admit)(void);
	EXPORTS(FIELD, SKIP) FUNCTIONS_WARPHSM(FIELD)
} own = {&origin, goAdmit, EXPORTS(ENTRY, SKIP) FUNCTIONS_WARPHSM(ENTRY)};

// A copy hands over its runtime through an interface that no list shows.
static const CK_INTERFACE runtime_interface = {"WarpHSM runtime", (void *)&own, 0};

// current is NULL in a child until its C_Initialize.
static const struct runtime *_Atomic current = &own;
static pthread_mutex_t loading = PTHREAD_MUTEX_INITIALIZER;

static void after_fork(void) {
	current = NULL;
	origin.forked = true;
	pthread_mutex_init(&loading, NULL);
	threads_after_fork();
}

__attribute__((constructor)) static void watch_forks(void) { pthread_atfork(NULL, NULL, after_fork); }

static const struct runtime *load_runtime(void) {
	void *copy = image_load_copy();
	if (!copy)
		return NULL;
	__typeof__(C_GetInterface) *get = dlsym(copy, "C_GetInterface");
	CK_INTERFACE *found;
	if (!get || get(runtime_interface.pInterfaceName, NULL, (void **)&found, 0) != CKR_OK)
		return NULL;
	const struct runtime *fresh = found->pFunctionList;
	*fresh->origin = origin;
	return fresh;
}

static const struct runtime *start_runtime(void) {
	pthread_mutex_lock(&loading);
	if (!current)
		current = load_runtime();
	pthread_mutex_unlock(&loading);
	return current;
}

// The compiler folds the comparison of names.
#define FORWARD(name, params, args)                                        \
	CK_ULONG name params {                                                 \
		bool starts = strcmp(#name, "C_Initialize") == 0;                  \
		const struct runtime *go = starts ? start_runtime() : current;     \
		if (!go)                                                           \
			return starts ? CKR_GENERAL_ERROR : CKR_CRYPTOKI_NOT_INITIALIZED; \
		threads_admit(go->admit);                                          \
		return go->name args;                                              \
	}
#define FORWARD_UNEXPORTED(name, params, args) static FORWARD(name, params, args)
EXPORTS(FORWARD, SKIP)
FUNCTIONS_WARPHSM(FORWARD_UNEXPORTED)

static const CK_INTERFACE *unlisted(const char *name) {
	return strcmp(name, runtime_interface.pInterfaceName) == 0 ? &runtime_interface : NULL;
}
