// Finds the memory that a call's arguments lead to. Whether they are right is the server's to judge.

#include "client.h"

enum {
	// A larger input waits until the server asks for it.
	MAX_SENT = 16 << 10,
	// The server refuses a longer template before it looks further.
	MAX_ATTRIBUTES = 1024,
	LABEL_SIZE = 32,
};

#define MAX_COUNT (1UL << 40)
// A length that is past this and past the host's memory must not look like a want of the server's.
#define DOUBTFUL_SIZE (1UL << 20)

static uint64_t bytes(uint64_t count, uint64_t size) { return (count < MAX_COUNT ? count : MAX_COUNT) * size; }

void add_region(struct channel *c, struct region region) {
	if (region.address && region.size && c->region_count < MAX_REGIONS)
		c->window->regions[c->region_count] = c->regions[c->region_count] = region, c->region_count++;
}

// defer offers a region without looking at it, for a pointer that may mean nothing.
static void defer(struct channel *c, uint64_t address, uint64_t size, unsigned flags) {
	struct region region = {address, size, flags, 0, 0};
	if (size >= BUFFER_UNIT && !(flags & (SPARSE | PARAMETER)))
		locate(c->link, &region);
	add_region(c, region);
}

// send offers a region with its bytes if they fit, and reports whether it can be read.
static bool send(struct channel *c, uint64_t address, uint64_t size, unsigned flags) {
	if (size == 0 || !accessible(address, size, flags & OUTPUT))
		return false;
	struct region region = {address, size, flags, 0, 0};
	if (size <= MAX_SENT && c->used + size <= HALF) {
		region.flags |= SENT, region.at = c->used;
		memcpy(c->window->data + c->used, (void *)address, size);
		c->used += size;
	}
	add_region(c, region);
	return true;
}

static void offer(struct channel *c, uint64_t address, uint64_t size, unsigned flags) {
	if (flags & INPUT && !(flags & PARAMETER) && size <= MAX_SENT)
		send(c, address, size, flags);
	else if (size < DOUBTFUL_SIZE || flags & ROOM || accessible(address + size - 1, 1, false))
		defer(c, address, size, flags);
}

static uint64_t word_at(uint64_t address) {
	uint64_t word;
	memcpy(&word, (void *)address, sizeof word);
	return word;
}

static void offer_text(struct channel *c, uint64_t address, size_t limit) {
	if (!accessible(address, limit, false))
		limit = PAGE - address % PAGE;
	if (accessible(address, limit, false)) {
		size_t length = strnlen((char *)address, limit);
		send(c, address, length + (length < limit), INPUT);
	}
}

static bool is_template(CK_ULONG type) {
	static const CK_ULONG types[] = {TEMPLATE_TYPES};
	for (size_t i = 0; i < COUNT(types); i++)
		if (type == types[i])
			return true;
	return false;
}

static void offer_template(struct channel *c, uint64_t address, uint64_t count, unsigned flags, bool nested) {
	if (count > MAX_ATTRIBUTES)
		return offer(c, address, bytes(count, sizeof(CK_ATTRIBUTE)), flags);
	if (!send(c, address, count * sizeof(CK_ATTRIBUTE), flags))
		return;
	for (CK_ATTRIBUTE *a = (void *)address; count > 0; a++, count--) {
		bool nests = !nested && is_template(a->type);
		if (nests)
			offer_template(c, a->pValue, a->ulValueLen / sizeof *a, flags, true);
		if (flags & OUTPUT)
			defer(c, a->pValue, bytes(a->ulValueLen, 1), OUTPUT | ROOM);
		else if (!nests || a->ulValueLen % sizeof *a)
			offer(c, a->pValue, a->ulValueLen, INPUT);
	}
}

