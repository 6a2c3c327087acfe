// Makes keys of every type in every way and uses them, and stops for scans of its memory: residue LIBRARY
// EXTRACTIONS. Its input is a new PIN of 32 bytes, the length of some flat templates, and those templates.
// Then comes a byte for each stop. If the first is 'L', it logs out and stops once more before C_Finalize.

#include "pairs.h"

// What PKCS#11 3.0 added.
#define CKM_AES_KEY_WRAP_KWP 0x210BUL
#define CKM_HKDF_DERIVE 0x402AUL
#define CKM_HKDF_KEY_GEN 0x402CUL
#define CKK_HKDF 0x42UL
#define CKK_CHACHA20 0x33UL
#define CKK_EC_MONTGOMERY 0x41UL
#define CKM_CHACHA20_POLY1305 0x4021UL
#define CKM_SHA3_256_HMAC 0x2B1UL
struct hkdf_params {
	CK_BBOOL extract, expand;
	CK_ULONG hash, salt_type, salt, salt_size, salt_key, info, info_size;
};

static CK_BBOOL no = CK_FALSE;
static CK_BYTE pin[32], templates[32 << 10];
// No block that a cipher gets is all zeros, whose ciphertext is the key of GHASH.
static CK_BYTE iv[16] = {2};
static CK_RSA_PKCS_OAEP_PARAMS oaep = {CKM_SHA_1, CKG_MGF1_SHA1, CKZ_DATA_SPECIFIED, NULL, 0};
static struct {
	CK_ULONG bits;
	void *oaep;
} rsa_aes = {256, &oaep};
static CK_ULONG templates_size, extractions;

static CK_ULONG get(CK_SESSION_HANDLE session, CK_OBJECT_HANDLE key, CK_ATTRIBUTE_TYPE type, void *value, CK_ULONG room) {
	CK_ATTRIBUTE attribute = {type, value, room};
	OK(p11->C_GetAttributeValue(session, key, &attribute, 1));
	return attribute.ulValueLen;
}

// number reads a CK_ULONG or a CK_BBOOL.
static CK_ULONG number(CK_SESSION_HANDLE session, CK_OBJECT_HANDLE key, CK_ATTRIBUTE_TYPE type) {
	CK_ULONG value = 0;
	get(session, key, type, &value, sizeof value);
	return value;
}

static CK_OBJECT_HANDLE public_half(CK_SESSION_HANDLE session, CK_OBJECT_HANDLE key) {
	CK_OBJECT_CLASS class = CKO_PUBLIC_KEY;
	CK_KEY_TYPE type = number(session, key, CKA_KEY_TYPE);
	CK_BYTE first[512], second[512];
	CK_ATTRIBUTE attributes[] = {
		{type == CKK_RSA ? CKA_MODULUS : CKA_EC_POINT, first, sizeof first},
		{type == CKK_RSA ? CKA_PUBLIC_EXPONENT : CKA_EC_PARAMS, second, sizeof second},
		ATTRIBUTE(CKA_CLASS, class), ATTRIBUTE(CKA_KEY_TYPE, type),
	};
	OK(p11->C_GetAttributeValue(session, key, attributes, 2));
	OK(p11->C_CreateObject(session, attributes, COUNT(attributes), &key));
	return key;
}

