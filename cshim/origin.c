// The environment as the host has it now, and as a forked child inherits it.

#include <stdlib.h>
#include <string.h>

#include "front.h"

struct origin origin;

static const char *remembered(const char *name) {
	for (struct setting *s = __atomic_load_n(&origin.settings, __ATOMIC_ACQUIRE); s; s = s->next)
		if (strcmp(s->name, name) == 0)
			return s->value;
	return "";
}

const char *origin_getenv(const char *name) {
	const char *value = secure_getenv(name);
	return value ? value : origin.forked ? remembered(name) : "";
}

// The list only grows at its head, so it is whole at whatever moment another thread forks.
void origin_remember(const char *name, const char *value) {
	if (strcmp(remembered(name), value) == 0)
		return;
	size_t name_size = strlen(name) + 1;
	struct setting *s = malloc(sizeof *s + name_size + strlen(value) + 1);
	if (!s)
		return;
	s->next = origin.settings;
	s->name = strcpy((char *)(s + 1), name);
	s->value = strcpy(s->name + name_size, value);
	__atomic_store_n(&origin.settings, s, __ATOMIC_RELEASE);
}
