// User files. Each is a private data object on the token, whose label is its name after a prefix.

#include <endian.h>

#include "front.h"

#define PREFIX "sdf-file-"

enum { MAX_NAME = 128 };

struct file {
	char label[sizeof PREFIX + MAX_NAME];
	CK_ULONG label_size, object;
};

#define FILE_NAMED(file) \
	BYTES(CKA_LABEL, (file)->label, (file)->label_size), NUMBER(CKA_CLASS, CKO_DATA), FLAG(CKA_TOKEN, true), FLAG(CKA_PRIVATE, true)

// Another session may delete the file between two calls.
static int file_code(int code) { return code == SDR_KEYNOTEXIST ? SDR_FILENOEXIST : code; }

static int find(struct session *s, const CK_BYTE *name, unsigned size, struct file *file) {
	REFUSE(!size || !is_input(name, size, MAX_NAME), SDR_INARGERR);
	file->label_size = (char *)mempcpy(stpcpy(file->label, PREFIX), name, size) - file->label;
	TRY(find_object(s, TEMPLATE(FILE_NAMED(file)), &file->object));
	return file->object ? SDR_OK : SDR_FILENOEXIST;
}

static int find_at(struct session *s, const CK_BYTE *name, unsigned name_size, unsigned offset, struct file *file, CK_ULONG *size) {
	TRY(find(s, name, name_size, file));
	CK_ATTRIBUTE value = BYTES(CKA_VALUE, NULL, 0);
	TRY(file_code(CALL(C_GetAttributeValue, file->object, &value, 1)));
	*size = value.ulValueLen;
	return offset <= *size ? SDR_OK : SDR_FILEOFSERR;
}

int SDF_CreateFile(void *session, const unsigned char *name, unsigned name_size, unsigned size) {
	ENTER(session, SDR_FILEWERR);
	struct file file;
	int code = find(s, name, name_size, &file);
	REFUSE(code != SDR_FILENOEXIST, code ? code : SDR_FILEEXISTS);
	REFUSE(size > MAX_FILE, SDR_FILESIZEERR);
	BUFFER(zeros, size);
	memset(zeros.bytes, 0, size);
	TEMPORARY(made);
	TRY(CALL(C_CreateObject, TEMPLATE(FILE_NAMED(&file), BYTES(CKA_VALUE, zeros.bytes, size)), &made.object));
	// Of callers that race, the first keeps its file.
	TRY(find(s, name, name_size, &file));
	REFUSE(file.object != made.object, SDR_FILEEXISTS);
	made.object = 0;
	return SDR_OK;
}

int SDF_ReadFile(void *session, const unsigned char *name, unsigned name_size, unsigned offset, unsigned *size, unsigned char *out) {
	ENTER(session, SDR_UNKNOWERR);
	REFUSE(!size || !out, SDR_OUTARGERR);
	struct file file;
	CK_ULONG file_size;
	TRY(find_at(s, name, name_size, offset, &file, &file_size));
	BUFFER(content, file_size);
	TRY(file_code(CALL(C_GetAttributeValue, file.object, TEMPLATE(BYTES(CKA_VALUE, content.bytes, content.size)))));
	if (*size > file_size - offset)
		*size = file_size - offset;
	memcpy(out, content.bytes + offset, *size);
	return SDR_OK;
}

int SDF_WriteFile(void *session, const unsigned char *name, unsigned name_size, unsigned offset, unsigned size, const unsigned char *in) {
	ENTER(session, SDR_FILEWERR);
	REFUSE(!in, SDR_INARGERR);
	struct file file;
	CK_ULONG file_size;
	TRY(find_at(s, name, name_size, offset, &file, &file_size));
	REFUSE(size > file_size - offset, SDR_FILESIZEERR);
	BUFFER(part, sizeof(uint64_t) + size);
	memcpy(mempcpy(part.bytes, &(uint64_t){htole64(offset)}, sizeof(uint64_t)), in, size);
	return file_code(CALL(C_SetAttributeValue, file.object, TEMPLATE(BYTES(CKA_VALUE_PART, part.bytes, part.size))));
}

int SDF_DeleteFile(void *session, const unsigned char *name, unsigned name_size) {
	ENTER(session, SDR_FILEWERR);
	struct file file;
	TRY(find(s, name, name_size, &file));
	return file_code(CALL(C_DestroyObject, file.object));
}