// Which structure a parameter is, if any, is the server's to know. So this offers what the pointers of
// each structure of its size would lead to, and the server fetches the right ones.
void offer_pointers(struct channel *c, const struct region *parameter) {
	static const struct {
		unsigned structure, pointer, length, unit, fixed, flags;
	} pointers[] = {PARAMETER_POINTERS};
	for (size_t i = 0, first = c->region_count; i < COUNT(pointers); i++) {
		if (pointers[i].structure != parameter->size)
			continue;
		uint64_t size = pointers[i].fixed, unit = pointers[i].unit;
		if (unit)
			size = (word_at(parameter->address + pointers[i].length) + unit - 1) / unit;
		struct region found = {word_at(parameter->address + pointers[i].pointer), size, pointers[i].flags, 0, 0};
		for (size_t j = first; j < c->region_count; j++)
			if (c->regions[j].address == found.address && c->regions[j].size == size)
				c->window->regions[j].flags = c->regions[j].flags |= found.flags;
		add_region(c, found);
	}
}

// An output that the batch fills from end to end need not travel to the server first.
static unsigned output_flags(const WARPHSM_BATCH *b, const WARPHSM_COLUMN *out) {
	bool full = !out->spans && out->stride == out->width && out->size == out->width * b->items;
	return full ? OUTPUT : INPUT | OUTPUT | SPARSE;
}

static void offer_column(struct channel *c, const WARPHSM_BATCH *b, const WARPHSM_COLUMN *column, unsigned flags) {
	offer(c, (uint64_t)column->data, column->size, flags);
	offer(c, (uint64_t)column->spans, bytes(b->items, sizeof *column->spans), INPUT);
}

static bool send_columns(struct channel *c, const WARPHSM_COLUMN *columns, size_t count) {
	return count == 0 || (count <= WARPHSM_MAX_COLUMNS && send(c, (uint64_t)columns, count * sizeof *columns, INPUT));
}

static void offer_batch(struct channel *c, const WARPHSM_BATCH *b, bool whole) {
	if (!send(c, (uint64_t)b, sizeof *b, INPUT))
		return;
	offer_text(c, (uint64_t)b->operation, WARPHSM_NAME_SIZE);
	offer(c, (uint64_t)b->param, b->param_size, INPUT);
	if (!whole)
		return;
	offer(c, (uint64_t)b->keys, bytes(b->key_count, sizeof *b->keys), INPUT);
	offer(c, (uint64_t)b->key_index, bytes(b->items, sizeof *b->key_index), INPUT);
	offer(c, (uint64_t)b->status, b->items, OUTPUT);
	if (!send_columns(c, b->in, b->in_count) || !send_columns(c, b->out, b->out_count))
		return;
	for (size_t i = 0; i < b->in_count; i++)
		offer_column(c, b, &b->in[i], INPUT);
	for (size_t i = 0; i < b->out_count; i++)
		offer_column(c, b, &b->out[i], output_flags(b, &b->out[i]));
}

void offer_arguments(struct channel *c, const struct shape *s, const uint64_t *arguments) {
	for (; s->kind != END; s++) {
		uint64_t address = arguments[s->word], next = arguments[s->word + 1];
		switch (s->kind) {
		case ONE:
			send(c, address, s->size, s->flags);
			break;
		case ARRAY:
			offer(c, address, bytes(next, s->size), s->flags);
			break;
		case COUNTED:
			if (send(c, next, sizeof(CK_ULONG), INPUT | OUTPUT) && address)
				defer(c, address, bytes(word_at(next), s->size), OUTPUT | ROOM);
			break;
		case TEXT:
			offer_text(c, address, LABEL_SIZE);
			break;
		case TEMPLATE:
			offer_template(c, address, next, s->flags, false);
			break;
		case MECHANISM:
			if (send(c, address, sizeof(CK_MECHANISM), INPUT))
				offer(c, ((CK_MECHANISM *)address)->pParameter, ((CK_MECHANISM *)address)->ulParameterLen, INPUT | PARAMETER);
			break;
		default:
			offer_batch(c, (WARPHSM_BATCH *)address, s->kind == BATCH);
		}
	}
}
