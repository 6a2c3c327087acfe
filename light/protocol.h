// What the light client and the server say to each other. Both ends are on one machine.
//
// A client has one socket, and a window of shared memory for each call that it makes at a time. The
// socket carries its greeting, its requests for memory, and the number of a window that needs
// attention. A call is its raw arguments, and the regions of the client's memory that they lead to.
// The two ends then take turns: the server names pieces of those regions, and the client copies them.

#ifndef PROTOCOL_H
#define PROTOCOL_H

#include <stdint.h>

// GREETING ends in the protocol's version. No gRPC client begins with its first letter.
#define GREETING "WarpHSM1"

enum {
	MAX_ARGUMENTS = 12,
	MAX_REGIONS = 3072,
	MAX_PIECES = 32,
	// HALF is the most that one turn copies. One end fills a half while the other empties the other.
	HALF = 128 << 10,
	TEXT_SIZE = 512,
	SECRET_SIZE = 16,

	// These stand in place of a window's number. NEW_BUFFER, for Alloc, comes with a size in units,
	// and OLD_BUFFER with the number of one that is freed.
	NEW_WINDOW = 1 << 30,
	NEW_BUFFER = 1 << 29,
	OLD_BUFFER = 1 << 28,
	BUFFER_UNIT = 64 << 10,
	// RESUME is the first call of each client. Its arguments are the address and the size of its last
	// journal if it has lost a server, the last session handle that it got, and whether PINs may be kept.
	RESUME = 1 << 20,

	JOURNAL_SIZE = 4 << 20,
	// JOURNAL_LOCKED is the start of the journal, which has the PINs.
	JOURNAL_LOCKED = 16 << 10,
};

// A hello opens a connection. A client that has lost only its descriptor shows the secret that it got.
struct hello {
	char greeting[8];
	uint8_t secret[SECRET_SIZE];
};

// A grant answers a hello with the descriptor of the journal, and a request with that of a window or a buffer.
struct grant {
	char greeting[8];
	uint8_t secret[SECRET_SIZE];
	uint32_t code, number;
	// text is the cause of a refusal, or else the socket's abstract name, which works in a chroot.
	char text[TEXT_SIZE];
};

// A journal is what the next server needs to give the client its sessions back. The server writes it.
struct journal {
	uint64_t size, last_session;
};

enum {
	// INPUT has bytes for the server, and OUTPUT takes bytes from it.
	INPUT = 1,
	OUTPUT = 2,
	// ROOM is an output whose length the call reports.
	ROOM = 4,
	// SPARSE takes the XOR of its old and new bytes, since those between its items may be in use.
	SPARSE = 8,
	// PARAMETER may hold pointers. As it is fetched, the client adds the regions that they lead to.
	PARAMETER = 16,
	// SENT came with the call, and lies in the window's data.
	SENT = 32,
	// SHARED lies at an offset in the buffer whose number is at, so the server copies it by itself.
	SHARED = 64,
};

struct region {
	uint64_t address, size;
	uint32_t flags, at;
	uint64_t offset;
};

// A piece is part of a region, to copy to or from a place in the window's data.
struct piece {
	uint64_t offset;
	uint32_t region, size, at, store;
};

// A window that is CLOSED still has its last answer, and one that is DISCARDED may not.
enum { CLOSED = 1, DISCARDED = 2 };

struct window {
	// The client counts its turns in asked. It sets sleeping while it waits on the futex answered.
	uint32_t asked, sleeping;
	uint32_t function, region_count, faulted, logging;
	uint64_t arguments[MAX_ARGUMENTS];
	uint8_t end_of_client[8];

	// The server sets taken to asked as it starts a call, and answered as it ends a turn.
	uint32_t taken, answered;
	// While watched is set, the server looks at asked by itself. Calm says that there are cores for
	// the client to do the same without yielding.
	// The pulse changes whenever the socket has named this window.
	uint32_t watched, calm, pulse, closed;
	// The last turn has final, the code, the time that the call took, and any line for the log.
	uint32_t final, piece_count;
	uint64_t code, nanoseconds;
	struct piece pieces[MAX_PIECES];
	char text[TEXT_SIZE];

	struct region regions[MAX_REGIONS];
	uint8_t end_of_regions[16];
	uint8_t data[2 * HALF];
};

#endif
