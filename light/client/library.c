// The library's state: whether it is initialised, its link, and its batches in the background.

#include <errno.h>
#include <time.h>

#include "client.h"

enum {
	// A client that has had a server looks for the next one for this long, as one over gRPC does.
	OUTAGE_SECONDS = 5,
	RETRY_NS = 50000000,
	MAX_TRIES = 3,
};

// A ticket has the regions of a batch from Submit, for the Wait that stores its results.
struct ticket {
	struct ticket *next;
	uint64_t session, number;
	uint32_t region_count;
	struct region regions[8 + 4 * WARPHSM_MAX_COLUMNS];
};

// lifecycle keeps C_Initialize and C_Finalize apart, and lock guards the rest.
static pthread_mutex_t lifecycle = PTHREAD_MUTEX_INITIALIZER;
pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct link *current; // NULL outside C_Initialize and C_Finalize
static uint64_t last_session, outage_end;
static bool forked, had_server;

// drop_tickets drops all if number is 0.
static void drop_tickets(struct link *link, uint64_t number) {
	for (struct ticket **place = &link->tickets, *t; (t = *place);) {
		if (!number || t->number == number)
			*place = t->next, free(t);
		else
			place = &t->next;
	}
}

static void release(struct link *link) {
	if (--link->users > 0)
		return;
	drop_tickets(link, 0);
	link_close(link);
}

static void leave_server(void) {
	if (last_session < current->journal->last_session)
		last_session = current->journal->last_session;
	disown_allocations(current);
	release(current);
	current = NULL;
}

// resume has the server of a new link carry on from the journal of the current one, if there is one.
static bool resume(struct link *link) {
	uint64_t arguments[MAX_ARGUMENTS] = {0, 0, last_session, link->locked};
	if (link_add_channel(link, &link->idle) != CKR_OK)
		return false;
	if (current) {
		uint64_t size = LOAD(current->journal->size);
		arguments[0] = (uint64_t)current->journal, arguments[1] = size < JOURNAL_SIZE ? size : JOURNAL_SIZE;
		add_region(link->idle, (struct region){arguments[0], arguments[1], INPUT, 0, 0});
	}
	return exchange(link->idle, RESUME, arguments) == CKR_OK;
}

// Once one call has waited an outage out, each of the next tries once.
static bool join_server(void) {
	if (had_server && !outage_end)
		outage_end = nanoseconds() + OUTAGE_SECONDS * 1000000000UL;
	struct link *link;
	while (!(link = link_open()) || !resume(link)) {
		if (link)
			link_close(link);
		if (nanoseconds() > outage_end)
			return false;
		nanosleep(&(struct timespec){0, RETRY_NS}, NULL);
	}
	if (current)
		leave_server();
	link->users = 1, current = link, had_server = true, outage_end = 0;
	return true;
}

static CK_ULONG take_channel(unsigned function, struct channel **taken) {
	CK_ULONG code = CKR_OK;
	pthread_mutex_lock(&lock);
	if (!current)
		code = CKR_CRYPTOKI_NOT_INITIALIZED;
	else if (LOAD(current->lost) && (function == NUMBER_C_Finalize || !join_server()))
		code = CKR_DEVICE_ERROR;
	else if (current->idle)
		*taken = current->idle, current->idle = current->idle->next;
	else
		code = link_add_channel(current, taken);
	if (code == CKR_OK)
		current->users++;
	pthread_mutex_unlock(&lock);
	return code;
}

static void recall_ticket(struct channel *c, const uint64_t *arguments) {
	pthread_mutex_lock(&lock);
	for (struct ticket *t = c->link->tickets; t && c->region_count == 0; t = t->next)
		if (t->session == arguments[0] && t->number == arguments[1])
			memcpy(c->regions, t->regions, (c->region_count = t->region_count) * sizeof *t->regions);
	pthread_mutex_unlock(&lock);
}

// follow_tickets takes a ticket's memory from before the call, so that no batch starts without one.
static void follow_tickets(struct channel *c, unsigned function, const uint64_t *arguments, CK_ULONG code, struct ticket **spare) {
	if (function == NUMBER_Submit && code == CKR_OK && c->region_count <= COUNT((*spare)->regions) && accessible(arguments[2], 8, false)) {
		struct ticket *t = *spare;
		*t = (struct ticket){c->link->tickets, arguments[0], *(CK_ULONG *)arguments[2], c->region_count, {}};
		for (uint32_t i = 0; i < c->region_count; i++) {
			t->regions[i] = c->regions[i];
			t->regions[i].flags &= c->regions[i].address == arguments[2] ? 0 : OUTPUT | SPARSE;
		}
		c->link->tickets = t, *spare = NULL;
	} else if (function == NUMBER_Wait && code != CKR_NO_EVENT && c->region_count > 0) {
		drop_tickets(c->link, arguments[1]);
	}
}

static CK_ULONG try_call(unsigned function, const struct shape *shapes, const uint64_t *arguments, struct ticket **spare) {
	struct channel *c;
	CK_ULONG code = take_channel(function, &c);
	if (code != CKR_OK)
		return code;
	c->region_count = 0;
	if (function == NUMBER_Wait)
		recall_ticket(c, arguments);
	offer_arguments(c, shapes, arguments);
	code = exchange(c, function, arguments);
	pthread_mutex_lock(&lock);
	follow_tickets(c, function, arguments, code, spare);
	c->next = c->link->idle, c->link->idle = c;
	release(c->link);
	pthread_mutex_unlock(&lock);
	return code;
}

