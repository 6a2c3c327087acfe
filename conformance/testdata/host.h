// What the test programs share: loading a module, logging in and signing.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <p11-kit/pkcs11.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "warphsm.h"

#define REQUIRE(condition) \
	((condition) ? (void)0 : (fprintf(stderr, "line %d in %d: not %s\n", __LINE__, getpid(), #condition), _exit(1)))
#define EXPECT(call, want)                                                                         \
	do {                                                                                           \
		CK_RV rv = (call);                                                                         \
		if (rv != (want))                                                                          \
			fprintf(stderr, "line %d in %d: %s gave 0x%lx\n", __LINE__, getpid(), #call, rv), _exit(1); \
	} while (0)
#define OK(call) EXPECT(call, CKR_OK)

// IN_CHILD makes a call in a forked child, and waits for that to end well.
#define IN_CHILD(call)                                                 \
	do {                                                               \
		int status;                                                    \
		pid_t child = fork();                                          \
		if (child == 0)                                                \
			alarm(120), call, _exit(0);                                \
		REQUIRE(waitpid(child, &status, 0) == child && status == 0);   \
	} while (0)

// SCENE, in main, plays the function that the second argument names.
#define SCENE(name) if (strcmp(argv[2], #name) == 0) return name(), 0

static inline double now(void) {
	struct timespec t;
	clock_gettime(CLOCK_MONOTONIC, &t);
	return t.tv_sec + t.tv_nsec * 1e-9;
}

// in_threads gives each thread its number from first on, and waits for all.
static inline void in_threads(long first, int count, void *(*work)(void *)) {
	pthread_t threads[count];
	for (int i = 0; i < count; i++)
		REQUIRE(pthread_create(&threads[i], NULL, work, (void *)(first + i)) == 0);
	for (int i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
}

static CK_FUNCTION_LIST *p11;

static inline void *load(const char *path) {
	void *library = dlopen(path, RTLD_NOW);
	REQUIRE(library);
	OK(((CK_C_GetFunctionList)dlsym(library, "C_GetFunctionList"))(&p11));
	return library;
}

static const WARPHSM_FUNCTION_LIST *vendor;

// load_warphsm is load that also finds the vendor interface.
static inline void *load_warphsm(const char *path) {
	void *library = load(path), **interface;
	OK(((CK_RV(*)(const char *, void *, void ***, CK_FLAGS))dlsym(library, "C_GetInterface"))(WARPHSM_INTERFACE, NULL, &interface, 0));
	vendor = interface[1];
	return library;
}

static inline CK_SESSION_HANDLE open_session(void) {
	CK_SLOT_ID slots[8];
	CK_ULONG count = 8;
	CK_SESSION_HANDLE session;
	OK(p11->C_GetSlotList(CK_TRUE, slots, &count));
	OK(p11->C_OpenSession(slots[0], CKF_SERIAL_SESSION | CKF_RW_SESSION, NULL, NULL, &session));
	return session;
}

static inline CK_SESSION_HANDLE log_in(void) {
	CK_C_INITIALIZE_ARGS arguments = {.flags = CKF_OS_LOCKING_OK};
	OK(p11->C_Initialize(&arguments));
	CK_SESSION_HANDLE session = open_session();
	OK(p11->C_Login(session, CKU_USER, (CK_BYTE *)"123456", 6));
	return session;
}

// find returns the token's first object of a class.
static inline CK_OBJECT_HANDLE find(CK_SESSION_HANDLE session, CK_OBJECT_CLASS class) {
	CK_OBJECT_HANDLE object;
	CK_ULONG count;
	OK(p11->C_FindObjectsInit(session, &(CK_ATTRIBUTE){CKA_CLASS, &class, sizeof class}, 1));
	OK(p11->C_FindObjects(session, &object, 1, &count));
	OK(p11->C_FindObjectsFinal(session));
	REQUIRE(count == 1);
	return object;
}

static CK_BYTE digest[32] = {1};

static inline void sign(CK_SESSION_HANDLE session, CK_MECHANISM_TYPE type, CK_OBJECT_HANDLE key, CK_BYTE signature[64]) {
	CK_ULONG length = 64;
	OK(p11->C_SignInit(session, &(CK_MECHANISM){type, NULL, 0}, key));
	OK(p11->C_Sign(session, digest, sizeof digest, signature, &length));
}

static inline void verify(CK_SESSION_HANDLE session, CK_MECHANISM_TYPE type, CK_OBJECT_HANDLE key, CK_BYTE signature[64]) {
	OK(p11->C_VerifyInit(session, &(CK_MECHANISM){type, NULL, 0}, key));
	OK(p11->C_Verify(session, digest, sizeof digest, signature, 64));
}
