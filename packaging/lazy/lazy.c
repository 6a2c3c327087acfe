// The module that p11-kit is told of. Every program that links p11-kit may load it, and most use no token.
// So it loads the library, with Go's threads and signal handlers, only when a call needs a token.

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#pragma GCC visibility push(default)
#include "lists.h"
#pragma GCC visibility pop

enum { CKR_CRYPTOKI_ALREADY_INITIALIZED = 0x191, CKF_OS_LOCKING_OK = 2 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *library;
static const WARPHSM_FUNCTION_LIST *vendor;
// The library is owned if it was started from here, and not by the host itself.
static _Atomic bool initialised, started, owned;

static void after_fork(void) {
	initialised = started = owned = false;
	pthread_mutex_init(&lock, NULL);
}

__attribute__((constructor)) static void watch_forks(void) { pthread_atfork(NULL, NULL, after_fork); }

static const char *setting(const char *name) {
	const char *value = secure_getenv(name);
	return value && *value ? value : NULL;
}

// The home folder is where package config looks for it.
static bool user_has_tokens(void) {
	const char *own = setting("WARPHSM_HOME"), *data = setting("XDG_DATA_HOME"), *user = setting("HOME");
	char home[PATH_MAX];
	snprintf(home, sizeof home, "%s/%s", data ?: user ?: "", data ? "warphsm" : ".local/share/warphsm");
	return own || setting("WARPHSM_SERVER") || ((data || user) && access(home, F_OK) == 0);
}

#define REAL(name) ((__typeof__(name) *)dlsym(library, #name))

// Our run path is our own folder.
static CK_ULONG load(void) {
	CK_INTERFACE *found;
	if (!library && !(library = dlopen(setting("WARPHSM_MODULE") ?: "libwarphsm.so", RTLD_NOW)))
		return CKR_GENERAL_ERROR;
	if (!REAL(C_GetInterface) || REAL(C_GetInterface)(WARPHSM_INTERFACE, NULL, (void **)&found, 0) != CKR_OK)
		return CKR_GENERAL_ERROR;
	vendor = found->pFunctionList;
	CK_ULONG rv = REAL(C_Initialize)(&(CK_C_INITIALIZE_ARGS){.flags = CKF_OS_LOCKING_OK});
	owned = rv == CKR_OK;
	started = owned || rv == CKR_CRYPTOKI_ALREADY_INITIALIZED;
	return started ? CKR_OK : rv;
}

static CK_ULONG start(void) {
	if (started)
		return CKR_OK;
	pthread_mutex_lock(&lock);
	CK_ULONG rv = !initialised ? CKR_CRYPTOKI_NOT_INITIALIZED : started ? CKR_OK : load();
	pthread_mutex_unlock(&lock);
	return rv;
}

static CK_ULONG own_C_Initialize(CK_C_INITIALIZE_ARGS *arguments) {
	if (arguments && arguments->pReserved)
		return CKR_ARGUMENTS_BAD;
	return __atomic_exchange_n(&initialised, true, __ATOMIC_SEQ_CST) ? CKR_CRYPTOKI_ALREADY_INITIALIZED : CKR_OK;
}

static CK_ULONG own_C_Finalize(CK_ULONG reserved) {
	if (reserved)
		return CKR_ARGUMENTS_BAD;
	pthread_mutex_lock(&lock);
	CK_ULONG rv = !initialised ? CKR_CRYPTOKI_NOT_INITIALIZED : owned ? REAL(C_Finalize)(0) : CKR_OK;
	initialised = started = owned = false;
	pthread_mutex_unlock(&lock);
	return rv;
}

// A test compares this with what the library says.
static const CK_INFO about = {{3, 2}, "WarpHSM                         ", 0, "WarpHSM software token          ", {0, 2}};

// These answer without the library where they can, and otherwise return ASK_LIBRARY.
#define ASK_LIBRARY (~0UL)

static CK_ULONG own_C_GetInfo(CK_INFO *info) { return initialised && !started && info ? *info = about, CKR_OK : ASK_LIBRARY; }

static CK_ULONG own_C_GetSlotList(CK_ULONG *count) {
	return initialised && !started && count && !user_has_tokens() ? *count = 0, CKR_OK : ASK_LIBRARY;
}

// The compiler folds the comparison of names.
static inline CK_ULONG answer(const char *name, const uintptr_t *words) {
	if (strcmp(name, "C_Initialize") == 0)
		return own_C_Initialize((void *)words[0]);
	if (strcmp(name, "C_Finalize") == 0)
		return own_C_Finalize(words[0]);
	if (strcmp(name, "C_GetInfo") == 0)
		return own_C_GetInfo((void *)words[0]);
	return strcmp(name, "C_GetSlotList") == 0 ? own_C_GetSlotList((void *)words[2]) : ASK_LIBRARY;
}

// Every parameter is a word, which x86-64 and AArch64 pass to a variadic function as to any other.
#define WORDS(...) (uintptr_t[12]){__VA_ARGS__}
#define FORWARD_TO(real, name, params, args)                                            \
	CK_ULONG name params {                                                              \
		static CK_ULONG (*_Atomic address)(uintptr_t, ...);                             \
		CK_ULONG rv = answer(#name, WORDS args);                                        \
		if (rv != ASK_LIBRARY || (rv = start()) != CKR_OK)                              \
			return rv;                                                                  \
		return (address ?: (address = (CK_ULONG(*)(uintptr_t, ...))(void *)real)) args; \
	}
#define FORWARD(name, params, args) FORWARD_TO(REAL(name), name, params, args)
#define FORWARD_UNEXPORTED(name, params, args) static FORWARD_TO(vendor->name, name, params, args)
EXPORTS(FORWARD, SKIP)
FUNCTIONS_WARPHSM(FORWARD_UNEXPORTED)

static const CK_INTERFACE *unlisted(__attribute__((unused)) const char *name) { return NULL; }
