// Reads a key file that has a pkcs11: URI in place of a PEM block, for programs that take only files.

#include "provider.h"

enum { LINE_ROOM = 4096 };

static void *decoder_new(void *provider) { return provider; }

static void decoder_free(UNUSED void *provider) {}

static int decoder_does_selection(UNUSED void *provider, int selection) { return (selection & OSSL_KEYMGMT_SELECT_PRIVATE_KEY) != 0; }

// It reads no further than a PEM block's first line, and succeeds without a key so that others may try.
static int decode(struct provider *provider, OSSL_CORE_BIO *in, UNUSED int selection, OSSL_CALLBACK *take, void *taker,
                  OSSL_PASSPHRASE_CALLBACK *ask, void *asker) {
	char room[LINE_ROOM];
	bool done = true;
	while (provider->read_line(in, room, sizeof room) > 0 && !strstr(room, "-----BEGIN")) {
		char *line = room + strspn(room, "\xef\xbb\xbf \t");
		if (strncmp(line, "pkcs11:", 7) == 0) {
			line[strcspn(line, " \t\r\n")] = '\0';
			done = store_load_private(provider, line, take, taker, ask, asker);
			break;
		}
	}
	explicit_bzero(room, sizeof room);
	return done;
}

const OSSL_DISPATCH decoder_functions[] = {
	FUNCTION(DECODER_NEWCTX, decoder_new),
	FUNCTION(DECODER_FREECTX, decoder_free),
	FUNCTION(DECODER_DOES_SELECTION, decoder_does_selection),
	FUNCTION(DECODER_DECODE, decode),
	{0},
};
