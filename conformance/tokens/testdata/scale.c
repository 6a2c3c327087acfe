// For any module: scale LIBRARY fill FIRST LAST makes numbered P-256 pairs, and scale LIBRARY time
// prints the seconds to open the token, to find a key by its label, and to generate a pair.

#include "pairs.h"

enum { TRIES = 51 };

static int compare(const void *a, const void *b) { return (*(double *)a > *(double *)b) - (*(double *)a < *(double *)b); }

static struct pair made[TRIES];

static void find_one(CK_SESSION_HANDLE session, int i) { REQUIRE(i < TRIES && labelled(session, CKO_PRIVATE_KEY, "key 0")); }

static void generate_one(CK_SESSION_HANDLE session, int i) { OK(generate(session, CKM_EC_KEY_PAIR_GEN, "timed", &made[i])); }

// median stops after three tries once two seconds have passed.
static double median(CK_SESSION_HANDLE session, void (*call)(CK_SESSION_HANDLE, int)) {
	double times[TRIES], end = now() + 2;
	int n = 0;
	for (; n < TRIES && (n < 3 || now() < end); n++) {
		double start = now();
		call(session, n);
		times[n] = now() - start;
	}
	qsort(times, n, sizeof *times, compare);
	return times[n / 2];
}

int main(int argc, char **argv) {
	REQUIRE(argc >= 3);
	double start = now();
	load(argv[1]);
	OK(p11->C_Initialize(NULL));
	CK_SESSION_HANDLE session = open_session();
	double opening = now() - start;
	OK(p11->C_Login(session, CKU_USER, (CK_BYTE *)"123456", 6));
	if (argc == 5) {
		for (int i = atoi(argv[3]); i <= atoi(argv[4]); i++) {
			char label[32];
			snprintf(label, sizeof label, "key %d", i);
			OK(generate(session, CKM_EC_KEY_PAIR_GEN, label, made));
		}
	} else {
		printf("%g %g ", opening, median(session, find_one));
		printf("%g\n", median(session, generate_one));
	}
	OK(p11->C_Finalize(NULL));
}
