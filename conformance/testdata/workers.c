// Forks workers as a web server does, before or after it loads the library. Each prints the label of
// the token that it reaches, and the handle of its first session object.

#include "host.h"

static void work(const char *library) {
	CK_SESSION_INFO about;
	CK_TOKEN_INFO token;
	CK_OBJECT_HANDLE object;
	CK_OBJECT_CLASS class = CKO_DATA;
	if (!p11)
		load(library);
	OK(p11->C_Initialize(NULL));
	CK_SESSION_HANDLE session = open_session();
	OK(p11->C_GetSessionInfo(session, &about));
	OK(p11->C_GetTokenInfo(about.slotID, &token));
	OK(p11->C_CreateObject(session, &(CK_ATTRIBUTE){CKA_CLASS, &class, sizeof class}, 1, &object));
	dprintf(STDOUT_FILENO, "%.32s %lu\n", token.label, object);
}

int main(int argc, char **argv) {
	REQUIRE(argc == 4);
	if (strcmp(argv[2], "after") == 0)
		load(argv[1]);
	for (int left = atoi(argv[3]); left > 0; left--)
		IN_CHILD(work(argv[1]));
}
