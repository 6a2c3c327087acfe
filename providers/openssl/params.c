// The little of libcrypto's OSSL_PARAM code that the provider needs.

#include "provider.h"

const OSSL_PARAM *param_find(const OSSL_PARAM *params, const char *name) {
	for (; params && params->key; params++)
		if (strcmp(params->key, name) == 0)
			return params;
	return NULL;
}

int param_int(const OSSL_PARAM *params, const char *name, int otherwise) {
	const OSSL_PARAM *param = param_find(params, name);
	return param && param->data_size == sizeof(int) ? *(int *)param->data : otherwise;
}

// A parameter with no data asks for the size.
static bool copy_out(OSSL_PARAM *param, const void *bytes, size_t size) {
	param->return_size = size;
	if (!param->data)
		return true;
	if (param->data_size < size)
		return false;
	memcpy(param->data, bytes, size);
	return true;
}

bool param_set_int(OSSL_PARAM *params, const char *name, int number) {
	OSSL_PARAM *param = (OSSL_PARAM *)param_find(params, name);
	if (!param)
		return true;
	if (param->data_type != OSSL_PARAM_INTEGER && param->data_type != OSSL_PARAM_UNSIGNED_INTEGER)
		return false;
	int64_t wide = number;
	return param->data_size == sizeof wide ? copy_out(param, &wide, sizeof wide) : copy_out(param, &number, sizeof number);
}

bool param_set_bytes(OSSL_PARAM *params, const char *name, const void *bytes, size_t size) {
	OSSL_PARAM *param = (OSSL_PARAM *)param_find(params, name);
	return !param || (param->data_type == OSSL_PARAM_OCTET_STRING && copy_out(param, bytes, size));
}

bool param_set_text(OSSL_PARAM *params, const char *name, const char *text) {
	OSSL_PARAM *param = (OSSL_PARAM *)param_find(params, name);
	if (!param)
		return true;
	size_t length = strlen(text);
	if (param->data_type == OSSL_PARAM_UTF8_PTR) {
		param->return_size = length;
		if (param->data)
			*(const char **)param->data = text;
		return true;
	}
	if (param->data_type != OSSL_PARAM_UTF8_STRING || !copy_out(param, text, length))
		return false;
	if (param->data && param->data_size > length)
		((char *)param->data)[length] = '\0';
	return true;
}
