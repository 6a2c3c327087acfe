// The steps with PKCS#11 objects that several calls share.

#include "front.h"

void temporary_end(struct temporary *temporary) {
	if (temporary->object)
		p11->C_DestroyObject(temporary->session, temporary->object);
}

void buffer_end(struct buffer *buffer) {
	if (buffer->bytes)
		explicit_bzero(buffer->bytes, buffer->size);
	free(buffer->bytes);
}

int find_object(struct session *s, CK_ATTRIBUTE *template, CK_ULONG count, CK_ULONG *object) {
	TRY(CALL(C_FindObjectsInit, template, count));
	CK_ULONG next, found;
	int code;
	for (*object = 0; !(code = CALL(C_FindObjects, &next, 1, &found)) && found;)
		if (!*object || next < *object)
			*object = next;
	p11->C_FindObjectsFinal(s->p11);
	return code;
}

int read_numbers(struct session *s, CK_ULONG object, CK_ATTRIBUTE *numbers, CK_ULONG count) {
	CK_ATTRIBUTE read[count];
	memcpy(read, numbers, sizeof read);
	TRY(translate(p11->C_GetAttributeValue(s->p11, object, read, count), SDR_KEYERR));
	for (CK_ULONG i = 0; i < count; i++) {
		CK_BYTE *field = (CK_BYTE *)numbers[i].pValue;
		size_t zeros = numbers[i].ulValueLen - read[i].ulValueLen;
		memmove(field + zeros, field, read[i].ulValueLen);
		memset(field, 0, zeros);
	}
	return SDR_OK;
}

int generate_pair(struct session *s, CK_ULONG mechanism, CK_ATTRIBUTE *public, CK_ULONG count, struct temporary *half, struct temporary *private) {
	return CALL(C_GenerateKeyPair, BARE(mechanism), public, count,
	            TEMPLATE(FLAG(CKA_SENSITIVE, false), FLAG(CKA_EXTRACTABLE, true)), &half->object, &private->object);
}

int run(struct session *s, starter *start, stepper *step, CK_ULONG mechanism, CK_ULONG key, const CK_BYTE *in,
        CK_ULONG in_size, CK_BYTE *out, CK_ULONG *out_size) {
	TRY(translate(start(s->p11, BARE(mechanism), key), s->failure));
	s->operations[WHOLE].started = start;
	return operation_settle(s, WHOLE, step(s->p11, IN(in), in_size, out, out_size), true);
}
