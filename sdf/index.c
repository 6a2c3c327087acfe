// Numbered keys, which are found by their labels, and a session's rights to them.

#include <stdio.h>

#include "front.h"

// ChainMaker's adapter for Sansec adds this to the index of an access right.
enum { INDEX_LIMIT = 10000 };

static const struct {
	const char *name;
	CK_ULONG class;
} roles[ROLES] = {
	[SM2_SIGN] = {"sign", CKO_PRIVATE_KEY},           [SM2_VERIFY] = {"sign", CKO_PUBLIC_KEY},
	[SM2_DECRYPT] = {"encrypt", CKO_PRIVATE_KEY},     [SM2_ENCRYPT] = {"encrypt", CKO_PUBLIC_KEY},
	[RSA_SIGN] = {"rsa-sign", CKO_PRIVATE_KEY},       [RSA_VERIFY] = {"rsa-sign", CKO_PUBLIC_KEY},
	[RSA_DECRYPT] = {"rsa-encrypt", CKO_PRIVATE_KEY}, [RSA_ENCRYPT] = {"rsa-encrypt", CKO_PUBLIC_KEY},
	[KEK] = {"kek", CKO_SECRET_KEY},                  [STORED] = {"sm4", CKO_SECRET_KEY},
};

// A right is a password that the token has accepted. The token needs it for each of the index's keys, and
// again after a fork or a failover.
struct right {
	unsigned size; // 0 while it is not held
	CK_BYTE password[MAX_PASSWORD];
};

struct index {
	unsigned number;
	struct numbered {
		CK_ULONG object;
		bool has_password;
	} keys[ROLES];
	CK_ULONG judges[2]; // for each right, the key whose password is checked
	struct right rights[2];
	struct index *next;
};

// An index has one right to its private keys, and one to its secret keys.
static int group_of(enum role role) { return roles[role].class == CKO_SECRET_KEY; }

static struct index **place_of(struct session *s, unsigned number) {
	struct index **place = &s->indexes[number % COUNT(s->indexes)];
	while (*place && (*place)->number != number)
		place = &(*place)->next;
	return place;
}

void indexes_free(struct session *s) {
	for (size_t i = 0; i < COUNT(s->indexes); i++)
		for (struct index *index; (index = s->indexes[i]); free(index)) {
			s->indexes[i] = index->next;
			explicit_bzero(index, sizeof *index);
		}
}

static int unlock(struct session *s, CK_ULONG key, const CK_BYTE *password, unsigned size) {
	return CALL(C_SetAttributeValue, key, TEMPLATE(BYTES(CKA_UNLOCK, password, size)));
}

// Gives the index, in which the key of that role is known.
static int look_up(struct session *s, unsigned number, enum role role, struct index **index) {
	struct index **place = place_of(s, number);
	if ((*index = *place) && (*index)->keys[role].object)
		return SDR_OK;
	char label[32];
	int size = snprintf(label, sizeof label, "sdf-%u-%s", number, roles[role].name);
	CK_ULONG key;
	TRY(find_object(s, TEMPLATE(BYTES(CKA_LABEL, label, size), NUMBER(CKA_CLASS, roles[role].class)), &key));
	REFUSE(!key, SDR_KEYNOTEXIST);
	int code = roles[role].class == CKO_PUBLIC_KEY ? SDR_OK : unlock(s, key, NULL, 0);
	REFUSE(code && code != SDR_PRKRERR, code);
	REFUSE(!*place && !(*place = calloc(1, sizeof **place)), SDR_NOBUFFER);
	*index = *place;
	(*index)->number = number;
	(*index)->keys[role] = (struct numbered){key, code == SDR_PRKRERR};
	return SDR_OK;
}

static void forget_keys(struct session *s, unsigned number) {
	struct index *index = *place_of(s, number);
	if (index) {
		memset(index->keys, 0, sizeof index->keys);
		memset(index->judges, 0, sizeof index->judges);
	}
}

static int prepare(struct session *s, struct use *use, bool locked) {
	struct index *index;
	TRY(look_up(s, use->number, use->role, &index));
	struct right *right = &index->rights[group_of(use->role)];
	use->object = index->keys[use->role].object;
	if (!index->keys[use->role].has_password)
		return SDR_OK;
	REFUSE(!right->size, SDR_PARDENY);
	int code = locked ? unlock(s, use->object, right->password, right->size) : SDR_OK;
	if (code == SDR_PRKRERR) // it has been changed
		explicit_bzero(right, sizeof *right);
	return code == SDR_PRKRERR ? SDR_PARDENY : code;
}

bool use_next(struct session *s, struct use *use) {
	bool again = use->tries++ > 0;
	if (again && (use->tries > 2 || (use->code != SDR_KEYNOTEXIST && use->code != SDR_PARDENY)))
		return false;
	if (again)
		forget_keys(s, use->number);
	return !(use->code = prepare(s, use, again));
}

// The judge is the first key of a class that has a password, or else any.
static int find_judge(struct session *s, unsigned number, enum role first, struct index **index) {
	if ((*index = *place_of(s, number)) && (*index)->judges[group_of(first)])
		return SDR_OK;
	struct numbered judge = {0};
	for (enum role role = first; roles[role].class == roles[first].class && !judge.has_password; role++) {
		int code = look_up(s, number, role, index);
		REFUSE(code && code != SDR_KEYNOTEXIST, code);
		if (!code)
			judge = (*index)->keys[role];
	}
	REFUSE(!judge.object, SDR_KEYNOTEXIST);
	(*index)->judges[group_of(first)] = judge.object;
	return SDR_OK;
}

static int try_password(struct session *s, unsigned number, enum role first, const CK_BYTE *password, unsigned size) {
	struct index *index;
	TRY(find_judge(s, number, first, &index));
	TRY(unlock(s, index->judges[group_of(first)], password, size));
	struct right *right = &index->rights[group_of(first)];
	if ((right->size = size))
		memcpy(right->password, password, size);
	return SDR_OK;
}

static unsigned number_in(unsigned given) { return given / INDEX_LIMIT == 1 ? given - INDEX_LIMIT : given; }

static int get_right(void *session, unsigned number, enum role first, const CK_BYTE *password, unsigned size) {
	ENTER(session, SDR_PRKRERR);
	REFUSE(!is_input(password, size, MAX_PASSWORD), SDR_INARGERR);
	int code = try_password(s, number, first, password, size);
	if (code != SDR_KEYNOTEXIST)
		return code;
	forget_keys(s, number);
	return try_password(s, number, first, password, size);
}

static int release_right(void *session, unsigned number, enum role first) {
	ENTER(session, SDR_UNKNOWERR);
	struct index *index = *place_of(s, number);
	if (!index)
		return find_judge(s, number, first, &index);
	explicit_bzero(&index->rights[group_of(first)], sizeof(struct right));
	return SDR_OK;
}

int SDF_GetPrivateKeyAccessRight(void *session, unsigned index, const unsigned char *password, unsigned size) {
	return get_right(session, number_in(index), SM2_SIGN, password, size);
}

int SDF_ReleasePrivateKeyAccessRight(void *session, unsigned index) { return release_right(session, number_in(index), SM2_SIGN); }

int SDF_GetKEKAccessRight(void *session, unsigned index, const unsigned char *password, unsigned size) {
	return get_right(session, index, KEK, password, size);
}

int SDF_ReleaseKEKAccessRight(void *session, unsigned index) { return release_right(session, index, KEK); }
