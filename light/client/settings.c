// The environment's settings, the log, and the way to a server that may be trusted.

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <pwd.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

#include "client.h"
#include "front.h"

#define NOBODY ((uid_t)-1)

// SOCKET_SECONDS is how long a server may take to accept a client, or to grant it a window.
enum { SOCKET_SECONDS = 10 };

static char log_path[PATH_MAX];
static struct sockaddr_un server, alias;
// named is the user of WARPHSM_SERVER_USER, and trusted the last that was accepted at the server's path.
static uid_t named = NOBODY, trusted = NOBODY;

bool logging(void) { return log_path[0]; }

// The file is opened for each line, since the host may close and reuse any descriptor.
static bool append(const char *line, size_t size) {
	if (strcmp(log_path, "stderr") == 0)
		return log_write(STDERR_FILENO, line, size), true;
	int file = open(log_path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
	if (file >= 0)
		log_write(file, line, size), close(file);
	return file >= 0;
}

void log_line(const char *fields) {
	char line[TEXT_SIZE + 100];
	struct tm now;
	size_t size = strftime(line, sizeof line, "time=%FT%TZ", gmtime_r(&(time_t){time(NULL)}, &now));
	size += snprintf(line + size, sizeof line - size, " level=ERROR pid=%d %.*s\n", getpid(), TEXT_SIZE, fields);
	append(line, size);
}

bool complain(const char *format, ...) {
	char fields[TEXT_SIZE] = "msg=\"";
	size_t start = strlen(fields);
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(fields + start, sizeof fields - start - 1, format, arguments);
	va_end(arguments);
	for (char *c = fields + start; *c; c++)
		if ((unsigned char)*c < ' ' || *c == '"')
			*c = '\'';
	if (logging())
		log_line(strcat(fields, "\""));
	return false;
}

static const char *setting(const char *name) {
	const char *value = secure_getenv(name);
	return value && *value ? value : NULL;
}

// A relative path must go on working after the host has changed its folder.
static bool make_absolute(char *absolute, size_t size, const char *path, size_t length) {
	char folder[PATH_MAX] = "";
	bool relative = *path != '/' && *path != '@' && getcwd(folder, sizeof folder);
	return (size_t)snprintf(absolute, size, "%s%s%.*s", folder, relative ? "/" : "", (int)length, path) < size;
}

static bool read_server(const char *text) {
	const char *blanks = " \t\r\n", *scheme = "unix:";
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	text += strspn(text, blanks);
	size_t length = strlen(text), start = strlen(scheme);
	while (length > 0 && strchr(blanks, text[length - 1]))
		length--;
	if (length <= start || strncmp(text, scheme, start) != 0 || strchr(text, ','))
		return complain("set WARPHSM_SERVER to one unix:PATH; the light client reaches no other server");
	if (!make_absolute(address.sun_path, sizeof address.sun_path, text + start, length - start))
		return complain("the socket's whole path is longer than the %zu bytes that Linux allows", sizeof address.sun_path - 1);
	if (memcmp(&address, &server, sizeof server) != 0)
		server = address, alias.sun_family = AF_UNSPEC, trusted = NOBODY;
	return true;
}

// A name is looked up once, since a chroot has no list of users.
static bool read_user(const char *name) {
	static char known[256];
	char *end, buffer[4096];
	struct passwd entry, *found = NULL;
	if (named != NOBODY && strcmp(name, known) == 0)
		return true;
	unsigned long number = strtoul(name, &end, 10);
	if (*end || number >= NOBODY) {
		if (getpwnam_r(name, &entry, buffer, sizeof buffer, &found) != 0 || !found)
			return complain("WARPHSM_SERVER_USER: there is no user %s", name);
		number = found->pw_uid;
	}
	named = number;
	snprintf(known, sizeof known, "%s", name);
	return true;
}

bool read_settings(bool forked) {
	const char *log = setting("WARPHSM_LOG"), *address = setting("WARPHSM_SERVER"), *user = setting("WARPHSM_SERVER_USER");
	if (log && strcmp(log, "stderr") == 0)
		strcpy(log_path, log);
	else if (log ? !make_absolute(log_path, sizeof log_path, log, strlen(log)) : !forked)
		*log_path = 0;
	if (logging() && !forked && !append("", 0))
		return false;
	if (!user && !forked)
		named = NOBODY;
	return ((!address && forked && server.sun_family) || read_server(address ?: "")) && (!user || read_user(user));
}

void remember_alias(const char *name) {
	alias = (struct sockaddr_un){.sun_family = *name == '@' ? AF_UNIX : AF_UNSPEC};
	memcpy(alias.sun_path, name, strnlen(name, sizeof alias.sun_path - 1));
}

// In a sticky folder further up, no one can put another folder in the place of the socket's.
static bool only_its_owner_could_listen(uid_t listener) {
	struct sockaddr_un copy = server;
	struct stat folder;
	char *path = copy.sun_path;
	for (bool own = true; *path == '/' && strcmp(path, "/") != 0; own = false) {
		if (stat(path = dirname(path), &folder) != 0)
			return false;
		bool open = folder.st_mode & S_IWOTH || (folder.st_mode & S_IWGRP && folder.st_uid != listener);
		if (open && (own || !(folder.st_mode & S_ISVTX)))
			return false;
	}
	return *path == '/';
}

static bool check_listener(int socket, bool at_alias) {
	struct ucred peer;
	if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) != 0)
		return complain("cannot tell who listens on %s: %m", server.sun_path);
	if (named != NOBODY && peer.uid != named)
		return complain("user %u listens on %s, and WARPHSM_SERVER_USER names user %u", peer.uid, server.sun_path, named);
	if (peer.uid != named && peer.uid != trusted &&
	    (at_alias || (peer.uid != 0 && peer.uid != geteuid() && !only_its_owner_could_listen(peer.uid))))
		return complain("user %u listens on %s, and may be a stranger; move the socket to a folder that others cannot write, "
		                "or name that user in WARPHSM_SERVER_USER", peer.uid, server.sun_path);
	trusted = peer.uid;
	return true;
}

static bool connect_to(int socket, struct sockaddr_un address) {
	socklen_t size = offsetof(struct sockaddr_un, sun_path) + strlen(address.sun_path);
	if (*address.sun_path == '@')
		*address.sun_path = 0;
	while (connect(socket, (struct sockaddr *)&address, size) != 0)
		if (errno != EINTR)
			return false;
	return true;
}

// A host that has closed its standard files may still print.
static int open_socket(void) {
	int low = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	if (low < 0 || low > STDERR_FILENO)
		return low;
	int high = fcntl(low, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	close(low);
	return high;
}

int dial(void) {
	int socket = open_socket();
	if (socket < 0)
		return complain("cannot make a socket: %m"), -1;
	struct timeval patience = {SOCKET_SECONDS, 0};
	setsockopt(socket, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
	setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
	bool at_path = connect_to(socket, server);
	if (!at_path && !(errno != ECONNREFUSED && alias.sun_family && connect_to(socket, alias)))
		complain("cannot reach the server at %s: %m", server.sun_path);
	else if (check_listener(socket, !at_path))
		return socket;
	close(socket);
	return -1;
}
