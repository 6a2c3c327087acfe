// Prints how many SM2 signatures some processes make a second, and their slowest call in microseconds:
//
//	processes LIBRARY single|twin|run|alloc|echo PROCESSES SECONDS [ITEMS]
//
// "echo" counts bare round trips on a Unix socket instead.

#include "host.h"

#include <sys/mman.h>
#include <sys/random.h>
#include <sys/socket.h>

static const char *mode;
static size_t items = 1;
static CK_SESSION_HANDLE session;
static CK_OBJECT_HANDLE key;
static CK_BYTE *digests, *signatures, *statuses;
static int ends[2];

static struct {
	pthread_barrier_t ready;
	struct {
		double rate, slowest;
	} of[1024];
} *results;

static void echo(void) { REQUIRE(write(ends[0], digest, 32) == 32 && read(ends[0], digest, 32) == 32); }

static void standard(void) {
	CK_ULONG length = 64 * items;
	OK(p11->C_SignInit(session, &(CK_MECHANISM){items > 1 ? WARPHSM_TWIN(CKM_SM2) : CKM_SM2, NULL, 0}, key));
	OK(p11->C_Sign(session, digests, 32 * items, signatures, &length));
}

static void batch(void) {
	WARPHSM_COLUMN in = {digests, 32 * items, 32, 32, NULL}, out = {signatures, 64 * items, 64, 64, NULL};
	OK(vendor->Run(session, &(WARPHSM_BATCH){"sm2-sign", items, &key, 1, NULL, 0, NULL, 0, &in, 1, &out, 1, statuses}));
}

static void (*prepare(void))(void) {
	if (strcmp(mode, "echo") == 0) {
		REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
		if (fork() > 0)
			return echo;
		for (close(ends[0]); read(ends[1], digest, 32) == 32 && write(ends[1], digest, 32) == 32;)
			;
		_exit(0);
	}
	session = log_in(), key = find(session, CKO_PRIVATE_KEY);
	if (strcmp(mode, "alloc") == 0)
		OK(vendor->Alloc(97 * items, (void **)&digests));
	else
		REQUIRE((digests = malloc(97 * items)));
	signatures = digests + 32 * items, statuses = signatures + 64 * items;
	for (size_t done = 0; done < 32 * items;)
		done += getrandom(digests + done, 32 * items - done, 0);
	return strcmp(mode, "single") == 0 || strcmp(mode, "twin") == 0 ? standard : batch;
}

static void work(const char *path, int index, double seconds) {
	load_warphsm(path);
	void (*call)(void) = prepare();
	for (double end = now() + seconds / 4; now() < end;)
		call();
	pthread_barrier_wait(&results->ready);
	double start = now(), last = start, slowest = 0;
	for (size_t count = 1; last < start + seconds; count++) {
		if (digests)
			memcpy(digests, &count, sizeof count);
		call();
		double before = last;
		last = now();
		slowest = last - before > slowest ? last - before : slowest;
		results->of[index].rate = count * items / (last - start);
	}
	results->of[index].slowest = slowest;
}

int main(int argc, char **argv) {
	REQUIRE(argc >= 5);
	int count = atoi(argv[3]), status;
	mode = argv[2], items = argc > 5 ? atol(argv[5]) : 1;
	results = mmap(NULL, sizeof *results, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	pthread_barrierattr_t shared;
	REQUIRE(count <= 1024 && pthread_barrierattr_init(&shared) == 0 && pthread_barrierattr_setpshared(&shared, PTHREAD_PROCESS_SHARED) == 0);
	REQUIRE(pthread_barrier_init(&results->ready, &shared, count) == 0);
	for (int i = 0; i < count; i++)
		if (fork() == 0)
			alarm(atof(argv[4]) + 30), work(argv[1], i, atof(argv[4])), _exit(0);
	double rate = 0, slowest = 0;
	for (int i = 0; i < count; i++)
		REQUIRE(wait(&status) > 0 && status == 0);
	for (int i = 0; i < count; i++) {
		rate += results->of[i].rate;
		slowest = results->of[i].slowest > slowest ? results->of[i].slowest : slowest;
	}
	printf("%.0f %.0f\n", rate, slowest * 1e6);
}
