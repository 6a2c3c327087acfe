// The PKCS#11 library, the choice of a token, and the meaning of its codes.

#include <dlfcn.h>
#include <libgen.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "front.h"

const struct function_list *p11;
const WARPHSM_FUNCTION_LIST *vendor;

bool complain(const char *format, ...) {
	const char *path = secure_getenv("WARPHSM_LOG");
	FILE *log = !path ? NULL : strcmp(path, "stderr") == 0 ? stderr : fopen(path, "ae");
	if (!log)
		return false;
	char cause[256];
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(cause, sizeof cause, format, arguments);
	va_end(arguments);
	fprintf(log, "level=ERROR msg=SDF_OpenDevice pid=%d cause=\"%s\"\n", getpid(), cause);
	if (log != stderr)
		fclose(log);
	return false;
}

// A run path would miss the folder when this library is reached through a link, or the host intercepts dlopen.
static void *open_beside(const char *name) {
	Dl_info self;
	char folder[PATH_MAX], path[2 * PATH_MAX];
	bool beside = !strchr(name, '/') && dladdr(&p11, &self) && realpath(self.dli_fname, folder) &&
	              snprintf(path, sizeof path, "%s/%s", dirname(folder), name) > 0 && access(path, F_OK) == 0;
	return dlopen(beside ? path : name, RTLD_NOW);
}

static bool load(void) {
	const char *name = secure_getenv("WARPHSM_MODULE");
	void *library = open_beside(name && *name ? name : "libwarphsm.so");
	CK_ULONG (*get)(const char *, CK_VERSION *, CK_INTERFACE **, CK_ULONG) = library ? dlsym(library, "C_GetInterface") : NULL;
	CK_INTERFACE *standard, *own;
	if (!get)
		return complain("cannot load the PKCS#11 library: %s", dlerror());
	if (get("PKCS 11", NULL, &standard, 0) != CKR_OK || get(WARPHSM_INTERFACE, NULL, &own, 0) != CKR_OK)
		return complain("WARPHSM_MODULE does not name a library of WarpHSM");
	vendor = own->pFunctionList;
	__atomic_store_n(&p11, standard->pFunctionList, __ATOMIC_RELEASE);
	return true;
}

// The library is never finalised, since the host may be using it too. Threads that race here store the same.
bool library_start(void) {
	if (!__atomic_load_n(&p11, __ATOMIC_ACQUIRE) && !load())
		return false;
	CK_ULONG rv = p11->C_Initialize(&(CK_C_INITIALIZE_ARGS){.flags = CKF_OS_LOCKING_OK});
	return rv == CKR_OK || rv == CKR_CRYPTOKI_ALREADY_INITIALIZED || complain("the library did not start: run 'warphsm doctor'");
}

static bool is_padded(const CK_BYTE *field, size_t size, const char *text, int (*compare)(const char *, const char *, size_t)) {
	while (size > 0 && field[size - 1] == ' ')
		size--;
	return strlen(text) == size && compare((const char *)field, text, size) == 0;
}

// As in the command, a label wins over a serial number or a slot that is spelt the same.
static int rank(CK_ULONG slot, const char *name) {
	CK_TOKEN_INFO token;
	char number[24];
	snprintf(number, sizeof number, "%lu", slot);
	bool read = p11->C_GetTokenInfo(slot, &token) == CKR_OK;
	if (read && !(token.flags & CKF_TOKEN_INITIALIZED))
		return 0;
	if (!name || !*name || (read && is_padded(token.label, sizeof token.label, name, strncmp)))
		return 2;
	return strcmp(name, number) == 0 || (read && is_padded(token.serialNumber, sizeof token.serialNumber, name, strncasecmp));
}

// Several matches are refused: a PIN tried on the wrong token would count toward locking it.
bool find_slot(CK_ULONG *slot) {
	CK_ULONG count = 0, matches = 0, *slots = NULL;
	bool listed = p11->C_GetSlotList(true, NULL, &count) == CKR_OK && (slots = calloc(count, sizeof *slots)) &&
	              p11->C_GetSlotList(true, slots, &count) == CKR_OK;
	int best = 1;
	for (CK_ULONG i = 0; listed && i < count; i++) {
		int found = rank(slots[i], secure_getenv("WARPHSM_TOKEN"));
		if (found >= best) {
			matches = found == best ? matches + 1 : 1;
			best = found;
			*slot = slots[i];
		}
	}
	free(slots);
	if (!listed)
		return complain("cannot list the tokens");
	return matches == 1 || complain("%lu tokens match: set WARPHSM_TOKEN to a label that 'warphsm token list' shows", matches);
}

int translate(CK_ULONG rv, int otherwise) {
	switch (rv) {
	case CKR_OK:
		return SDR_OK;
	case CKR_KEY_HANDLE_INVALID:
	case CKR_OBJECT_HANDLE_INVALID:
	case CKR_WRAPPING_KEY_HANDLE_INVALID:
	case CKR_UNWRAPPING_KEY_HANDLE_INVALID:
		return SDR_KEYNOTEXIST;
	case CKR_KEY_FUNCTION_NOT_PERMITTED:
	case CKR_USER_NOT_LOGGED_IN:
		return SDR_PARDENY;
	case CKR_PIN_INCORRECT:
	case CKR_PIN_LEN_RANGE:
		return SDR_PRKRERR;
	case CKR_KEY_TYPE_INCONSISTENT:
	case CKR_WRAPPING_KEY_TYPE_INCONSISTENT:
	case CKR_UNWRAPPING_KEY_TYPE_INCONSISTENT:
		return SDR_KEYTYPEERR;
	case CKR_ATTRIBUTE_VALUE_INVALID:
	case CKR_TEMPLATE_INCOMPLETE:
	case CKR_TEMPLATE_INCONSISTENT:
	case CKR_KEY_SIZE_RANGE:
		return SDR_KEYERR;
	case CKR_ARGUMENTS_BAD:
	case CKR_MECHANISM_PARAM_INVALID:
	case CKR_DATA_INVALID:
	case CKR_DATA_LEN_RANGE:
	case CKR_ENCRYPTED_DATA_LEN_RANGE:
	case CKR_WRAPPED_KEY_LEN_RANGE:
		return SDR_INARGERR;
	case CKR_ENCRYPTED_DATA_INVALID:
	case CKR_WRAPPED_KEY_INVALID:
		return SDR_ENCDATAERR;
	case CKR_MECHANISM_INVALID:
		return SDR_ALGNOTSUPPORT;
	case CKR_OPERATION_NOT_INITIALIZED:
		return SDR_STEPERR;
	case CKR_HOST_MEMORY:
	case CKR_DEVICE_MEMORY:
		return SDR_NOBUFFER;
	case CKR_DEVICE_REMOVED:
	case CKR_TOKEN_NOT_PRESENT:
	case CKR_SESSION_HANDLE_INVALID:
	case CKR_CRYPTOKI_NOT_INITIALIZED:
		return SDR_COMMFAIL;
	case CKR_DEVICE_ERROR:
		return SDR_HARDFAIL;
	default:
		return otherwise;
	}
}
