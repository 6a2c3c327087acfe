// Changes a token until it is killed or a call fails: churn LIBRARY NAME [FILE_SIZE_LIMIT].
// It prints "made LABEL" for each pair that got CKR_OK, and "gone HANDLE" for each key it destroyed.

#include "pairs.h"

#include <signal.h>
#include <sys/resource.h>

// churn_once also makes a key that it destroys, so that pages are freed, erased and reused.
static CK_RV churn_once(CK_SESSION_HANDLE session, const char *label, int round) {
	struct pair pair;
	CK_OBJECT_HANDLE scrap;
	CK_RV rv = generate(session, CKM_SM2_KEY_PAIR_GEN, label, &pair);
	if (rv != CKR_OK)
		return rv;
	printf("made %s\n", label);
	use(session, CKM_SM2, pair);
	if ((rv = p11->C_SetAttributeValue(session, pair.private, &(CK_ATTRIBUTE){CKA_ID, &round, sizeof round}, 1)) ||
	    (rv = p11->C_GenerateKey(session, MECHANISM(CKM_SM4_KEY_GEN), &(CK_ATTRIBUTE)ATTRIBUTE(CKA_TOKEN, yes), 1, &scrap)) ||
	    (rv = p11->C_DestroyObject(session, scrap)))
		return rv;
	printf("gone %lu\n", scrap);
	if (round % 4 == 3) {
		OK(p11->C_Logout(session));
		OK(p11->C_Login(session, CKU_USER, (CK_BYTE *)"123456", 6));
	}
	return CKR_OK;
}

int main(int argc, char **argv) {
	REQUIRE(argc >= 3);
	setvbuf(stdout, NULL, _IOLBF, 0);
	if (argc > 3) {
		signal(SIGXFSZ, SIG_IGN);
		REQUIRE(setrlimit(RLIMIT_FSIZE, &(struct rlimit){atol(argv[3]), atol(argv[3])}) == 0);
	}
	load(argv[1]);
	printf("loaded %s\n", argv[2]);
	CK_SESSION_HANDLE session = log_in();
	for (int round = 0;; round++) {
		char label[64];
		snprintf(label, sizeof label, "churn %s/%d", argv[2], round);
		CK_RV rv = churn_once(session, label, round);
		if (rv != CKR_OK) {
			// What is there still works, for a new login too.
			OK(p11->C_Logout(session));
			OK(p11->C_Login(session, CKU_USER, (CK_BYTE *)"123456", 6));
			use(session, CKM_SM2, find_pair(session, "sm2"));
			return printf("failed %#lx\n", rv) < 0;
		}
	}
}
