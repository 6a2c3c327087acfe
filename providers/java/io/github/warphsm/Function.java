package io.github.warphsm;

/** The library's functions that the provider calls, under their C names. */
enum Function {
    C_Initialize, C_GetInterface, C_GetSlotList, C_GetTokenInfo,
    C_OpenSession, C_CloseSession, C_GetSessionInfo, C_Login,
    C_CreateObject, C_CopyObject, C_DestroyObject, C_GetAttributeValue,
    C_FindObjectsInit, C_FindObjects, C_FindObjectsFinal,
    C_GenerateKey, C_GenerateKeyPair, C_DeriveKey, C_WrapKey, C_UnwrapKey,
    C_EncryptInit, C_Encrypt, C_EncryptUpdate, C_EncryptFinal,
    C_DecryptInit, C_Decrypt, C_DecryptUpdate, C_DecryptFinal,
    C_DigestInit, C_Digest, C_DigestUpdate, C_DigestFinal,
    C_SignInit, C_Sign, C_SignUpdate, C_SignFinal,
    C_VerifyInit, C_Verify, C_VerifyUpdate, C_VerifyFinal,
    GetOperations(1), GetOutputLength(2), Run(3), Alloc(6), Free(7);

    /** A function of the vendor interface has a place in WARPHSM_FUNCTION_LIST, and no symbol. */
    private final int place;

    private volatile long address;

    Function() {
        this(0);
    }

    Function(int place) {
        this.place = place;
    }

    /** Calls the function, and returns its CK_RV. */
    long attempt(long... arguments) {
        if (address == 0) {
            address = place == 0 ? Native.function(name()) : Native.word(vendorList(), place);
        }
        return Native.call(address, arguments);
    }

    void call(long... arguments) {
        check(attempt(arguments));
    }

    void check(long code) {
        if (code != Ck.CKR_OK) {
            throw new TokenException(name(), code);
        }
    }

    private static long vendorList() {
        try (Memory memory = new Memory()) {
            Memory.Block found = memory.words(0);
            C_GetInterface.call(memory.bytes(Native.cString("WarpHSM")).address(), 0, found.address(), 0);
            return Native.word(found.word(0), 1);
        }
    }
}
