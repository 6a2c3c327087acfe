// A host that does what servers do to a module: host LIBRARY SCENE [COUNT]. The token has an SM2 key.

#include "host.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>

static const char *path;
static void *library;
static int count;

// work signs, prints one r for the test to compare, and makes enough garbage for Go to collect.
static void work(CK_SESSION_HANDLE session) {
	CK_BYTE signature[64];
	sign(session, CKM_SM2, find(session, CKO_PRIVATE_KEY), signature);
	verify(session, CKM_SM2, find(session, CKO_PUBLIC_KEY), signature);
	dprintf(STDOUT_FILENO, "%lx\n", *(unsigned long *)memcpy(&(unsigned long){0}, signature, 8));
	static CK_BYTE value[60000];
	CK_OBJECT_CLASS class = CKO_DATA;
	CK_ATTRIBUTE data[] = {{CKA_CLASS, &class, sizeof class}, {CKA_VALUE, value, sizeof value}};
	for (int i = 0; i < 200; i++) {
		CK_OBJECT_HANDLE object;
		OK(p11->C_CreateObject(session, data, 2, &object));
		OK(p11->C_DestroyObject(session, object));
	}
}

static void descend(int generations) {
	CK_INFO info;
	EXPECT(p11->C_GetInfo(&info), CKR_CRYPTOKI_NOT_INITIALIZED);
	EXPECT(p11->C_Finalize(NULL), CKR_CRYPTOKI_NOT_INITIALIZED);
	CK_SESSION_HANDLE session = log_in();
	work(session);
	if (generations > 1)
		IN_CHILD(descend(generations - 1));
	work(session);
	OK(p11->C_Finalize(NULL));
}

static _Atomic int stop;

static void *keep_signing(void *unused) {
	CK_SESSION_HANDLE session = open_session();
	CK_OBJECT_HANDLE key = find(session, CKO_PRIVATE_KEY);
	for (CK_BYTE signature[64]; !stop;)
		sign(session, CKM_SM2, key, signature);
	return unused;
}

static void busy_fork(void) {
	CK_SESSION_HANDLE session = log_in();
	pthread_t threads[2];
	for (int i = 0; i < 2; i++)
		REQUIRE(pthread_create(&threads[i], NULL, keep_signing, NULL) == 0);
	for (int i = 0; i < count; i++)
		IN_CHILD(descend(i == 0 ? 3 : 1));
	stop = 1;
	for (int i = 0; i < 2; i++)
		pthread_join(threads[i], NULL);
	work(session);
}

// The child has lost its environment and the library's file, as after an upgrade under nginx.
static void bare_fork(void) {
	OK(p11->C_Initialize(NULL));
	REQUIRE(unlink(path) == 0 && clearenv() == 0);
	IN_CHILD(descend(1));
}

// The fork comes while Go's runtime is still starting.
static void early_fork(void) { IN_CHILD(descend(1)); }

static void without_memfd(int error) {
	struct sock_filter steps[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_memfd_create, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | error),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
	REQUIRE(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, steps}) == 0);
	EXPECT(p11->C_Initialize(NULL), CKR_GENERAL_ERROR);
}

static void strict_fork(void) {
	OK(p11->C_Initialize(NULL));
	IN_CHILD(without_memfd(EACCES));
}

static void reload(void) {
	for (int i = 0; i < 2; i++) {
		work(log_in());
		OK(p11->C_Finalize(NULL));
		REQUIRE(dlclose(library) == 0);
		library = load(path);
	}
}

// If one of Go's threads took the signal, its default action would end the process.
static void signals(void) {
	work(log_in());
	sigset_t set;
	REQUIRE(pthread_sigmask(SIG_SETMASK, NULL, &set) == 0 && sigisemptyset(&set));
	int wanted[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGALRM}, got;
	for (size_t i = 0; i < sizeof wanted / sizeof *wanted; i++) {
		REQUIRE(sigaddset(&set, wanted[i]) == 0 && pthread_sigmask(SIG_BLOCK, &set, NULL) == 0);
		REQUIRE(kill(getpid(), wanted[i]) == 0 && usleep(10000) == 0);
		REQUIRE(sigwait(&set, &got) == 0 && got == wanted[i]);
	}
}

