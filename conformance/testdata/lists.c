// Checks the library's function lists against NSS's header: each function's place, and, when this
// compiles, its number of parameters.

#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>

#include <nss/pkcs11.h>

#include "../../cshim/functions_gen.h"

#define ARITY(name, params, args) \
	size_t arity_##name params { return sizeof(((CK_FUNCTION_LIST_3_0 *)0)->name args); }
FUNCTIONS_2_40(ARITY, ARITY)
FUNCTIONS_3_0(ARITY, ARITY)

#define PLACE(name, params, args)                     \
	size += sizeof list->name;                        \
	if ((void *)list->name != dlsym(library, #name))  \
		return printf("%s is out of place\n", #name);

// Two functions of the old list are not the exported ones, since they answer as in 2.40.
static int check_2_40(void *library, const CK_FUNCTION_LIST *given) {
	CK_INFO info;
	if (given->C_Initialize(NULL) || given->C_GetInfo(&info) || info.cryptokiVersion.minor != 40)
		return 1;
	CK_FUNCTION_LIST copy = *given, *list = &copy;
	list->C_GetInfo = dlsym(library, "C_GetInfo");
	list->C_GetMechanismInfo = dlsym(library, "C_GetMechanismInfo");
	size_t size = sizeof(void *);
	FUNCTIONS_2_40(PLACE, PLACE)
	return size != sizeof *list || list->version.major != 2 || list->version.minor != 40;
}

static int check_3(void *library, const CK_FUNCTION_LIST_3_0 *given, int minor) {
	CK_INFO info;
	if (given->C_GetInfo(&info) || info.cryptokiVersion.major != 3 || info.cryptokiVersion.minor != minor)
		return 1;
	CK_FUNCTION_LIST_3_0 copy = *given, *list = &copy;
	list->C_GetInfo = dlsym(library, "C_GetInfo");
	list->C_GetMechanismInfo = dlsym(library, "C_GetMechanismInfo");
	size_t size = sizeof(void *);
	FUNCTIONS_2_40(PLACE, PLACE)
	FUNCTIONS_3_0(PLACE, PLACE)
	return size != sizeof *list || list->version.major != 3 || list->version.minor != minor;
}

// NSS's header ends with 3.0, so the functions that follow are named here.
static int check_3_2(void *library, CK_FUNCTION_LIST_3_0 *list) {
	static const char *added[] = {
		"C_EncapsulateKey", "C_DecapsulateKey", "C_VerifySignatureInit", "C_VerifySignature", "C_VerifySignatureUpdate",
		"C_VerifySignatureFinal", "C_GetSessionValidationFlags", "C_AsyncComplete", "C_AsyncGetID", "C_AsyncJoin",
		"C_WrapKeyAuthenticated", "C_UnwrapKeyAuthenticated",
	};
	for (size_t i = 0; i < sizeof added / sizeof *added; i++)
		if (((void **)(list + 1))[i] != dlsym(library, added[i]))
			return printf("%s is out of place\n", added[i]);
	return check_3(library, list, 2);
}

int main(int argc, char **argv) {
	void *library = dlopen(argv[argc - 1], RTLD_NOW);
	CK_FUNCTION_LIST *old;
	CK_INTERFACE *current, *previous;
	return !library || ((CK_C_GetFunctionList)dlsym(library, "C_GetFunctionList"))(&old) ||
	       ((CK_C_GetInterface)dlsym(library, "C_GetInterface"))(NULL, NULL, &current, 0) ||
	       ((CK_C_GetInterface)dlsym(library, "C_GetInterface"))(NULL, &(CK_VERSION){3, 0}, &previous, 0) ||
	       check_2_40(library, old) || check_3(library, previous->pFunctionList, 0) || check_3_2(library, current->pFunctionList);
}
