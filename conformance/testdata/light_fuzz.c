// Makes calls through the light client to a server that answers at random: light_fuzz LIBRARY SEED ROUNDS.
// Every argument has an allocation of just its size, so AddressSanitizer sees any step outside one.

#include "host.h"

#include <stdbool.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>

#include "../../light/protocol.h"

static unsigned seed;
static long pieces_taken;

static uint32_t below(uint32_t limit) { return rand_r(&seed) % limit; }

// near mostly stays within a limit, and sometimes goes just or far past it.
static uint64_t near(uint64_t limit) {
	uint64_t odd[] = {limit + 1, -1, UINT32_MAX, -limit, 2 * HALF, 2 * HALF - below(64)};
	return below(12) ? (below(2) ? limit : below(limit % 100000 + 1)) : odd[below(6)];
}

static void scramble(void *bytes, size_t size) {
	for (size_t i = 0; i < size; i++)
		((uint8_t *)bytes)[i] = below(256);
}

// grant is spoilt now and then, and so is its file.
static void *grant(int socket, size_t size) {
	struct grant g = {.greeting = GREETING, .code = below(40) == 0};
	scramble(g.text, TEXT_SIZE), scramble(g.secret, SECRET_SIZE);
	if (below(40) == 0)
		scramble((char *)&g + below(32), 4);
	int file = memfd_create("fuzz", 0), spoilt = below(40) == 0;
	REQUIRE(ftruncate(file, spoilt ? below(size) : size) == 0);
	union {
		struct cmsghdr header;
		char room[CMSG_SPACE(sizeof file)];
	} control = {{.cmsg_len = CMSG_LEN(sizeof file), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS}};
	memcpy(CMSG_DATA(&control.header), &file, sizeof file);
	struct iovec part = {&g, below(40) ? sizeof g : 1 + below(sizeof g)};
	sendmsg(socket, &(struct msghdr){.msg_iov = &part, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = below(40) ? sizeof control : 0}, MSG_NOSIGNAL);
	void *memory = spoilt ? NULL : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
	close(file);
	return memory;
}

static void answer(struct window *w) {
	uint32_t asked = __atomic_load_n(&w->asked, __ATOMIC_SEQ_CST);
	if (asked == w->answered)
		return;
	bool starting = w->function == RESUME || w->function == 0;
	pieces_taken += !w->final && !w->faulted ? w->piece_count : 0;
	w->taken = asked, w->final = starting || below(3) == 0, w->code = starting || below(2) ? 0 : below(0x200);
	w->piece_count = starting ? 0 : below(30) ? below(3) : near(MAX_PIECES);
	for (uint32_t i = 0; i < w->piece_count && i < MAX_PIECES; i++) {
		uint32_t region = below(20) ? below(w->region_count + 1) : near(MAX_REGIONS);
		uint64_t size = w->regions[region % MAX_REGIONS].size, offset = below(4) ? 0 : near(size);
		w->pieces[i] = (struct piece){offset, region, near(size - offset), below(4) ? 0 : near(HALF), below(2)};
	}
	scramble(w->data, 64), scramble(w->text, below(20) ? 8 : TEXT_SIZE);
	__atomic_store_n(&w->answered, asked, __ATOMIC_SEQ_CST);
	syscall(SYS_futex, &w->answered, 1, 1, NULL, NULL, 0);
}

static void *serve(void *listener) {
	for (int socket; (socket = accept((long)listener, NULL, NULL)) >= 0; close(socket)) {
		struct journal *journal = read(socket, &(struct hello){0}, sizeof(struct hello)) > 0 ? grant(socket, JOURNAL_SIZE) : NULL;
		struct window *w = NULL;
		if (journal)
			scramble(journal, sizeof *journal), munmap(journal, JOURNAL_SIZE);
		for (uint32_t word; read(socket, &word, sizeof word) == sizeof word;) {
			if (word == NEW_WINDOW && !w)
				w = grant(socket, sizeof *w);
			else if (w && below(500))
				answer(w);
			else
				break;
		}
		if (w)
			w->closed = CLOSED, syscall(SYS_futex, &w->answered, 1, 1, NULL, NULL, 0), munmap(w, sizeof *w);
	}
	return NULL;
}

static void *owned[64];
static size_t owned_count;

static void *copy_of(const void *bytes, size_t size) { return memcpy(owned[owned_count++] = malloc(size), bytes, size); }
#define HEAP(...) copy_of(__VA_ARGS__, sizeof *(__VA_ARGS__))

static void make_calls(void) {
	static const CK_BYTE zeros[40000];
	CK_BYTE *in = copy_of(zeros, sizeof zeros), *small = copy_of(zeros, 21), *out = copy_of(zeros, 64);
	CK_ULONG *ticket = HEAP(&(CK_ULONG){0});
	CK_GCM_PARAMS gcm = {copy_of(zeros, 12), 12, 96, small, 21, 128};
	CK_ATTRIBUTE inner = {CKA_LABEL, small, 21}, given[] = {{CKA_VALUE, in, sizeof zeros}, {CKA_WRAP_TEMPLATE, HEAP(&inner), sizeof inner}};
	WARPHSM_COLUMN column = {in, sizeof zeros, 32, 32, NULL}, gapped = {out, 64, 8, 16, NULL};
	WARPHSM_BATCH batch = {"sm2-sign", 4, HEAP(&(CK_ULONG){2}), 1, NULL, 0, NULL, 0, HEAP(&column), 1, HEAP(&gapped), 1, copy_of(zeros, 4)};
	p11->C_EncryptInit(1, HEAP(&(CK_MECHANISM){CKM_AES_GCM, HEAP(&gcm), sizeof gcm}), 2);
	p11->C_Encrypt(1, in, sizeof zeros, out, HEAP(&(CK_ULONG){64}));
	p11->C_CreateObject(1, copy_of(given, sizeof given), 2, HEAP(&(CK_ULONG){0}));
	p11->C_GetAttributeValue(1, 2, HEAP(&(CK_ATTRIBUTE){CKA_LABEL, out, 64}), 1);
	p11->C_InitToken(0, small, 21, copy_of("short", 6));
	p11->C_GenerateRandom(1, out, 64);
	vendor->Submit(1, HEAP(&batch), ticket);
	vendor->Wait(1, *ticket, 0);
	p11->C_CloseAllSessions(0);
	p11->C_Finalize(NULL);
	REQUIRE(memcmp(in, zeros, sizeof zeros) == 0 && memcmp(small, zeros, 21) == 0);
}

int main(int argc, char **argv) {
	REQUIRE(argc == 4);
	seed = atoi(argv[2]);
	long listener = socket(AF_UNIX, SOCK_STREAM, 0);
	REQUIRE(bind(listener, (struct sockaddr *)&(struct sockaddr_un){AF_UNIX, "f"}, sizeof(struct sockaddr_un)) == 0 && listen(listener, 8) == 0);
	REQUIRE(setenv("WARPHSM_SERVER", "unix:f", 1) == 0 && setenv("WARPHSM_LOG", "/dev/null", 1) == 0);
	REQUIRE(pthread_create(&(pthread_t){0}, NULL, serve, (void *)listener) == 0);
	load_warphsm(argv[1]);
	for (int round = atoi(argv[3]); round > 0; round--) {
		p11->C_Initialize(NULL);
		make_calls();
		if (p11->C_CloseSession(0) == CKR_CRYPTOKI_NOT_INITIALIZED) // or else a batch may still have them
			while (owned_count > 0)
				free(owned[--owned_count]);
		owned_count = 0;
	}
	printf("%ld\n", pieces_taken), fflush(stdout);
	_exit(0);
}
