// The socket to the server, and the memory that comes through it.
//
// The host may close the socket, and open something else under its number. The server keeps a client
// for as long as its journal is mapped, so the link then connects again and loses nothing.

#include <errno.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client.h"

static bool owns_socket(const struct link *link) {
	struct stat file;
	return fstat(link->socket, &file) == 0 && file.st_dev == link->device && file.st_ino == link->inode;
}

void link_hang_up(struct link *link) {
	if (owns_socket(link))
		close(link->socket);
	link->socket = -1;
}

static bool put(const struct link *link, const void *message, size_t size, int flags) {
	ssize_t sent;
	while ((sent = send(link->socket, message, size, flags | MSG_NOSIGNAL)) < 0 && errno == EINTR)
		;
	return sent == (ssize_t)size;
}

// receive gives -1 in file if none came.
static bool receive(const struct link *link, struct grant *grant, int *file) {
	union {
		struct cmsghdr header;
		char room[CMSG_SPACE(sizeof *file)];
	} control;
	struct msghdr message = {
		.msg_iov = &(struct iovec){grant, sizeof *grant}, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = CMSG_LEN(sizeof *file),
	};
	ssize_t size;
	while ((size = recvmsg(link->socket, &message, MSG_CMSG_CLOEXEC)) < 0 && errno == EINTR)
		;
	*file = -1;
	if (size > 0 && message.msg_controllen >= CMSG_LEN(sizeof *file) && control.header.cmsg_type == SCM_RIGHTS)
		memcpy(file, CMSG_DATA(&control.header), sizeof *file);
	grant->text[TEXT_SIZE - 1] = 0;
	if (size == sizeof *grant && memcmp(grant->greeting, GREETING, sizeof grant->greeting) == 0)
		return true;
	return complain(size > 0 ? "the server is too old for the light client" : "the server does not answer");
}

// Neither a forked child nor a core file gets the link's own memory.
static void conceal(void *memory, size_t size) {
	madvise(memory, size, MADV_DONTFORK);
	madvise(memory, size, MADV_DONTDUMP);
}

static void *map(int file, size_t size) {
	struct stat status;
	if (fstat(file, &status) != 0 || (size_t)status.st_size < size)
		return complain("the server's memory did not arrive; the process may have too many files open"), NULL;
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
	if (memory == MAP_FAILED)
		return complain("cannot map the server's memory: %m"), NULL;
	return memory;
}

// request maps size bytes that the server grants, if memory is set. A link that is out of step is lost.
static CK_ULONG request(struct link *link, const void *message, size_t length, struct grant *grant, void **memory, size_t size) {
	int file = -1;
	CK_ULONG code = CKR_OK;
	put(link, message, length, 0); // a server that has hung up may have said why
	if (!receive(link, grant, &file))
		code = CKR_DEVICE_ERROR, STORE(link->lost, true);
	else if ((code = grant->code) != CKR_OK && *grant->text)
		complain("the server refuses: %s", grant->text);
	else if (code == CKR_OK && memory && !(*memory = map(file, size)))
		code = CKR_HOST_MEMORY;
	if (file >= 0)
		close(file);
	return code;
}

static bool greet(struct link *link) {
	struct hello hello = {.greeting = GREETING};
	struct grant grant;
	struct stat file;
	if ((link->socket = dial()) < 0 || fstat(link->socket, &file) != 0)
		return false;
	link->device = file.st_dev, link->inode = file.st_ino;
	memcpy(hello.secret, link->secret, SECRET_SIZE);
	if (request(link, &hello, sizeof hello, &grant, link->journal ? NULL : (void **)&link->journal, JOURNAL_SIZE) != CKR_OK)
		return false;
	memcpy(link->secret, grant.secret, SECRET_SIZE);
	remember_alias(grant.text);
	return true;
}

// lock_socket reports whether the link has one.
static bool lock_socket(struct link *link) {
	pthread_mutex_lock(&link->lock);
	if (!LOAD(link->lost) && !owns_socket(link) && !greet(link))
		STORE(link->lost, true);
	return !LOAD(link->lost);
}

struct link *link_open(void) {
	struct link *link = malloc(sizeof *link);
	if (!link)
		return NULL;
	*link = (struct link){.lock = PTHREAD_MUTEX_INITIALIZER};
	if (!greet(link))
		return link_close(link), NULL;
	conceal(link->journal, JOURNAL_SIZE);
	link->locked = mlock(link->journal, JOURNAL_LOCKED) == 0;
	return link;
}

// The journal goes first, so that the server knows at once that the client has gone for good.
void link_close(struct link *link) {
	if (link->journal) {
		explicit_bzero(link->journal, JOURNAL_LOCKED);
		munmap(link->journal, JOURNAL_SIZE);
	}
	for (struct channel *c; (c = link->idle); free(c)) {
		link->idle = c->next;
		munmap(c->window, sizeof *c->window);
	}
	link_hang_up(link);
	free(link);
}

CK_ULONG link_add_channel(struct link *link, struct channel **added) {
	struct channel *c = malloc(sizeof *c);
	struct grant grant = {0};
	if (!c)
		return CKR_HOST_MEMORY;
	memset(c, 0, offsetof(struct channel, regions));
	CK_ULONG code = UNTAKEN;
	if (lock_socket(link))
		code = request(link, &(uint32_t){NEW_WINDOW}, sizeof(uint32_t), &grant, (void **)&c->window, sizeof *c->window);
	if (LOAD(link->lost) && code != CKR_OK)
		code = UNTAKEN;
	pthread_mutex_unlock(&link->lock);
	if (code != CKR_OK)
		return free(c), code;
	conceal(c->window, sizeof *c->window);
	c->link = link, c->number = grant.number;
	*added = c;
	return CKR_OK;
}

void *link_add_buffer(struct link *link, size_t size, uint32_t *number) {
	void *memory = NULL;
	struct grant grant = {0};
	if (lock_socket(link))
		request(link, &(uint32_t){NEW_BUFFER | (size + BUFFER_UNIT - 1) / BUFFER_UNIT}, sizeof(uint32_t), &grant, &memory, size);
	pthread_mutex_unlock(&link->lock);
	*number = grant.number;
	return memory;
}

bool link_ring(struct link *link, uint32_t word) {
	bool there = lock_socket(link) && (put(link, &word, sizeof word, MSG_DONTWAIT) || errno == EAGAIN);
	pthread_mutex_unlock(&link->lock);
	return there;
}
