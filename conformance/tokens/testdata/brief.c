// Signs three times and ends without logging out, as programs on libp11 do: brief LIBRARY.

#include "pairs.h"

int main(int argc, char **argv) {
	REQUIRE(argc == 2);
	load(argv[1]);
	CK_SESSION_HANDLE session = log_in();
	for (int i = 0; i < 3; i++)
		use(session, CKM_SM2, find_pair(session, "sm2"));
	// A child's exit must not log its parent's uses.
	int status;
	if (fork() != 0)
		REQUIRE(wait(&status) > 0 && status == 0);
}
