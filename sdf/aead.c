// GCM and CCM.

#include <endian.h>

#include "front.h"

struct context {
	void *key;
	unsigned algorithm;
	const CK_BYTE *iv;
	unsigned iv_size;
	const CK_BYTE *aad;
	unsigned aad_size, tag_size;
};

static CK_BYTE *put_number(CK_BYTE *out, uint64_t number) { return mempcpy(out, &(uint64_t){htole64(number)}, sizeof number); }

static CK_BYTE *put_bytes(CK_BYTE *out, const CK_BYTE *bytes, unsigned size) {
	return mempcpy(put_number(out, size), size ? bytes : out, size);
}

static int start(struct session *s, enum part part, starter *start, const struct context *c) {
	REFUSE(c->algorithm != SGD_SM4_GCM && c->algorithm != SGD_SM4_CCM, unknown_algorithm(c->algorithm));
	REFUSE(!is_input(c->iv, c->iv_size, MAX_KEY) || !is_input(c->aad, c->aad_size, MAX_DATA) || c->tag_size > BLOCK, SDR_INARGERR);
	BUFFER(param, 3 * sizeof(uint64_t) + c->iv_size + c->aad_size);
	put_number(put_bytes(put_bytes(param.bytes, c->iv, c->iv_size), c->aad, c->aad_size), 8 * c->tag_size);
	CK_MECHANISM *mechanism = MECHANISM(c->algorithm == SGD_SM4_GCM ? CKM_SM4_GCM : CKM_SM4_CCM, param.bytes, param.size);
	return operation_start(s, part, start, mechanism, CKK_SM4, HANDLE(c->key));
}

static int check_data(const CK_BYTE *in, unsigned in_size, CK_BYTE *out, unsigned *out_size) {
	REFUSE(!is_input(in, in_size, MAX_DATA - BLOCK), SDR_INARGERR);
	return (out || !in_size) && out_size ? SDR_OK : SDR_OUTARGERR;
}

static int verdict(int code) { return code == SDR_ENCDATAERR ? SDR_MACERR : code; }

int SDF_AuthEnc(void *session, void *key, unsigned algorithm, const unsigned char *iv, unsigned iv_size,
                const unsigned char *aad, unsigned aad_size, const unsigned char *in, unsigned in_size,
                unsigned char *out, unsigned *out_size, unsigned char *tag, unsigned *tag_size) {
	ENTER(session, SDR_SYMOPERR);
	TRY(check_data(in, in_size, out, out_size));
	REFUSE(!tag || !tag_size, SDR_OUTARGERR);
	TRY(start(s, WHOLE, p11->C_EncryptInit, &(struct context){key, algorithm, iv, iv_size, aad, aad_size, BLOCK}));
	BUFFER(sealed, in_size + BLOCK);
	TRY(operation_step(s, WHOLE, p11->C_Encrypt, in, in_size, sealed.bytes, sealed.size, out_size));
	if ((*out_size = in_size))
		memcpy(out, sealed.bytes, in_size);
	memcpy(tag, sealed.bytes + in_size, *tag_size = BLOCK);
	return SDR_OK;
}

int SDF_AuthDec(void *session, void *key, unsigned algorithm, const unsigned char *iv, unsigned iv_size,
                const unsigned char *aad, unsigned aad_size, const unsigned char *tag, const unsigned *tag_size,
                const unsigned char *in, unsigned in_size, unsigned char *out, unsigned *out_size) {
	ENTER(session, SDR_SYMOPERR);
	TRY(check_data(in, in_size, out, out_size));
	REFUSE(!tag || !tag_size, SDR_INARGERR);
	TRY(start(s, WHOLE, p11->C_DecryptInit, &(struct context){key, algorithm, iv, iv_size, aad, aad_size, *tag_size}));
	BUFFER(sealed, in_size + *tag_size);
	memcpy(mempcpy(sealed.bytes, in_size ? in : tag, in_size), tag, *tag_size);
	return verdict(operation_step(s, WHOLE, p11->C_Decrypt, sealed.bytes, sealed.size, out, in_size, out_size));
}

