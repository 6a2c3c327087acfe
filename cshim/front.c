// The exported functions. Each forwards to the Go runtime that belongs to this process: the one
// that was loaded, or in a forked child, that of a copy of the library (see image.c).

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

#include "_cgo_export.h"
#include "front.h"
#include "functions_gen.h"

enum {
	CKR_OK = 0,
	CKR_GENERAL_ERROR = 0x5,
	CKR_ARGUMENTS_BAD = 0x7,
	CKR_BUFFER_TOO_SMALL = 0x150,
	CKR_CRYPTOKI_NOT_INITIALIZED = 0x190,
	MESSAGE_FLAGS = 0x3E, // CKF_MESSAGE_ENCRYPT to CKF_MULTI_MESSAGE
};

#define SKIP(name, params, args)
#define EXPORTS(IN_GO, IN_C) FUNCTIONS_2_40(IN_GO, IN_C) FUNCTIONS_3_0(IN_GO, IN_C)

// A runtime is the way into one Go runtime.
#define FIELD(name, params, args) __typeof__(go##name) *name;
#define ENTRY(name, params, args) go##name,
static const struct runtime {
	struct origin *origin;
	EXPORTS(FIELD, SKIP) FUNCTIONS_WARPHSM(FIELD)
} own = {&origin, EXPORTS(ENTRY, SKIP) FUNCTIONS_WARPHSM(ENTRY)};

// A copy hands over its runtime through an interface that no list shows.
static const CK_INTERFACE runtime_interface = {"WarpHSM runtime", (void *)&own, 0};

// current is NULL in a child until its C_Initialize.
static const struct runtime *_Atomic current = &own;
static pthread_mutex_t loading = PTHREAD_MUTEX_INITIALIZER;

static void after_fork(void) {
	current = NULL;
	origin.forked = true;
	pthread_mutex_init(&loading, NULL);
}

__attribute__((constructor)) static void watch_forks(void) { pthread_atfork(NULL, NULL, after_fork); }

#define DECLARE(name, params, args) CK_ULONG name params;
EXPORTS(DECLARE, DECLARE)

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
		return go->name args;                                              \
	}
#define FORWARD_UNEXPORTED(name, params, args) static FORWARD(name, params, args)
EXPORTS(FORWARD, SKIP)
FUNCTIONS_WARPHSM(FORWARD_UNEXPORTED)

#define POINTER(name, params, args) __typeof__(name) *name;
#define ADDRESS(name, params, args) name,

// A caller of the old list sees the old version, and no flags for functions that its list lacks.
static CK_ULONG get_info_2_40(CK_INFO *info) {
	CK_ULONG rv = C_GetInfo(info);
	if (rv == CKR_OK)
		info->cryptokiVersion = (CK_VERSION){2, 40};
	return rv;
}

static CK_ULONG get_mechanism_info_2_40(CK_ULONG slot, CK_ULONG mechanism, CK_MECHANISM_INFO *info) {
	CK_ULONG rv = C_GetMechanismInfo(slot, mechanism, info);
	if (rv == CKR_OK)
		info->flags &= ~(CK_ULONG)MESSAGE_FLAGS;
	return rv;
}

#pragma GCC diagnostic ignored "-Woverride-init"
static const struct {
	CK_VERSION version;
	FUNCTIONS_2_40(POINTER, POINTER)
} list_2_40 = {
	{2, 40},
	FUNCTIONS_2_40(ADDRESS, ADDRESS)
	.C_GetInfo = get_info_2_40,
	.C_GetMechanismInfo = get_mechanism_info_2_40,
};

static const struct {
	CK_VERSION version;
	EXPORTS(POINTER, POINTER)
} list_3_0 = {{3, 0}, EXPORTS(ADDRESS, ADDRESS)};

static const WARPHSM_FUNCTION_LIST list_warphsm = {{1, 0}, FUNCTIONS_WARPHSM(ADDRESS)};

// The first is the default. None is CKF_INTERFACE_FORK_SAFE, which promises that a child keeps its
// sessions and its login.
static const CK_INTERFACE interfaces[] = {
	{"PKCS 11", (void *)&list_3_0, 0},
	{"PKCS 11", (void *)&list_2_40, 0},
	{WARPHSM_INTERFACE, (void *)&list_warphsm, 0},
};
enum { interface_count = sizeof interfaces / sizeof *interfaces };

CK_ULONG C_GetFunctionList(void **list) {
	if (!list)
		return CKR_ARGUMENTS_BAD;
	*list = (void *)&list_2_40;
	return CKR_OK;
}

CK_ULONG C_GetInterfaceList(CK_INTERFACE *list, CK_ULONG *count) {
	if (!count)
		return CKR_ARGUMENTS_BAD;
	CK_ULONG room = *count;
	*count = interface_count;
	if (!list)
		return CKR_OK;
	if (room < interface_count)
		return CKR_BUFFER_TOO_SMALL;
	memcpy(list, interfaces, sizeof interfaces);
	return CKR_OK;
}

static bool matches(const CK_INTERFACE *offer, const char *name, const CK_VERSION *version, CK_ULONG flags) {
	return (!name || strcmp(name, offer->pInterfaceName) == 0) &&
	       (!version || memcmp(version, offer->pFunctionList, sizeof *version) == 0) && (offer->flags & flags) == flags;
}

CK_ULONG C_GetInterface(char *name, CK_VERSION *version, void **found, CK_ULONG flags) {
	if (!found)
		return CKR_ARGUMENTS_BAD;
	const CK_INTERFACE *match = name && matches(&runtime_interface, name, NULL, 0) ? &runtime_interface : NULL;
	for (int i = 0; !match && i < interface_count; i++)
		if (matches(&interfaces[i], name, version, flags))
			match = &interfaces[i];
	*found = (void *)match;
	return match ? CKR_OK : CKR_ARGUMENTS_BAD;
}
