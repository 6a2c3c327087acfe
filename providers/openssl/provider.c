// The provider's entry point, its list of algorithms, and its errors.

#include <p11-kit/p11-kit.h>

#include "provider.h"

enum { REASON = 1 };

bool fail(const struct provider *provider, const char *format, ...) {
	va_list arguments;
	va_start(arguments, format);
	provider->new_error(provider->core);
	provider->set_error(provider->core, REASON, format, arguments);
	va_end(arguments);
	return false;
}

bool check(const struct provider *provider, const char *action, CK_RV rv) {
	return rv == CKR_OK || fail(provider, "cannot %s: %s (PKCS#11 code %#lx)", action, p11_kit_strerror(rv), rv);
}

static const OSSL_ITEM *get_reasons(UNUSED void *provider) {
	static const OSSL_ITEM reasons[] = {{REASON, "WarpHSM"}, {0}};
	return reasons;
}

#define ALGORITHM(names, functions) {names, "provider=warphsm", functions, NULL}

static const OSSL_ALGORITHM *query(UNUSED void *provider, int operation, int *no_cache) {
	static const OSSL_ALGORITHM algorithms[OSSL_OP__HIGHEST + 1][4] = {
		[OSSL_OP_STORE] = {ALGORITHM("pkcs11", store_functions)},
		// One name is enough: OpenSSL tries every decoder of a file whose type of key it does not know.
		[OSSL_OP_DECODER] = {{"SM2", "provider=warphsm,input=pem", decoder_functions, NULL}},
		[OSSL_OP_KEYMGMT] = {ALGORITHM("SM2", curve_key_functions), ALGORITHM("EC", curve_key_functions), ALGORITHM("RSA", rsa_key_functions)},
		[OSSL_OP_SIGNATURE] = {ALGORITHM(OPERATION_NAME, signature_functions)},
		[OSSL_OP_ASYM_CIPHER] = {ALGORITHM(OPERATION_NAME, cipher_functions)},
	};
	*no_cache = 0;
	return operation <= OSSL_OP__HIGHEST && algorithms[operation]->algorithm_names ? algorithms[operation] : NULL;
}

static int get_params(UNUSED void *provider, OSSL_PARAM *params) {
	return param_set_text(params, OSSL_PROV_PARAM_NAME, "WarpHSM") && param_set_int(params, OSSL_PROV_PARAM_STATUS, 1);
}

static void teardown(struct provider *provider) {
	tokens_close(provider);
	free(provider);
}

// A key on the token signs as a key in a file would, so that the same OpenSSL verifies it with no
// option. OpenSSL 4.0 changed the default signer ID to that of GM/T 0009.
static const char *default_id(const OSSL_CORE_HANDLE *core, OSSL_FUNC_core_get_params_fn *get) {
	char *version = NULL;
	OSSL_PARAM params[] = {OSSL_PARAM_utf8_ptr(OSSL_PROV_PARAM_CORE_VERSION, &version, 0), OSSL_PARAM_END};
	return get(core, params) && version && atoi(version) < 4 ? "" : "1234567812345678";
}

__attribute__((visibility("default"))) int OSSL_provider_init(const OSSL_CORE_HANDLE *core, const OSSL_DISPATCH *in,
                                                              const OSSL_DISPATCH **out, void **context) {
	static const OSSL_DISPATCH functions[] = {
		FUNCTION(PROVIDER_QUERY_OPERATION, query),
		FUNCTION(PROVIDER_GET_PARAMS, get_params),
		FUNCTION(PROVIDER_GET_REASON_STRINGS, get_reasons),
		FUNCTION(PROVIDER_TEARDOWN, teardown),
		{0},
	};
	struct provider *provider = calloc(1, sizeof *provider);
	if (!provider)
		return 0;
	provider->core = core;
	for (; in->function_id; in++) {
		if (in->function_id == OSSL_FUNC_CORE_NEW_ERROR)
			provider->new_error = OSSL_FUNC_core_new_error(in);
		if (in->function_id == OSSL_FUNC_CORE_VSET_ERROR)
			provider->set_error = OSSL_FUNC_core_vset_error(in);
		if (in->function_id == OSSL_FUNC_BIO_GETS)
			provider->read_line = OSSL_FUNC_BIO_gets(in);
		if (in->function_id == OSSL_FUNC_CORE_GET_PARAMS)
			provider->default_id = default_id(core, OSSL_FUNC_core_get_params(in));
	}
	*out = functions;
	*context = provider;
	return 1;
}