int SDF_AuthEncInit(void *session, void *key, unsigned algorithm, const unsigned char *iv, unsigned iv_size,
                    const unsigned char *aad, unsigned aad_size, unsigned total) {
	ENTER(session, SDR_SYMOPERR);
	TRY(start(s, AUTH_ENCRYPT, p11->C_EncryptInit, &(struct context){key, algorithm, iv, iv_size, aad, aad_size, BLOCK}));
	s->operations[AUTH_ENCRYPT].total = total;
	return SDR_OK;
}

// Callers have room for each part's result only in the call that brings it, and the token's decryption gives
// nothing before the tag. Both modes are counter modes, so encrypting a part again gives its plaintext.
int SDF_AuthDecInit(void *session, void *key, unsigned algorithm, const unsigned char *iv, unsigned iv_size,
                    const unsigned char *aad, unsigned aad_size, const unsigned char *tag, unsigned tag_size,
                    unsigned total) {
	ENTER(session, SDR_SYMOPERR);
	REFUSE(!tag, SDR_INARGERR);
	struct context c = {key, algorithm, iv, iv_size, aad, aad_size, tag_size};
	operation_end(&s->operations[AUTH_DECRYPT]);
	TRY(start(s, AUTH_CHECK, p11->C_DecryptInit, &c));
	TRY(start(s, AUTH_DECRYPT, p11->C_EncryptInit, &c));
	s->operations[AUTH_DECRYPT].total = total;
	memcpy(s->tag, tag, s->tag_size = tag_size);
	return SDR_OK;
}

static int stream(struct session *s, enum part part, const CK_BYTE *in, unsigned in_size, CK_BYTE *out, unsigned *out_size) {
	TRY(operation_step(s, part, p11->C_EncryptUpdate, in, in_size, out, in_size, out_size));
	if (*out_size == in_size)
		return SDR_OK;
	operation_end(&s->operations[part]);
	return SDR_ALGMODNOTSUPPORT;
}

int SDF_AuthEncUpdate(void *session, const unsigned char *in, unsigned in_size, unsigned char *out, unsigned *out_size) {
	ENTER(session, SDR_SYMOPERR);
	return stream(s, AUTH_ENCRYPT, in, in_size, out, out_size);
}

static int feed_check(struct session *s, const CK_BYTE *in, unsigned size) {
	REFUSE(!s->operations[AUTH_DECRYPT].started, SDR_STEPERR);
	return operation_step(s, AUTH_CHECK, p11->C_DecryptUpdate, in, size, NULL, 0, &(unsigned){0});
}

int SDF_AuthDecUpdate(void *session, const unsigned char *in, unsigned in_size, unsigned char *out, unsigned *out_size) {
	ENTER(session, SDR_SYMOPERR);
	TRY(check_data(in, in_size, out, out_size));
	TRY(feed_check(s, in, in_size));
	return stream(s, AUTH_DECRYPT, in, in_size, out, out_size);
}

static int check_total(struct operation *op) {
	if (!op->total || op->total == op->taken)
		return SDR_OK;
	operation_end(op);
	return SDR_INARGERR;
}

// The updates have given all output, so the last two calls write none.
int SDF_AuthEncFinal(void *session, unsigned char *out __attribute__((unused)), unsigned *out_size, unsigned char *tag, unsigned *tag_size) {
	ENTER(session, SDR_SYMOPERR);
	REFUSE(!out_size, SDR_OUTARGERR);
	TRY(check_total(&s->operations[AUTH_ENCRYPT]));
	*out_size = 0;
	return operation_finish(s, AUTH_ENCRYPT, p11->C_EncryptFinal, tag, BLOCK, tag_size);
}

int SDF_AuthDecFinal(void *session, unsigned char *out __attribute__((unused)), unsigned *out_size) {
	ENTER(session, SDR_SYMOPERR);
	REFUSE(!out_size, SDR_OUTARGERR);
	struct operation *op = &s->operations[AUTH_DECRYPT];
	TRY(check_total(op));
	BUFFER(plain, op->taken);
	TRY(feed_check(s, s->tag, s->tag_size));
	operation_end(op);
	*out_size = 0;
	return verdict(operation_finish(s, AUTH_CHECK, p11->C_DecryptFinal, plain.bytes, plain.size, &(unsigned){0}));
}