static CK_ULONG call(unsigned function, const struct shape *shapes, const uint64_t *arguments) {
	struct ticket *spare = NULL;
	if (function == NUMBER_Submit && !(spare = malloc(sizeof *spare)))
		return CKR_HOST_MEMORY;
	CK_ULONG code = UNTAKEN;
	for (int tries = 0; code == UNTAKEN && tries < MAX_TRIES; tries++)
		code = try_call(function, shapes, arguments, &spare);
	free(spare);
	return code == UNTAKEN ? CKR_DEVICE_ERROR : code;
}

// next_ticket moves a Wait's arguments on to the next higher ticket, if there is one.
static bool next_ticket(uint64_t *wait) {
	uint64_t last = wait[1];
	pthread_mutex_lock(&lock);
	for (struct ticket *t = current ? current->tickets : NULL; t; t = t->next)
		if (t->number > last && (wait[1] == last || t->number < wait[1]))
			wait[0] = t->session, wait[1] = t->number;
	pthread_mutex_unlock(&lock);
	return wait[1] != last;
}

static bool closes(unsigned function, uint64_t argument, uint64_t session) {
	CK_SESSION_INFO info;
	if (function == NUMBER_C_CloseAllSessions)
		return C_GetSessionInfo(session, &info) == CKR_OK && info.slotID == argument;
	return argument == (function == NUMBER_C_Finalize ? 0 : session);
}

// A session that closes finishes its batches first, and only Wait brings their results here.
static CK_ULONG close_sessions(unsigned function, const struct shape *shapes, const uint64_t *arguments) {
	for (uint64_t wait[MAX_ARGUMENTS] = {0}; next_ticket(wait);)
		if (closes(function, arguments[0], wait[0]))
			call(NUMBER_Wait, &(struct shape){0}, wait);
	return call(function, shapes, arguments);
}

static void stop(void) {
	pthread_mutex_lock(&lock);
	if (current)
		leave_server();
	deallocate_all();
	pthread_mutex_unlock(&lock);
}

static CK_ULONG initialize(const struct shape *shapes, const uint64_t *arguments) {
	pthread_mutex_lock(&lock);
	bool first = !current;
	CK_ULONG code = !first ? CKR_OK : !read_settings(forked) ? CKR_GENERAL_ERROR : !join_server() ? CKR_DEVICE_ERROR : CKR_OK;
	pthread_mutex_unlock(&lock);
	if (code == CKR_OK)
		code = call(NUMBER_C_Initialize, shapes, arguments);
	if (first && code == CKR_CRYPTOKI_ALREADY_INITIALIZED) // by resuming, after a server went just now
		code = CKR_OK;
	if (first && code != CKR_OK)
		stop();
	return code;
}

// A server that has gone has nothing left to finalise.
static CK_ULONG finalize(const struct shape *shapes, const uint64_t *arguments) {
	CK_ULONG code = close_sessions(NUMBER_C_Finalize, shapes, arguments);
	if (code != CKR_OK && code != CKR_DEVICE_ERROR)
		return code;
	stop();
	return CKR_OK;
}

static CK_ULONG dispatch(unsigned function, const struct shape *shapes, const uint64_t *arguments) {
	CK_ULONG code;
	switch (function) {
	case NUMBER_C_Initialize:
	case NUMBER_C_Finalize:
		pthread_mutex_lock(&lifecycle);
		code = (function == NUMBER_C_Initialize ? initialize : finalize)(shapes, arguments);
		pthread_mutex_unlock(&lifecycle);
		return code;
	case NUMBER_C_CloseSession:
	case NUMBER_C_CloseAllSessions:
		return close_sessions(function, shapes, arguments);
	case NUMBER_Alloc:
	case NUMBER_Free:
		pthread_mutex_lock(&lock);
		code = !current                   ? CKR_CRYPTOKI_NOT_INITIALIZED
		       : function == NUMBER_Alloc ? allocate(current, arguments[0], (void **)arguments[1])
		                                  : deallocate((void *)arguments[0]);
		pthread_mutex_unlock(&lock);
		return code;
	}
	return call(function, shapes, arguments);
}

CK_ULONG forward(unsigned function, const struct shape *shapes, const uint64_t *arguments) {
	int cancelling, host_errno = errno;
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancelling);
	CK_ULONG code = dispatch(function, shapes, arguments);
	pthread_setcancelstate(cancelling, NULL);
	errno = host_errno;
	return code;
}

// A child has none of the link's mappings. It leaves the lists alone, which a thread may have been changing.
static void after_fork(void) {
	if (current)
		link_hang_up(current);
	disown_allocations(NULL);
	current = NULL, forked = true;
	pthread_mutex_init(&lifecycle, NULL);
	pthread_mutex_init(&lock, NULL);
}

__attribute__((constructor)) static void watch_forks(void) { pthread_atfork(NULL, NULL, after_fork); }

// This runs at dlclose and at exit, when other threads may still be in a call or in memory from Alloc.
__attribute__((destructor)) static void unload(void) {
	if (pthread_mutex_trylock(&lock) != 0)
		return;
	if (current)
		leave_server();
	pthread_mutex_unlock(&lock);
}
