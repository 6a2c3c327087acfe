// The library, its tokens, the login, and a pool of sessions for each token.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <libgen.h>
#include <pthread.h>
#include <strings.h>
#include <sys/stat.h>

#include "provider.h"

// Go's runtime needs glibc.
#ifdef __GLIBC__
#define DEFAULT_MODULE "libwarphsm.so"
#else
#define DEFAULT_MODULE "libwarphsm-client.so"
#endif

CK_FUNCTION_LIST *p11;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static unsigned process = 1;

static void lock(void) { pthread_mutex_lock(&mutex); }
static void unlock(void) { pthread_mutex_unlock(&mutex); }

static void after_fork(void) {
	process++;
	unlock();
}

__attribute__((constructor)) static void watch_forks(void) { pthread_atfork(lock, unlock, after_fork); }

// The library loads with the first URI, so a provider named in openssl.cnf costs other programs
// nothing. It is never finalised, since the host may be using it too.
static bool start_library(const struct provider *provider) {
	static unsigned started;
	if (started == process)
		return true;
	if (!p11) {
		const char *name = secure_getenv("WARPHSM_MODULE");
		void *library = dlopen(name && *name ? name : DEFAULT_MODULE, RTLD_NOW); // our run path is the folder above us
		CK_C_GetFunctionList get = library ? dlsym(library, "C_GetFunctionList") : NULL;
		if (!get)
			return fail(provider, "cannot load the library: %s", dlerror());
		if (!check(provider, "load the library", get(&p11)))
			return false;
	}
	CK_RV rv = p11->C_Initialize(&(CK_C_INITIALIZE_ARGS){.flags = CKF_OS_LOCKING_OK});
	if (rv != CKR_CRYPTOKI_ALREADY_INITIALIZED && !check(provider, "start the library (run `warphsm doctor`)", rv))
		return false;
	started = process;
	return true;
}

static bool is_our_name(const char *name) {
	static const char *const names[] = {"warphsm", "libwarphsm", "libwarphsm.so", "warphsm-client", "libwarphsm-client", "libwarphsm-client.so"};
	for (size_t i = 0; i < COUNT(names); i++)
		if (strcasecmp(name, names[i]) == 0)
			return true;
	return false;
}

static bool same_file(const char *a, const char *b) {
	struct stat x, y;
	return stat(a, &x) == 0 && stat(b, &y) == 0 && x.st_dev == y.st_dev && x.st_ino == y.st_ino;
}

// The path may name the library or its folder.
static bool is_our_path(const char *path) {
	Dl_info library;
	char *ours = dladdr(p11, &library) ? strdup(library.dli_fname) : NULL;
	bool same = ours && (same_file(path, ours) || same_file(path, dirname(ours)));
	free(ours);
	return same;
}

// A URI for another module carries that module's PIN, which must not be tried here.
static bool match_module(const struct provider *provider, P11KitUri *uri) {
	const char *name = p11_kit_uri_get_module_name(uri), *path = p11_kit_uri_get_module_path(uri);
	CK_INFO info;
	if (!check(provider, "ask the library for its name", p11->C_GetInfo(&info)))
		return false;
	return ((!name || is_our_name(name)) && (!path || is_our_path(path)) && p11_kit_uri_match_module_info(uri, &info)) ||
	       fail(provider, "the URI is for another PKCS#11 module: check its module- and library- parts");
}

static bool slot_matches(P11KitUri *uri, CK_SLOT_ID id) {
	CK_SLOT_ID wanted = p11_kit_uri_get_slot_id(uri);
	CK_SLOT_INFO slot;
	CK_TOKEN_INFO token;
	return (wanted == (CK_SLOT_ID)-1 || wanted == id) && p11->C_GetSlotInfo(id, &slot) == CKR_OK &&
	       p11_kit_uri_match_slot_info(uri, &slot) && p11->C_GetTokenInfo(id, &token) == CKR_OK &&
	       token.flags & CKF_TOKEN_INITIALIZED && p11_kit_uri_match_token_info(uri, &token);
}

// Several matches are refused: a PIN tried on the wrong token would count toward locking it.
static bool match_slot(const struct provider *provider, P11KitUri *uri, CK_SLOT_ID *found) {
	CK_ULONG count, matches = 0;
	if (!check(provider, "list the tokens", p11->C_GetSlotList(CK_TRUE, NULL, &count)))
		return false;
	CK_SLOT_ID *slots = calloc(count, sizeof *slots);
	bool listed = slots && check(provider, "list the tokens", p11->C_GetSlotList(CK_TRUE, slots, &count));
	for (CK_ULONG i = 0; listed && i < count; i++) {
		if (slot_matches(uri, slots[i])) {
			*found = slots[i];
			matches++;
		}
	}
	free(slots);
	if (listed && matches == 0)
		return fail(provider, "no token matches the URI: check WARPHSM_HOME and its token= and slot- parts");
	return listed && (matches == 1 || fail(provider, "%lu tokens match the URI: add token=LABEL", matches));
}

static struct token *token_of_slot(struct provider *provider, CK_SLOT_ID slot) {
	struct token *token = provider->tokens;
	while (token && token->slot != slot)
		token = token->next;
	if (!token && (token = malloc(sizeof *token))) {
		*token = (struct token){.provider = provider, .slot = slot, .next = provider->tokens};
		provider->tokens = token;
	}
	return token;
}

