// A host that Go could not live in: light LIBRARY SCENE. The token has an SM2 key.
// At each "restart" that it prints, the test restarts the server and then sends a line.

#include "host.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>

static const char *path;
static void *library;
static CK_SESSION_HANDLE session;

static void work(CK_OBJECT_HANDLE key) {
	CK_BYTE signature[64];
	sign(session, CKM_SM2, key, signature);
	verify(session, CKM_SM2, find(session, CKO_PUBLIC_KEY), signature);
}

static CK_OBJECT_HANDLE start(void) {
	session = log_in();
	CK_OBJECT_HANDLE key = find(session, CKO_PRIVATE_KEY);
	work(key);
	return key;
}

static void restart(void) { REQUIRE(puts("restart") >= 0 && fflush(stdout) == 0 && getchar() == '\n'); }

static void close_all(void) {
	for (int file = 3; file < 256; file++)
		close(file);
}

static int open_files(void) {
	int count = 0;
	for (int file = 0; file < 256; file++)
		count += fcntl(file, F_GETFD) >= 0;
	return count;
}

// The child has no environment, no /proc, no socket's path, and no right to a thread.
static void jailed_child(void) {
	EXPECT(p11->C_CloseSession(session), CKR_CRYPTOKI_NOT_INITIALIZED);
	REQUIRE(mkdir("jail", 0700) == 0 && chroot("jail") == 0 && chdir("/") == 0 && clearenv() == 0);
	REQUIRE(setrlimit(RLIMIT_NPROC, &(struct rlimit){0, 0}) == 0);
	CK_OBJECT_HANDLE key = start();
	restart();
	work(key);
	close_all();
	work(key);
}

static void jail(void) {
	CK_OBJECT_HANDLE key = start();
	IN_CHILD(jailed_child());
	work(key);
}

static void reused_descriptors(void) {
	CK_OBJECT_HANDLE key = start();
	for (int round = 0; round < 3; round++) {
		int ends[2];
		close_all();
		REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);
		usleep(round == 0 ? 1200000 : 1000); // past a sweep of the server's
		if (round < 2)
			work(key);
		else
			OK(p11->C_Finalize(NULL));
		for (int i = 0; i < 2; i++)
			REQUIRE(read(ends[i], digest, 1) < 0 && fcntl(ends[i], F_GETFD) >= 0);
	}
	start();
}

static void unloading(void) {
	int before = open_files();
	for (int round = 0; round < 3; round++) {
		start();
#ifdef __GLIBC__ // musl never unloads
		if (round == 0)
#endif
			OK(p11->C_Finalize(NULL));
		REQUIRE(dlclose(library) == 0 && open_files() == before);
		IN_CHILD(close_all()); // no handler of fork is left behind
		library = load(path);
	}
}

static void broken_log(void) {
	start();
	int ends[2];
	REQUIRE(pipe(ends) == 0 && dup2(ends[1], STDERR_FILENO) >= 0 && close(ends[0]) == 0 && signal(SIGPIPE, SIG_DFL) != SIG_ERR);
	EXPECT(p11->C_CloseSession(9999), CKR_SESSION_HANDLE_INVALID);
}

static CK_OBJECT_HANDLE generate(void) {
	CK_OBJECT_HANDLE key;
	OK(p11->C_GenerateKey(session, &(CK_MECHANISM){CKM_SM4_KEY_GEN, NULL, 0}, NULL, 0, &key));
	return key;
}

static void restarts(void) {
	CK_OBJECT_HANDLE key = start(), copy, destroyed, secret = generate();
	CK_SESSION_HANDLE closed = open_session();
	CK_SESSION_INFO info;
	CK_ATTRIBUTE in_session = {CKA_TOKEN, &(CK_BBOOL){CK_FALSE}, 1};
	OK(p11->C_CopyObject(session, key, &in_session, 1, &destroyed));
	OK(p11->C_CopyObject(session, key, &in_session, 1, &copy));
	OK(p11->C_DestroyObject(session, destroyed));
	OK(p11->C_CloseSession(closed));
	for (int round = 0; round < 2; round++) {
		restart();
		work(key), work(copy);
		REQUIRE(open_session() > closed && generate() != secret);
		EXPECT(p11->C_GetSessionInfo(closed, &info), CKR_SESSION_HANDLE_INVALID);
		EXPECT(p11->C_DestroyObject(session, secret), CKR_OBJECT_HANDLE_INVALID);
		EXPECT(p11->C_DestroyObject(session, destroyed), CKR_OBJECT_HANDLE_INVALID);
	}
	OK(p11->C_Logout(session));
	restart();
	OK(p11->C_GetSessionInfo(session, &info));
	REQUIRE(info.state == CKS_RW_PUBLIC_SESSION);
}

static void *keep_working(void *unused) {
	CK_SESSION_HANDLE own = open_session();
	CK_OBJECT_HANDLE key = find(own, CKO_PRIVATE_KEY);
	CK_BYTE signature[64];
	for (int i = 0; i < 200; i++)
		sign(own, CKM_SM2, key, signature);
	verify(own, CKM_SM2, find(own, CKO_PUBLIC_KEY), signature);
	return unused;
}

static void threads(void) {
	start();
	in_threads(0, 16, keep_working);
}

// The input is many times the window, and the output takes its place, at an odd address.
static void large(void) {
	enum { SIZE = 5 << 20 };
	CK_BYTE *memory = malloc(SIZE + 3), *data = memory + 3, iv[16] = {1};
	CK_MECHANISM counter = {CKM_SM4_CBC, iv, sizeof iv};
	CK_ULONG size = SIZE;
	start();
	CK_OBJECT_HANDLE key = generate();
	for (int i = 0; i < SIZE; i++)
		data[i] = i % 251;
	OK(p11->C_EncryptInit(session, &counter, key));
	OK(p11->C_Encrypt(session, data, SIZE, data, &size));
	REQUIRE(size == SIZE && memcmp(data + SIZE - 251, data + SIZE - 502, 251) != 0);
	OK(p11->C_DecryptInit(session, &counter, key));
	OK(p11->C_Decrypt(session, data, SIZE, data, &size));
	for (int i = 0; i < SIZE; i++)
		REQUIRE(data[i] == i % 251);
	free(memory);
}

int main(int argc, char **argv) {
	REQUIRE(argc == 3);
	library = load(path = argv[1]);
	SCENE(jail);
	SCENE(reused_descriptors);
	SCENE(unloading);
	SCENE(broken_log);
	SCENE(restarts);
	SCENE(threads);
	SCENE(large);
	return 2;
}