// abandon cancels one operation that has had input, and leaves another running.
#define abandon(kind, mechanism, key, ...)                           \
	for (int cancel = 0; cancel < 2; cancel++) {                     \
		CK_SESSION_HANDLE aside = open_session();                    \
		OK(p11->C_##kind##Init(aside, mechanism, key));              \
		OK(p11->C_##kind##Update(aside, digest, 16, ##__VA_ARGS__)); \
		if (cancel)                                                  \
			OK(p11->C_CloseSession(aside));                          \
	}

static void sign_with(CK_SESSION_HANDLE session, CK_MECHANISM *mechanism, struct pair pair) {
	CK_BYTE signature[512];
	CK_ULONG length = sizeof signature;
	OK(p11->C_SignInit(session, mechanism, pair.private));
	OK(p11->C_Sign(session, digest, sizeof digest, signature, &length));
	OK(p11->C_VerifyInit(session, mechanism, pair.public));
	OK(p11->C_Verify(session, digest, sizeof digest, signature, length));
	abandon(Sign, mechanism, pair.private);
}

static void sign_a_batch(CK_SESSION_HANDLE session, CK_MECHANISM_TYPE type, CK_OBJECT_HANDLE key) {
	CK_BYTE digests[100][32] = {0}, signatures[100][64];
	for (size_t i = 0; type == CKM_EDDSA && i < COUNT(digests); i++)
		digests[i][0] = sizeof digests[i] - 4; // a length and its message
	OK(p11->C_SignInit(session, MECHANISM(WARPHSM_TWIN(type)), key));
	OK(p11->C_Sign(session, digests[0], sizeof digests, signatures[0], &(CK_ULONG){sizeof signatures}));
}

static void round_trip(CK_SESSION_HANDLE session, CK_MECHANISM *mechanism, struct pair pair, CK_ULONG size) {
	CK_BYTE text[512], opened[512];
	CK_ULONG length = sizeof text;
	memset(text, 1, sizeof text);
	OK(p11->C_EncryptInit(session, mechanism, pair.public));
	OK(p11->C_Encrypt(session, text, size, text, &length));
	OK(p11->C_DecryptInit(session, mechanism, pair.private));
	OK(p11->C_Decrypt(session, text, length, opened, &(CK_ULONG){sizeof opened}));
	text[length - 1] ^= 1;
	OK(p11->C_DecryptInit(session, mechanism, pair.private));
	CK_RV damaged = p11->C_Decrypt(session, text, length, opened, &(CK_ULONG){sizeof opened});
	REQUIRE(damaged == CKR_OK || damaged == CKR_ENCRYPTED_DATA_INVALID);
	abandon(Encrypt, mechanism, pair.public, text, &(CK_ULONG){sizeof text});
	abandon(Decrypt, mechanism, pair.private, text, &(CK_ULONG){sizeof text});
}

static void use_cipher(CK_SESSION_HANDLE session, CK_OBJECT_HANDLE key, CK_KEY_TYPE type) {
	CK_ULONG sm4_gcm[] = {16, 1, 1, 0, 128}; // an IV of 16 bytes, no AAD, and the bits of the tag
	CK_GCM_PARAMS gcm = {iv, 12, 96, NULL, 0, 128};
	CK_AES_CTR_PARAMS ctr = {128, {1}};
	CK_MECHANISM mechanisms[][5] = {
		{{CKM_SM4_ECB, NULL, 0}, {CKM_SM4_CBC, iv, 16}, {CKM_SM4_CBC_PAD, iv, 16}, {CKM_SM4_CTR, iv, 16}, {CKM_SM4_GCM, sm4_gcm, sizeof sm4_gcm}},
		{{CKM_AES_ECB, NULL, 0}, {CKM_AES_CBC, iv, 16}, {CKM_AES_CBC_PAD, iv, 16}, {CKM_AES_CTR, &ctr, sizeof ctr}, {CKM_AES_GCM, &gcm, sizeof gcm}},
	};
	for (size_t i = 0; i < COUNT(*mechanisms); i++)
		round_trip(session, &mechanisms[type == CKK_AES][i], (struct pair){key, key}, 256);
}

static void use_other_modes(CK_SESSION_HANDLE session, CK_OBJECT_HANDLE key, CK_KEY_TYPE type) {
	CK_ULONG ccm[] = {8, 1, 0, 128}, chacha[] = {(CK_ULONG)iv, 12, 0, 0};
	struct {
		CK_KEY_TYPE type;
		int signs;
		CK_MECHANISM mechanism;
	} uses[] = {
		{CKK_AES, 1, {CKM_AES_CMAC, NULL, 0}}, {CKK_SM4, 1, {CKM_SM4_CMAC, NULL, 0}}, {CKK_SM4, 1, {CKM_SM4_CBC_MAC, iv, 16}},
		{CKK_SM4, 0, {CKM_SM4_CFB, iv, 16}}, {CKK_SM4, 0, {CKM_SM4_OFB, iv, 16}}, {CKK_SM4, 0, {CKM_SM4_CCM, ccm, sizeof ccm}},
		{CKK_SM4_XTS, 0, {CKM_SM4_XTS, iv, 16}}, {CKK_ZUC, 0, {CKM_ZUC_EEA3, iv, 16}}, {CKK_ZUC, 1, {CKM_ZUC_EIA3, iv, 16}},
		{CKK_CHACHA20, 0, {CKM_CHACHA20_POLY1305, chacha, sizeof chacha}},
	};
	for (size_t i = 0; i < COUNT(uses); i++)
		if (uses[i].type == type && uses[i].signs)
			sign_with(session, &uses[i].mechanism, (struct pair){key, key});
		else if (uses[i].type == type)
			round_trip(session, &uses[i].mechanism, (struct pair){key, key}, 256);
}

static void digest_key(CK_OBJECT_HANDLE key) {
	for (int finish = 0; finish < 2; finish++) {
		CK_SESSION_HANDLE aside = open_session();
		CK_BYTE sum[64];
		OK(p11->C_DigestInit(aside, MECHANISM(CKM_SHA384)));
		OK(p11->C_DigestKey(aside, key));
		if (finish) {
			OK(p11->C_DigestFinal(aside, sum, &(CK_ULONG){sizeof sum}));
			OK(p11->C_CloseSession(aside));
		}
	}
}

static void use_secret_key(CK_SESSION_HANDLE session, CK_OBJECT_HANDLE key) {
	CK_MECHANISM_TYPE macs[] = {CKM_SHA_1_HMAC, CKM_SHA256_HMAC, CKM_SHA512_HMAC, CKM_SHA3_256_HMAC, CKM_SM3_HMAC};
	CK_KEY_TYPE type = number(session, key, CKA_KEY_TYPE);
	use_other_modes(session, key, type);
	if (type == CKK_AES || type == CKK_SM4)
		use_cipher(session, key, type);
	else if (type == CKK_GENERIC_SECRET || type == CKK_HKDF)
		for (size_t i = 0; i < COUNT(macs); i++)
			sign_with(session, MECHANISM(macs[i]), (struct pair){key, key});
	if (number(session, key, CKA_VALUE_LEN) <= 64)
		digest_key(key);
}

static void use_private_key(CK_SESSION_HANDLE session, CK_OBJECT_HANDLE key) {
	CK_RSA_PKCS_PSS_PARAMS pss = {CKM_SHA256, CKG_MGF1_SHA256, 32};
	CK_BYTE point[256];
	struct pair pair = {public_half(session, key), key};
	switch (number(session, key, CKA_KEY_TYPE)) {
	case CKK_RSA:
		sign_with(session, MECHANISM(CKM_SHA256_RSA_PKCS), pair);
		sign_with(session, &(CK_MECHANISM){CKM_SHA256_RSA_PKCS_PSS, &pss, sizeof pss}, pair);
		round_trip(session, MECHANISM(CKM_RSA_PKCS), pair, 48);
		round_trip(session, &(CK_MECHANISM){CKM_RSA_PKCS_OAEP, &oaep, sizeof oaep}, pair, 48);
		break;
	case CKK_SM2:
		sign_a_batch(session, CKM_SM2, key);
		sign_with(session, MECHANISM(CKM_SM2_SM3), pair);
		round_trip(session, MECHANISM(CKM_SM2_ENCRYPT), pair, 256);
		break;
	case CKK_EC:
		if (get(session, key, CKA_EC_POINT, point, sizeof point) == 67)
			sign_a_batch(session, CKM_ECDSA, key);
		sign_with(session, MECHANISM(CKM_ECDSA_SHA256), pair);
		break;
	case CKK_EC_EDWARDS:
		if (get(session, key, CKA_EC_POINT, point, sizeof point) == 34)
			sign_a_batch(session, CKM_EDDSA, key);
		sign_with(session, MECHANISM(CKM_EDDSA), pair);
	}
}

static void use_key(CK_SESSION_HANDLE session, CK_OBJECT_HANDLE key) {
	(number(session, key, CKA_CLASS) == CKO_SECRET_KEY ? use_secret_key : use_private_key)(session, key);
}

// derive puts its keys on the token, where the test learns their values.
static void derive(CK_SESSION_HANDLE session, CK_OBJECT_HANDLE base, CK_MECHANISM_TYPE type, void *params, CK_ULONG size) {
	CK_KEY_TYPE types[] = {CKK_GENERIC_SECRET, CKK_SM4};
	for (size_t i = 0; i < (type == CKM_HKDF_DERIVE ? 1 : 2); i++) {
		CK_OBJECT_HANDLE key;
		CK_ATTRIBUTE attributes[] = {ATTRIBUTE(CKA_TOKEN, yes), ATTRIBUTE(CKA_KEY_TYPE, types[i])};
		OK(p11->C_DeriveKey(session, &(CK_MECHANISM){type, params, size}, base, attributes, COUNT(attributes), &key));
		use_key(session, key);
	}
}

static void derive_from(CK_SESSION_HANDLE session, CK_OBJECT_HANDLE key) {
	CK_BYTE point[256];
	CK_OBJECT_HANDLE exchange;
	CK_ECDH1_DERIVE_PARAMS ecdh = {CKD_NULL, 0, NULL, 0, point};
	struct hkdf_params hkdf = {.extract = CK_TRUE, .hash = CKM_SHA256, .salt_type = 1};
	switch (number(session, key, CKA_KEY_TYPE)) {
	case CKK_SM2:
		OK(p11->C_DeriveKey(session, MECHANISM(CKM_SM2_EXCHANGE), key, NULL, 0, &exchange));
		break;
	case CKK_SM4:
		derive(session, key, CKM_SM4_ECB_ENCRYPT_DATA, "a card's number.", 16);
		break;
	case CKK_EC_MONTGOMERY:
	case CKK_EC: // the first key is the secret that the second comes from, and so for HKDF
		ecdh.ulPublicDataLen = get(session, key, CKA_EC_POINT, point, sizeof point);
		derive(session, key, CKM_ECDH1_DERIVE, &ecdh, sizeof ecdh);
		ecdh.kdf = CKD_SHA1_KDF;
		derive(session, key, CKM_ECDH1_DERIVE, &ecdh, sizeof ecdh);
		break;
	case CKK_HKDF:
		derive(session, key, CKM_HKDF_DERIVE, &hkdf, sizeof hkdf);
		hkdf.expand = CK_TRUE;
		derive(session, key, CKM_HKDF_DERIVE, &hkdf, sizeof hkdf);
	}
}

static struct wrapper {
	CK_MECHANISM_TYPE generate;
	CK_MECHANISM wrap;
	struct pair keys;
} wrappers[] = {
	{.generate = CKM_AES_KEY_GEN, .wrap = {CKM_AES_KEY_WRAP_KWP, NULL, 0}},
	{.generate = CKM_AES_KEY_GEN, .wrap = {CKM_AES_CBC_PAD, iv, sizeof iv}},
	{.generate = CKM_SM4_KEY_GEN, .wrap = {CKM_SM4_KEY_WRAP_KWP, NULL, 0}},
	{.generate = CKM_SM4_KEY_GEN, .wrap = {CKM_SM4_CBC_PAD, iv, sizeof iv}},
	{.generate = CKM_RSA_PKCS_KEY_PAIR_GEN, .wrap = {CKM_RSA_AES_KEY_WRAP, &rsa_aes, sizeof rsa_aes}},
	{.generate = CKM_SM2_KEY_PAIR_GEN, .wrap = {CKM_SM2_ENCRYPT, NULL, 0}},
	{.generate = CKM_RSA_PKCS_KEY_PAIR_GEN, .wrap = {CKM_RSA_PKCS, NULL, 0}},
	{.generate = CKM_RSA_PKCS_KEY_PAIR_GEN, .wrap = {CKM_RSA_PKCS_OAEP, &oaep, sizeof oaep}},
};

// make generates a key or a pair, on a curve if it is given one. Both halves get the shared attributes,
// the public one outward, and the private one guarded. A secret key gets all.
static struct pair make(CK_SESSION_HANDLE session, CK_MECHANISM_TYPE type, const char *curve, const CK_ATTRIBUTE *shared, CK_ULONG count,
                        CK_ATTRIBUTE outward, CK_ATTRIBUTE guarded) {
	CK_ULONG size = type == CKM_SM4_KEY_GEN ? 16 : 32, bits = 1024;
	CK_ATTRIBUTE public[8] = {outward, ATTRIBUTE(CKA_MODULUS_BITS, bits)}, private[8] = {guarded, outward, ATTRIBUTE(CKA_VALUE_LEN, size)};
	struct pair pair;
	if (curve)
		public[1] = (CK_ATTRIBUTE){CKA_EC_PARAMS, (void *)curve, 2 + curve[1]};
	int is_pair = curve || type == CKM_RSA_PKCS_KEY_PAIR_GEN;
	memcpy(public + 2, shared, count * sizeof *shared);
	memcpy(private + (is_pair ? 1 : 3), shared, count * sizeof *shared);
	if (is_pair) {
		OK(p11->C_GenerateKeyPair(session, MECHANISM(type), public, 2 + count, private, 1 + count, &pair.public, &pair.private));
		return pair;
	}
	OK(p11->C_GenerateKey(session, MECHANISM(type), private, 3 + count, &pair.private));
	return (struct pair){pair.private, pair.private};
}

#define SM2_CURVE "\6\x08\x2a\x81\x1c\xcf\x55\x01\x82\x2d"

static void make_wrappers(CK_SESSION_HANDLE session) {
	for (struct wrapper *w = wrappers; w < wrappers + COUNT(wrappers); w++)
		w->keys = make(session, w->generate, w->generate == CKM_SM2_KEY_PAIR_GEN ? SM2_CURVE : NULL,
		               (CK_ATTRIBUTE[]){ATTRIBUTE(CKA_TOKEN, yes), ATTRIBUTE(CKA_ALLOWED_MECHANISMS, w->wrap.mechanism)}, 2,
		               (CK_ATTRIBUTE)ATTRIBUTE(CKA_WRAP, yes), (CK_ATTRIBUTE)ATTRIBUTE(CKA_UNWRAP, yes));
}

// travel uses a key, and then a copy of it that has been changed, wrapped and unwrapped. Either the key
// or the copy is on the token.
static void travel(CK_SESSION_HANDLE session, CK_OBJECT_HANDLE key) {
	CK_OBJECT_CLASS class = number(session, key, CKA_CLASS);
	CK_KEY_TYPE type = number(session, key, CKA_KEY_TYPE);
	CK_BBOOL on_token = !number(session, key, CKA_TOKEN);
	int fits_rsa = class == CKO_SECRET_KEY && number(session, key, CKA_VALUE_LEN) <= 64;
	use_key(session, key);
	derive_from(session, key);
	OK(p11->C_SetAttributeValue(session, key, &(CK_ATTRIBUTE)LABEL("imported"), 1));
	OK(p11->C_CopyObject(session, key, &(CK_ATTRIBUTE)ATTRIBUTE(CKA_TOKEN, on_token), 1, &key));
	CK_OBJECT_HANDLE unwrapped;
	for (struct wrapper *w = wrappers; w < wrappers + COUNT(wrappers); w++) {
		CK_BYTE wrapped[2048];
		CK_ULONG length = sizeof wrapped;
		if (w->generate == CKM_RSA_PKCS_KEY_PAIR_GEN && w->wrap.mechanism != CKM_RSA_AES_KEY_WRAP && !fits_rsa)
			continue;
		OK(p11->C_WrapKey(session, &w->wrap, w->keys.public, key, wrapped, &length));
		OK(p11->C_UnwrapKey(session, &w->wrap, w->keys.private, wrapped, length,
		                    (CK_ATTRIBUTE[]){ATTRIBUTE(CKA_CLASS, class), ATTRIBUTE(CKA_KEY_TYPE, type)}, 2, &unwrapped));
	}
	use_key(session, unwrapped);
}

// generate_keys takes a pointer to their CKA_TOKEN.
static void *generate_keys(void *on_token) {
	static const struct {
		CK_MECHANISM_TYPE type;
		const char *curve;
	} kinds[] = {
		{CKM_SM2_KEY_PAIR_GEN, SM2_CURVE}, {CKM_EC_KEY_PAIR_GEN, (char *)p256},
		{CKM_EC_KEY_PAIR_GEN, "\6\5\x2b\x81\4\0\x22"}, {CKM_EC_KEY_PAIR_GEN, "\6\5\x2b\x81\4\0\x23"},
		{CKM_EC_EDWARDS_KEY_PAIR_GEN, "\6\3\x2b\x65\x70"}, {CKM_RSA_PKCS_KEY_PAIR_GEN, NULL},
		{CKM_SM4_KEY_GEN, NULL}, {CKM_AES_KEY_GEN, NULL}, {CKM_GENERIC_SECRET_KEY_GEN, NULL}, {CKM_HKDF_KEY_GEN, NULL},
	};
	CK_SESSION_HANDLE session = open_session();
	for (size_t i = 0; i < COUNT(kinds); i++)
		travel(session, make(session, kinds[i].type, kinds[i].curve,
		                     (CK_ATTRIBUTE[]){{CKA_TOKEN, on_token, 1}, ATTRIBUTE(CKA_DERIVE, yes)}, 2,
		                     (CK_ATTRIBUTE)ATTRIBUTE(CKA_VERIFY, yes), (CK_ATTRIBUTE)ATTRIBUTE(CKA_EXTRACTABLE, yes)).private);
	return NULL;
}

static void read_value(CK_SESSION_HANDLE session, CK_OBJECT_HANDLE key) {
	static CK_BYTE value[512];
	CK_ATTRIBUTE_TYPE rsa[] = {CKA_PRIVATE_EXPONENT, CKA_PRIME_1, CKA_PRIME_2, CKA_EXPONENT_1, CKA_EXPONENT_2, CKA_COEFFICIENT};
	int is_rsa = number(session, key, CKA_KEY_TYPE) == CKK_RSA;
	for (size_t i = 0; i < (is_rsa ? COUNT(rsa) : 1); i++)
		get(session, key, is_rsa ? rsa[i] : CKA_VALUE, value, sizeof value);
	explicit_bzero(value, sizeof value);
}

// extract takes Alice's key from an SM9 master key, many times over and in the clear.
static void extract(CK_SESSION_HANDLE session, CK_OBJECT_HANDLE master) {
	static CK_BYTE keys[10000][65];
	REQUIRE(extractions <= COUNT(keys));
	run_batch(session, "sm9-extract-sign", master, extractions, 1, "Alice", 5, keys, sizeof *keys);
	REQUIRE(keys[extractions - 1][0] == 4);
	explicit_bzero(keys, sizeof keys);
}

// mac_in_lanes runs a batch in which an SM4 key derives what derive_from does.
static void mac_in_lanes(CK_SESSION_HANDLE session, CK_OBJECT_HANDLE key) {
	CK_BYTE tags[100][16];
	run_batch(session, "sm4-derive-cmac-sign", key, COUNT(tags), 2, "a card's number.", 16, tags, sizeof *tags);
}

// The keys that are not private, which outlive the logout.
static CK_OBJECT_HANDLE survivors[32];
static size_t survivor_count;

// import_keys reads templates, each of which ends with its CKA_CLASS.
static void import_keys(CK_SESSION_HANDLE session) {
	CK_ATTRIBUTE attributes[32], in_the_clear = ATTRIBUTE(CKA_SENSITIVE, no);
	CK_ULONG count = 0, head[2];
	for (CK_BYTE *at = templates; at < templates + templates_size; at += sizeof head + head[1]) {
		memcpy(head, at, sizeof head);
		attributes[count++] = head[0] == CKA_DERIVE_TEMPLATE ? (CK_ATTRIBUTE)ATTRIBUTE(CKA_DERIVE_TEMPLATE, in_the_clear)
		                                                     : (CK_ATTRIBUTE){head[0], at + sizeof head, head[1]};
		if (head[0] != CKA_CLASS)
			continue;
		CK_OBJECT_HANDLE key;
		OK(p11->C_CreateObject(session, attributes, count, &key));
		count = 0;
		read_value(session, key);
		if (number(session, key, CKA_KEY_TYPE) == CKK_SM4)
			mac_in_lanes(session, key);
		if (number(session, key, CKA_KEY_TYPE) == CKK_SM9_SIGN_MASTER)
			extract(session, key);
		else if (number(session, key, CKA_PRIVATE))
			travel(session, key);
		else
			use_key(session, survivors[survivor_count++] = key);
	}
}

static void receive(void *data, size_t size) {
	for (ssize_t got; size > 0; data = (char *)data + got, size -= got)
		REQUIRE((got = read(0, data, size)) > 0);
}

int main(int argc, char **argv) {
	REQUIRE(argc == 3 && (extractions = atoi(argv[2])) > 0);
	receive(pin, sizeof pin);
	receive(&templates_size, sizeof templates_size);
	REQUIRE(templates_size <= sizeof templates);
	receive(templates, templates_size);
	load_warphsm(argv[1]);
	CK_SESSION_HANDLE session = log_in();
	OK(p11->C_SetPIN(session, (CK_BYTE *)"123456", 6, pin, sizeof pin));
	OK(p11->C_Logout(session));
	OK(p11->C_Login(session, CKU_USER, pin, sizeof pin));
	explicit_bzero(pin, sizeof pin);

	make_wrappers(session);
	pthread_t other;
	REQUIRE(pthread_create(&other, NULL, generate_keys, &no) == 0);
	generate_keys(&yes);
	pthread_join(other, NULL);
	import_keys(session);
	explicit_bzero(templates, sizeof templates);

	if (stop() == 'L') {
		OK(p11->C_Logout(session));
		stop();
		for (size_t i = 0; i < survivor_count; i++) {
			use_key(session, survivors[i]);
			read_value(session, survivors[i]);
		}
	}
	OK(p11->C_Finalize(NULL));
	stop();
}