static void has_file_limit(int soft) {
	struct rlimit limit;
	REQUIRE(getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur == (rlim_t)soft);
}

static void keeps_file_limit(int soft) {
	has_file_limit(soft);
	work(log_in());
	has_file_limit(soft);
}

// The host starts with a soft limit of count, and changes it as soon as the library is loaded.
static void file_limit(void) {
	has_file_limit(count);
	REQUIRE(setrlimit(RLIMIT_NOFILE, &(struct rlimit){count + 1, 2 * count}) == 0);
	IN_CHILD(keeps_file_limit(count + 1));
	keeps_file_limit(count + 1);
}

static void broken_log(void) {
	OK(p11->C_Initialize(NULL));
	int ends[2];
	REQUIRE(pipe(ends) == 0 && dup2(ends[1], STDERR_FILENO) >= 0 && close(ends[0]) == 0);
	EXPECT(p11->C_CloseSession(9999), CKR_SESSION_HANDLE_INVALID);
	signal(SIGPIPE, SIG_DFL);
	EXPECT(p11->C_CloseSession(9999), CKR_SESSION_HANDLE_INVALID);
	IN_CHILD(without_memfd(EACCES));

	// A SIGPIPE of the host's own stays pending.
	sigset_t set;
	REQUIRE(sigemptyset(&set) == 0 && sigaddset(&set, SIGPIPE) == 0 && pthread_sigmask(SIG_BLOCK, &set, NULL) == 0);
	REQUIRE(write(STDERR_FILENO, "x", 1) < 0);
	EXPECT(p11->C_CloseSession(9999), CKR_SESSION_HANDLE_INVALID);
	REQUIRE(sigtimedwait(&set, NULL, &(struct timespec){0}) == SIGPIPE);
}

// The library calls this in place of libc's, which lets a child see the file of its copy.
static int copy_file = -1;

int memfd_create(const char *name, unsigned flags) {
	int file = syscall(SYS_memfd_create, name, flags);
	if (file >= 0)
		copy_file = dup(file);
	return file;
}

// Reading a page of the file would bring it back, so the child works first.
static void weigh_copy(int generations) {
	work(log_in());
	struct stat file;
	REQUIRE(fstat(copy_file, &file) == 0 && file.st_blocks * 512 < file.st_size / 4);
	if (generations > 1)
		IN_CHILD(weigh_copy(generations - 1));
}

// Forked children share the code of the library.
static void light_fork(void) { IN_CHILD(weigh_copy(2)); }

static long resident_kb(void) {
	long pages;
	FILE *statm = fopen("/proc/self/statm", "r");
	REQUIRE(statm && fscanf(statm, "%*d %ld", &pages) == 1 && fclose(statm) == 0);
	return pages * (getpagesize() / 1024);
}

// idle prints the memory after a login and a signature, and the wake-ups in the half second after.
static void idle(void) {
	CK_SESSION_HANDLE session = log_in();
	sign(session, CKM_SM2, find(session, CKO_PRIVATE_KEY), (CK_BYTE[64]){0});
	usleep(200000);
	struct rusage before, after;
	getrusage(RUSAGE_SELF, &before);
	usleep(500000);
	getrusage(RUSAGE_SELF, &after);
	printf("%ld %ld\n", resident_kb(), after.ru_nvcsw - before.ru_nvcsw);
}

int main(int argc, char **argv) {
	REQUIRE(argc >= 3);
	count = argc > 3 ? atoi(argv[3]) : 1;
	library = load(path = argv[1]);
	SCENE(busy_fork);
	SCENE(bare_fork);
	SCENE(early_fork);
	SCENE(strict_fork);
	SCENE(reload);
	SCENE(signals);
	SCENE(idle);
	SCENE(file_limit);
	SCENE(broken_log);
	SCENE(light_fork);
	return 2;
}
