// Operations with a symmetric key or none, whole or in parts.

#include "front.h"

void operation_end(struct operation *op) {
	if (op->started)
		op->started(op->session, NULL, 0); // which cancels it
	if (op->own_key)
		p11->C_DestroyObject(op->session, op->own_key);
	*op = (struct operation){.session = op->session};
}

int operation_start(struct session *s, enum part part, starter *start, CK_MECHANISM *mechanism, CK_ULONG type, struct secret key) {
	struct operation *op = &s->operations[part];
	operation_end(op);
	if (!op->session)
		TRY(translate(p11->C_OpenSession(s->slot, CKF_SERIAL_SESSION, 0, 0, &op->session), s->failure));
	int code = part == HASH ? translate(start(op->session, mechanism, 0), s->failure) : key_start(s, op, start, mechanism, type, key);
	if (code)
		operation_end(op);
	else
		op->started = start;
	return code;
}

int operation_settle(struct session *s, enum part part, CK_ULONG rv, bool last) {
	struct operation *op = &s->operations[part];
	if (rv != CKR_OK || last) {
		if (rv != CKR_BUFFER_TOO_SMALL)
			op->started = NULL;
		operation_end(op);
	}
	return translate(rv, s->failure);
}

// An empty output may be NULL, which PKCS#11 would take as asking for the length.
int operation_step(struct session *s, enum part part, stepper *step, const CK_BYTE *in, unsigned in_size, CK_BYTE *out,
                   CK_ULONG room, unsigned *out_size) {
	struct operation *op = &s->operations[part];
	REFUSE(!op->started, SDR_STEPERR);
	REFUSE(!is_input(in, in_size, MAX_DATA), SDR_INARGERR);
	REFUSE((!out && room) || !out_size, SDR_OUTARGERR);
	op->taken += in_size;
	TRY(operation_settle(s, part, step(op->session, IN(in), in_size, out ? out : IN(""), &room), part == WHOLE));
	*out_size = room;
	return SDR_OK;
}

int operation_finish(struct session *s, enum part part, __typeof__(p11->C_SignFinal) finish, CK_BYTE *out, CK_ULONG room,
                     unsigned *out_size) {
	REFUSE(!s->operations[part].started, SDR_STEPERR);
	REFUSE(!out || !out_size, SDR_OUTARGERR);
	TRY(operation_settle(s, part, finish(s->operations[part].session, out, &room), true));
	*out_size = room;
	return SDR_OK;
}
