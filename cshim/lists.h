// The function lists and interfaces, which both libraries offer. One file of each includes this, and
// defines the functions that it declares.

#include <stdbool.h>
#include <string.h>

#include "cryptoki.h"
#include "functions_gen.h"

enum {
	CKR_OK = 0,
	CKR_GENERAL_ERROR = 0x5,
	CKR_ARGUMENTS_BAD = 0x7,
	CKR_BUFFER_TOO_SMALL = 0x150,
	CKR_CRYPTOKI_NOT_INITIALIZED = 0x190,
	MESSAGE_FLAGS = 0x3E, // CKF_MESSAGE_ENCRYPT to CKF_MULTI_MESSAGE
	KEM_FLAGS = 0x30000000, // CKF_ENCAPSULATE and CKF_DECAPSULATE
};

#define SKIP(name, params, args)
#define EXPORTS(IN_GO, IN_C) FUNCTIONS_2_40(IN_GO, IN_C) FUNCTIONS_3_0(IN_GO, IN_C) FUNCTIONS_3_2(IN_GO, IN_C)

#define DECLARE(name, params, args) CK_ULONG name params;
EXPORTS(DECLARE, DECLARE)
#define DECLARE_UNEXPORTED(name, params, args) static DECLARE(name, params, args)
FUNCTIONS_WARPHSM(DECLARE_UNEXPORTED)

// unlisted returns the interface of that name if the library has one that no list shows.
static const CK_INTERFACE *unlisted(const char *name);

#define POINTER(name, params, args) __typeof__(name) *name;
#define ADDRESS(name, params, args) name,

// A caller of an older list sees that version, and no flags for functions that its list lacks.
#define OLDER_LIST(major, minor, FUNCTIONS, lacking)                                                                    \
	static CK_ULONG get_info_##major##_##minor(CK_INFO *info) {                                                         \
		CK_ULONG rv = C_GetInfo(info);                                                                                  \
		if (rv == CKR_OK)                                                                                               \
			info->cryptokiVersion = (CK_VERSION){major, minor};                                                         \
		return rv;                                                                                                      \
	}                                                                                                                   \
	static CK_ULONG get_mechanism_info_##major##_##minor(CK_ULONG slot, CK_ULONG mechanism, CK_MECHANISM_INFO *info) { \
		CK_ULONG rv = C_GetMechanismInfo(slot, mechanism, info);                                                        \
		if (rv == CKR_OK)                                                                                               \
			info->flags &= ~(CK_ULONG)(lacking);                                                                        \
		return rv;                                                                                                      \
	}                                                                                                                   \
	static const struct {                                                                                               \
		CK_VERSION version;                                                                                             \
		FUNCTIONS(POINTER, POINTER)                                                                                     \
	} list_##major##_##minor = {                                                                                        \
		{major, minor},                                                                                                 \
		FUNCTIONS(ADDRESS, ADDRESS)                                                                                     \
		.C_GetInfo = get_info_##major##_##minor,                                                                        \
		.C_GetMechanismInfo = get_mechanism_info_##major##_##minor,                                                     \
	};

#pragma GCC diagnostic ignored "-Woverride-init"
#define UP_TO_3_0(IN_GO, IN_C) FUNCTIONS_2_40(IN_GO, IN_C) FUNCTIONS_3_0(IN_GO, IN_C)
OLDER_LIST(2, 40, FUNCTIONS_2_40, MESSAGE_FLAGS | KEM_FLAGS)
OLDER_LIST(3, 0, UP_TO_3_0, KEM_FLAGS)

static const struct {
	CK_VERSION version;
	EXPORTS(POINTER, POINTER)
} list_3_2 = {{3, 2}, EXPORTS(ADDRESS, ADDRESS)};

static const WARPHSM_FUNCTION_LIST list_warphsm = {{1, 0}, FUNCTIONS_WARPHSM(ADDRESS)};

// The first is the default. None is CKF_INTERFACE_FORK_SAFE, which promises that a child keeps its
// sessions and its login.
static const CK_INTERFACE interfaces[] = {
	{"PKCS 11", (void *)&list_3_2, 0},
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
	const CK_INTERFACE *match = name ? unlisted(name) : NULL;
	for (int i = 0; !match && i < interface_count; i++)
		if (matches(&interfaces[i], name, version, flags))
			match = &interfaces[i];
	*found = (void *)match;
	return match ? CKR_OK : CKR_ARGUMENTS_BAD;
}
