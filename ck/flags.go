package ck

// Flags is a CK_FLAGS.
type Flags uint64

// What a mechanism can do. C_SessionCancel names operations by the same bits.
const (
	FlagHW              Flags = 0x1        // CKF_HW
	FlagMessageEncrypt  Flags = 0x2        // CKF_MESSAGE_ENCRYPT
	FlagMessageDecrypt  Flags = 0x4        // CKF_MESSAGE_DECRYPT
	FlagMessageSign     Flags = 0x8        // CKF_MESSAGE_SIGN
	FlagMessageVerify   Flags = 0x10       // CKF_MESSAGE_VERIFY
	FlagMultiMessage    Flags = 0x20       // CKF_MULTI_MESSAGE
	FlagFindObjects     Flags = 0x40       // CKF_FIND_OBJECTS
	FlagEncrypt         Flags = 0x100      // CKF_ENCRYPT
	FlagDecrypt         Flags = 0x200      // CKF_DECRYPT
	FlagDigest          Flags = 0x400      // CKF_DIGEST
	FlagSign            Flags = 0x800      // CKF_SIGN
	FlagSignRecover     Flags = 0x1000     // CKF_SIGN_RECOVER
	FlagVerify          Flags = 0x2000     // CKF_VERIFY
	FlagVerifyRecover   Flags = 0x4000     // CKF_VERIFY_RECOVER
	FlagGenerate        Flags = 0x8000     // CKF_GENERATE
	FlagGenerateKeyPair Flags = 0x10000    // CKF_GENERATE_KEY_PAIR
	FlagWrap            Flags = 0x20000    // CKF_WRAP
	FlagUnwrap          Flags = 0x40000    // CKF_UNWRAP
	FlagDerive          Flags = 0x80000    // CKF_DERIVE
	FlagECFP            Flags = 0x100000   // CKF_EC_F_P
	FlagECOID           Flags = 0x800000   // CKF_EC_OID
	FlagECUncompress    Flags = 0x1000000  // CKF_EC_UNCOMPRESS
	FlagECCompress      Flags = 0x2000000  // CKF_EC_COMPRESS
	FlagECCurvename     Flags = 0x4000000  // CKF_EC_CURVENAME
	FlagEncapsulate     Flags = 0x10000000 // CKF_ENCAPSULATE
	FlagDecapsulate     Flags = 0x20000000 // CKF_DECAPSULATE
)

// The state of a token.
const (
	FlagRNG                  Flags = 0x1       // CKF_RNG
	FlagWriteProtected       Flags = 0x2       // CKF_WRITE_PROTECTED
	FlagLoginRequired        Flags = 0x4       // CKF_LOGIN_REQUIRED
	FlagUserPINInitialized   Flags = 0x8       // CKF_USER_PIN_INITIALIZED
	FlagRestoreKeyNotNeeded  Flags = 0x20      // CKF_RESTORE_KEY_NOT_NEEDED
	FlagDualCryptoOperations Flags = 0x200     // CKF_DUAL_CRYPTO_OPERATIONS
	FlagTokenInitialized     Flags = 0x400     // CKF_TOKEN_INITIALIZED
	FlagUserPINCountLow      Flags = 0x10000   // CKF_USER_PIN_COUNT_LOW
	FlagUserPINFinalTry      Flags = 0x20000   // CKF_USER_PIN_FINAL_TRY
	FlagUserPINLocked        Flags = 0x40000   // CKF_USER_PIN_LOCKED
	FlagUserPINToBeChanged   Flags = 0x80000   // CKF_USER_PIN_TO_BE_CHANGED
	FlagSOPINCountLow        Flags = 0x100000  // CKF_SO_PIN_COUNT_LOW
	FlagSOPINFinalTry        Flags = 0x200000  // CKF_SO_PIN_FINAL_TRY
	FlagSOPINLocked          Flags = 0x400000  // CKF_SO_PIN_LOCKED
	FlagErrorState           Flags = 0x1000000 // CKF_ERROR_STATE
)

// The flags of slots, sessions, C_Initialize, C_WaitForSlotEvent and the parts of messages.
const (
	FlagTokenPresent               Flags = 0x1 // CKF_TOKEN_PRESENT
	FlagRemovableDevice            Flags = 0x2 // CKF_REMOVABLE_DEVICE
	FlagRWSession                  Flags = 0x2 // CKF_RW_SESSION
	FlagSerialSession              Flags = 0x4 // CKF_SERIAL_SESSION
	FlagAsyncSession               Flags = 0x8 // CKF_ASYNC_SESSION
	FlagLibraryCantCreateOSThreads Flags = 0x1 // CKF_LIBRARY_CANT_CREATE_OS_THREADS
	FlagOSLockingOk                Flags = 0x2 // CKF_OS_LOCKING_OK
	FlagDontBlock                  Flags = 0x1 // CKF_DONT_BLOCK
	FlagEndOfMessage               Flags = 0x1 // CKF_END_OF_MESSAGE
)

// The one kind of a session's validation flags.
const (
	LastValidationOK uint64 = 0x1 // CKS_LAST_VALIDATION_OK
)

// A User is a CK_USER_TYPE.
type User uint64

// Who logs in.
const (
	UserSO              User = 0 // CKU_SO
	UserNormal          User = 1 // CKU_USER
	UserContextSpecific User = 2 // CKU_CONTEXT_SPECIFIC
)

// A State is a CK_STATE.
type State uint64

// The states of a session.
const (
	StateROPublicSession State = 0 // CKS_RO_PUBLIC_SESSION
	StateROUserFunctions State = 1 // CKS_RO_USER_FUNCTIONS
	StateRWPublicSession State = 2 // CKS_RW_PUBLIC_SESSION
	StateRWUserFunctions State = 3 // CKS_RW_USER_FUNCTIONS
	StateRWSOFunctions   State = 4 // CKS_RW_SO_FUNCTIONS
)
