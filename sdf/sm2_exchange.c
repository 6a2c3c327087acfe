// SM2 key exchange, with an index's encryption pair and without confirmations.

#include "front.h"

enum { SPONSOR = 1, RESPONDER = 2 };

static int begin(struct session *s, unsigned index, unsigned bits, const CK_BYTE *id, unsigned id_size,
                 ECCrefPublicKey *public_key, ECCrefPublicKey *ephemeral, struct temporary *state) {
	REFUSE(!is_key_size(bits) || !id || id_size > MAX_ID, SDR_INARGERR);
	TRY(WITH(index, SM2_DECRYPT, CALL(C_DeriveKey, MECHANISM(CKM_SM2_EXCHANGE, id, id_size), numbered, NULL, 0, &state->object)));
	TRY(WITH(index, SM2_DECRYPT, read_point(s, numbered, CKA_EC_POINT, public_key)));
	return read_point(s, state->object, CKA_EXCHANGE_MESSAGE, ephemeral);
}

// The parameter of the second step of CKM_SM2_EXCHANGE.
struct peer {
	CK_BYTE own_role, key[POINT], ephemeral[POINT], confirmation_size, id[MAX_ID];
	size_t size;
};

static int describe(struct peer *peer, int own_role, const CK_BYTE *id, unsigned id_size, const ECCrefPublicKey *key,
                    const ECCrefPublicKey *ephemeral) {
	REFUSE(!id || id_size > MAX_ID, SDR_INARGERR);
	peer->own_role = own_role;
	peer->confirmation_size = 0;
	peer->size = offsetof(struct peer, id) + id_size;
	memcpy(peer->id, id, id_size);
	TRY(point_of(key, peer->key));
	return point_of(ephemeral, peer->ephemeral);
}

static int finish(struct session *s, CK_ULONG state, CK_ULONG size, struct peer *peer, void **handle) {
	REFUSE(!handle, SDR_OUTARGERR);
	TEMPORARY(key);
	TRY(CALL(C_DeriveKey, MECHANISM(CKM_SM2_EXCHANGE, peer, peer->size), state,
	         TEMPLATE(SESSION_KEY(type_of_size(size)), NUMBER(CKA_VALUE_LEN, size)), &key.object));
	return key_keep(s, KEY, &key, size, handle);
}

int SDF_GenerateAgreementDataWithECC(void *session, unsigned index, unsigned bits, const unsigned char *id,
                                     unsigned id_size, ECCrefPublicKey *public_key, ECCrefPublicKey *ephemeral,
                                     void **agreement) {
	ENTER(session, SDR_SKOPERR);
	TEMPORARY(state);
	TRY(begin(s, index, bits, id, id_size, public_key, ephemeral, &state));
	return key_keep(s, AGREEMENT, &state, bits / 8, agreement);
}

int SDF_GenerateKeyWithECC(void *session, const unsigned char *peer_id, unsigned peer_id_size,
                           const ECCrefPublicKey *peer_key, const ECCrefPublicKey *peer_ephemeral, void *agreement,
                           void **handle) {
	ENTER(session, SDR_SKOPERR);
	struct peer peer;
	CK_ULONG state, size;
	TRY(describe(&peer, SPONSOR, peer_id, peer_id_size, peer_key, peer_ephemeral));
	TRY(agreement_state(agreement, &state, &size));
	TRY(finish(s, state, size, &peer, handle));
	key_destroy(agreement, AGREEMENT);
	return SDR_OK;
}

int SDF_GenerateAgreementDataAndKeyWithECC(void *session, unsigned index, unsigned bits, const unsigned char *id,
                                           unsigned id_size, const unsigned char *peer_id, unsigned peer_id_size,
                                           const ECCrefPublicKey *peer_key, const ECCrefPublicKey *peer_ephemeral,
                                           ECCrefPublicKey *public_key, ECCrefPublicKey *ephemeral, void **handle) {
	ENTER(session, SDR_SKOPERR);
	struct peer peer;
	TRY(describe(&peer, RESPONDER, peer_id, peer_id_size, peer_key, peer_ephemeral));
	TEMPORARY(state);
	TRY(begin(s, index, bits, id, id_size, public_key, ephemeral, &state));
	return finish(s, state.object, bits / 8, &peer, handle);
}