static bool open_session(const struct token *token, struct session *session) {
	CK_RV rv = p11->C_OpenSession(token->slot, CKF_SERIAL_SESSION, NULL, NULL, &session->handle);
	session->process = rv == CKR_OK ? process : 0;
	return check(token->provider, "open a session", rv);
}

static void close_session(const struct session *session) {
	if (session->process == process)
		p11->C_CloseSession(session->handle);
}

struct key_found {
	struct key key;
	struct key_found *next;
};

static void close_sessions(struct token *token) {
	for (struct key_found *found; (found = token->found); free(found))
		token->found = found->next;
	for (struct session *session; (session = token->idle); free(session)) {
		token->idle = session->next;
		close_session(session);
	}
	close_session(&token->keeper);
	token->keeper.process = 0;
}

static bool login(const struct token *token, const char *pin) {
	CK_RV rv = p11->C_Login(token->keeper.handle, CKU_USER, (CK_UTF8CHAR *)pin, strlen(pin));
	if (rv == CKR_USER_ALREADY_LOGGED_IN) // which says nothing of this PIN
		rv = p11->C_Login(token->keeper.handle, CKU_CHECK_PIN, (CK_UTF8CHAR *)pin, strlen(pin));
	return check(token->provider, "log in", rv);
}

static void forget_pin(struct token *token) {
	if (token->pin)
		explicit_bzero(token->pin, strlen(token->pin));
	free(token->pin);
	token->pin = NULL;
}

// A forked child has no sessions and no login.
static bool connect_token(struct token *token) {
	if (token->keeper.process == process)
		return true;
	close_sessions(token);
	if (!start_library(token->provider) || !open_session(token, &token->keeper))
		return false;
	if (!token->pin || login(token, token->pin))
		return true;
	forget_pin(token); // it has been changed, and more tries would lock the token
	return false;
}

struct token *token_find(struct provider *provider, P11KitUri *uri) {
	CK_SLOT_ID slot = 0;
	lock();
	bool matched = start_library(provider) && match_module(provider, uri) && match_slot(provider, uri, &slot);
	struct token *token = matched ? token_of_slot(provider, slot) : NULL;
	bool connected = token && connect_token(token);
	unlock();
	return connected ? token : NULL;
}

bool token_logged_in(struct token *token) {
	CK_SESSION_INFO info;
	lock();
	bool known = connect_token(token) && p11->C_GetSessionInfo(token->keeper.handle, &info) == CKR_OK;
	unlock();
	return known && info.state == CKS_RO_USER_FUNCTIONS;
}

bool token_login(struct token *token, const char *pin) {
	lock();
	bool done = connect_token(token) && login(token, pin);
	if (done) {
		forget_pin(token);
		token->pin = strdup(pin);
	}
	unlock();
	return done;
}

void tokens_close(struct provider *provider) {
	for (struct token *token; (token = provider->tokens); free(token)) {
		provider->tokens = token->next;
		close_sessions(token);
		forget_pin(token);
	}
}

// The parent's handle names the same key here, unless the token has been restored since it was found.
static CK_RV find_again(const struct key *key, const struct session *session, CK_OBJECT_HANDLE *object) {
	struct key held;
	CK_OBJECT_CLASS class = CKO_PRIVATE_KEY;
	CK_ATTRIBUTE public = {key_public_type(key), held.public, sizeof held.public};
	CK_ATTRIBUTE template[] = {{CKA_CLASS, &class, sizeof class}, {public.type, (void *)key->public, key->public_size}};
	*object = key->private;
	if (p11->C_GetAttributeValue(session->handle, *object, &public, 1) == CKR_OK && (held.public_size = public.ulValueLen, key_same(&held, key)))
		return CKR_OK;
	CK_ULONG count = 0;
	CK_RV rv = p11->C_FindObjectsInit(session->handle, template, COUNT(template));
	if (rv != CKR_OK)
		return rv;
	rv = p11->C_FindObjects(session->handle, object, 1, &count);
	p11->C_FindObjectsFinal(session->handle);
	return rv == CKR_OK && count == 0 ? CKR_KEY_HANDLE_INVALID : rv;
}

CK_RV token_private_object(const struct key *key, const struct session *session, CK_OBJECT_HANDLE *object) {
	*object = key->private;
	if (key->process == session->process)
		return CKR_OK;
	lock();
	struct key_found *found = key->token->found;
	while (found && !key_same(&found->key, key))
		found = found->next;
	CK_RV rv = found ? CKR_OK : find_again(key, session, object);
	if (found) {
		*object = found->key.private;
	} else if (rv == CKR_OK && (found = malloc(sizeof *found))) {
		*found = (struct key_found){*key, key->token->found};
		found->key.private = *object;
		key->token->found = found;
	}
	unlock();
	return rv;
}

struct session *session_take(struct token *token) {
	lock();
	bool connected = connect_token(token);
	struct session *session = connected ? token->idle : NULL;
	if (session)
		token->idle = session->next;
	unlock();
	if (connected && !session && (session = malloc(sizeof *session)) && !open_session(token, session)) {
		free(session);
		return NULL;
	}
	return session;
}

void session_return(struct token *token, struct session *session, bool clean) {
	if (clean && session->process == process) {
		lock();
		session->next = token->idle;
		token->idle = session;
		unlock();
	} else if (session) {
		close_session(session);
		free(session);
	}
}
