// Devices and sessions. A forked child connects them to the token again when it first uses them.

#include "front.h"

struct device {
	CK_ULONG slot, keeper; // the keeper is a session that holds the login
	unsigned process;
	char pin[MAX_PASSWORD + 1];
};

static CK_ULONG open_p11(CK_ULONG slot, CK_ULONG *session) {
	return p11->C_OpenSession(slot, CKF_SERIAL_SESSION | CKF_RW_SESSION, 0, 0, session);
}

static bool log_in(struct device *device) {
	if (!*device->pin)
		return complain("WARPHSM_PIN must hold the user's PIN");
	if (open_p11(device->slot, &device->keeper) != CKR_OK)
		return false;
	CK_ULONG rv = p11->C_Login(device->keeper, CKU_USER, IN(device->pin), strlen(device->pin));
	if (rv == CKR_USER_ALREADY_LOGGED_IN) // which says nothing of this PIN
		rv = p11->C_Login(device->keeper, CKU_CHECK_PIN, IN(device->pin), strlen(device->pin));
	if (rv == CKR_PIN_INCORRECT) // more tries would lock the token
		explicit_bzero(device->pin, sizeof device->pin);
	if (rv == CKR_OK)
		device->process = process;
	else
		p11->C_CloseSession(device->keeper);
	return rv == CKR_OK;
}

static void device_end(struct device *device) {
	if (device->process == process)
		p11->C_CloseSession(device->keeper);
	explicit_bzero(device, sizeof *device);
}

int SDF_OpenDevice(void **handle) {
	REFUSE(!handle, SDR_OUTARGERR);
	UPON_RETURN(device_end) struct device opened = {0};
	const char *pin = secure_getenv("WARPHSM_PIN");
	if (pin && strlen(pin) < sizeof opened.pin)
		strcpy(opened.pin, pin);
	REFUSE(!library_start() || !find_slot(&opened.slot) || !log_in(&opened), SDR_OPENDEVICE);
	struct device *device = malloc(sizeof *device);
	REFUSE(!(*handle = handle_open(DEVICE, NULL, device)), SDR_NOBUFFER);
	*device = opened;
	opened.process = 0;
	return SDR_OK;
}

static void close_session(void *handle) { SDF_CloseSession(handle); }

int SDF_CloseDevice(void *handle) {
	struct device *device = handle_lock(handle, DEVICE);
	REFUSE(!device, SDR_INARGERR);
	handle_close(handle);
	handles_of(handle, close_session);
	device_end(device);
	free(device);
	return SDR_OK;
}

static int connect_session(struct session *s, struct device *device) {
	REFUSE(device->process != process && !(library_start() && log_in(device)), SDR_OPENDEVICE);
	TRY(translate(open_p11(device->slot, &s->p11), SDR_OPENSESSION));
	memset(s->operations, 0, sizeof s->operations);
	s->operations[WHOLE].session = s->p11;
	s->slot = device->slot;
	s->process = process;
	return SDR_OK;
}

int SDF_OpenSession(void *device_handle, void **handle) {
	REFUSE(!handle, SDR_OUTARGERR);
	struct device *device = handle_lock(device_handle, DEVICE);
	REFUSE(!device, SDR_INARGERR);
	struct session *s = calloc(1, sizeof *s);
	void *opened = handle_open(SESSION, device_handle, s);
	int code = SDR_OPENSESSION;
	if (opened) {
		*s = (struct session){.handle = opened, .device = device_handle};
		code = connect_session(s, device);
	}
	handle_unlock(device_handle);
	if (code)
		SDF_CloseSession(opened);
	*handle = code ? NULL : opened;
	return code;
}

int SDF_CloseSession(void *handle) {
	struct session *s = handle_lock(handle, SESSION);
	REFUSE(!s, SDR_INARGERR);
	handle_close(handle);
	if (s->has_keys)
		handles_of(handle, key_forget);
	for (int part = 0; part < PARTS; part++)
		if (s->process == process && s->operations[part].session)
			p11->C_CloseSession(s->operations[part].session);
	indexes_free(s);
	free(s);
	return SDR_OK;
}

int session_enter(void *handle, int failure, struct session **session) {
	struct session *s = *session = handle_lock(handle, SESSION);
	REFUSE(!s, SDR_INARGERR);
	s->failure = failure;
	if (s->process == process)
		return SDR_OK;
	struct device *device = handle_lock(s->device, DEVICE);
	REFUSE(!device, SDR_INARGERR);
	int code = connect_session(s, device);
	handle_unlock(s->device);
	return code;
}

void session_leave(struct session **session) {
	if (*session) {
		operation_end(&(*session)->operations[WHOLE]);
		handle_unlock((*session)->handle);
	}
}

int SDF_GetDeviceInfo(void *session, DEVICEINFO *info) {
	ENTER(session, SDR_UNKNOWERR);
	REFUSE(!info, SDR_OUTARGERR);
	CK_TOKEN_INFO token;
	TRY(translate(p11->C_GetTokenInfo(s->slot, &token), s->failure));
	*info = (DEVICEINFO){
		.IssuerName = "WarpHSM",
		.DeviceName = "WarpHSM",
		.DeviceVersion = token.firmwareVersion.major << 8 | token.firmwareVersion.minor,
		.StandardVersion = 2,
		.AsymAlgAbility = {SGD_RSA | SGD_SM2 | SGD_SM2_1 | SGD_SM2_2 | SGD_SM2_3, RSAref_MAX_BITS | 1024 | SM2_BITS},
		.SymAlgAbility = SGD_SM4_ECB | SGD_SM4_CBC | SGD_SM4_CFB | SGD_SM4_OFB | SGD_SM4_MAC | SGD_SM4_CTR |
		                 SGD_SM4_XTS | SGD_SM4_GCM | SGD_SM4_CCM | SGD_ZUC_EEA3 | SGD_ZUC_EIA3,
		.HashAlgAbility = SGD_SM3 | SGD_SHA1 | SGD_SHA256,
		.BufferSize = MAX_FILE,
	};
	memcpy(info->DeviceSerial, token.serialNumber, sizeof info->DeviceSerial);
	return SDR_OK;
}

int SDF_GenerateRandom(void *session, unsigned size, unsigned char *out) {
	ENTER(session, SDR_RANDERR);
	REFUSE(size > MAX_DATA, SDR_INARGERR);
	REFUSE(!out, SDR_OUTARGERR);
	return CALL(C_GenerateRandom, out, size);
}
