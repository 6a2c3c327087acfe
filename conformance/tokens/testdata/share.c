// Eight processes of eight threads share a token: share LIBRARY ROUNDS.
// Each thread makes a pair for a thread of the next process, which uses it and destroys it.

#include "pairs.h"

#include <semaphore.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>

enum { PROCESSES = 8, THREADS = 8, WORKERS = PROCESSES * THREADS };

static struct mailbox {
	sem_t made, gone;
	char label[32];
} *mailboxes;
static int rounds;

static void await(sem_t *news) {
	while (sem_wait(news) != 0) {
	}
}

static void consume(CK_SESSION_HANDLE session, struct mailbox *from) {
	await(&from->made);
	struct pair pair = find_pair(session, from->label);
	use(session, CKM_SM2, pair);
	OK(p11->C_SetAttributeValue(session, pair.public, &(CK_ATTRIBUTE)LABEL("spent"), 1));
	OK(p11->C_DestroyObject(session, pair.private));
	sem_post(&from->gone);
}

static void *work(void *number) {
	long worker = (long)number;
	struct mailbox *own = &mailboxes[worker];
	CK_SESSION_HANDLE session = open_session();
	for (int round = 0; round < rounds; round++) {
		struct pair pair;
		snprintf(own->label, sizeof own->label, "%ld/%d", worker, round);
		OK(generate(session, CKM_SM2_KEY_PAIR_GEN, own->label, &pair));
		use(session, CKM_SM2, pair);
		sem_post(&own->made);
		consume(session, &mailboxes[(worker + THREADS) % WORKERS]);
		await(&own->gone);

		EXPECT(p11->C_SignInit(session, MECHANISM(CKM_SM2), pair.private), CKR_KEY_HANDLE_INVALID);
		char label[32] = "";
		OK(p11->C_GetAttributeValue(session, pair.public, &(CK_ATTRIBUTE)ATTRIBUTE(CKA_LABEL, label), 1));
		REQUIRE(strcmp(label, "spent") == 0 && !labelled(session, CKO_PUBLIC_KEY, own->label));
		OK(p11->C_DestroyObject(session, pair.public));
	}
	return NULL;
}

static void run_process(const char *library, long process) {
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	load(library);
	log_in();
	in_threads(process * THREADS, THREADS, work);
	OK(p11->C_Finalize(NULL));
	exit(0);
}

int main(int argc, char **argv) {
	REQUIRE(argc == 3);
	rounds = atoi(argv[2]);
	mailboxes = mmap(NULL, WORKERS * sizeof *mailboxes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	for (int i = 0; i < WORKERS; i++)
		REQUIRE(sem_init(&mailboxes[i].made, 1, 0) == 0 && sem_init(&mailboxes[i].gone, 1, 0) == 0);
	for (int i = 0; i < PROCESSES; i++)
		if (fork() == 0)
			run_process(argv[1], i);
	for (int status, i = 0; i < PROCESSES; i++)
		REQUIRE(wait(&status) > 0 && status == 0);
}
