package ck

// An Attribute is a CK_ATTRIBUTE_TYPE.
type Attribute uint64

// The standard attributes.
const (
	ClassAttr              Attribute = 0x0        // CKA_CLASS
	Token                  Attribute = 0x1        // CKA_TOKEN
	Private                Attribute = 0x2        // CKA_PRIVATE
	Label                  Attribute = 0x3        // CKA_LABEL
	UniqueID               Attribute = 0x4        // CKA_UNIQUE_ID
	Application            Attribute = 0x10       // CKA_APPLICATION
	Value                  Attribute = 0x11       // CKA_VALUE
	ObjectID               Attribute = 0x12       // CKA_OBJECT_ID
	CertificateTypeAttr    Attribute = 0x80       // CKA_CERTIFICATE_TYPE
	Issuer                 Attribute = 0x81       // CKA_ISSUER
	SerialNumber           Attribute = 0x82       // CKA_SERIAL_NUMBER
	ACIssuer               Attribute = 0x83       // CKA_AC_ISSUER
	Owner                  Attribute = 0x84       // CKA_OWNER
	AttrTypes              Attribute = 0x85       // CKA_ATTR_TYPES
	Trusted                Attribute = 0x86       // CKA_TRUSTED
	CertificateCategory    Attribute = 0x87       // CKA_CERTIFICATE_CATEGORY
	JavaMIDPSecurityDomain Attribute = 0x88       // CKA_JAVA_MIDP_SECURITY_DOMAIN
	URL                    Attribute = 0x89       // CKA_URL
	HashOfSubjectPublicKey Attribute = 0x8A       // CKA_HASH_OF_SUBJECT_PUBLIC_KEY
	HashOfIssuerPublicKey  Attribute = 0x8B       // CKA_HASH_OF_ISSUER_PUBLIC_KEY
	NameHashAlgorithm      Attribute = 0x8C       // CKA_NAME_HASH_ALGORITHM
	CheckValue             Attribute = 0x90       // CKA_CHECK_VALUE
	KeyTypeAttr            Attribute = 0x100      // CKA_KEY_TYPE
	Subject                Attribute = 0x101      // CKA_SUBJECT
	ID                     Attribute = 0x102      // CKA_ID
	Sensitive              Attribute = 0x103      // CKA_SENSITIVE
	Encrypt                Attribute = 0x104      // CKA_ENCRYPT
	Decrypt                Attribute = 0x105      // CKA_DECRYPT
	Wrap                   Attribute = 0x106      // CKA_WRAP
	Unwrap                 Attribute = 0x107      // CKA_UNWRAP
	Sign                   Attribute = 0x108      // CKA_SIGN
	SignRecover            Attribute = 0x109      // CKA_SIGN_RECOVER
	Verify                 Attribute = 0x10A      // CKA_VERIFY
	VerifyRecover          Attribute = 0x10B      // CKA_VERIFY_RECOVER
	Derive                 Attribute = 0x10C      // CKA_DERIVE
	StartDate              Attribute = 0x110      // CKA_START_DATE
	EndDate                Attribute = 0x111      // CKA_END_DATE
	Modulus                Attribute = 0x120      // CKA_MODULUS
	ModulusBits            Attribute = 0x121      // CKA_MODULUS_BITS
	PublicExponent         Attribute = 0x122      // CKA_PUBLIC_EXPONENT
	PrivateExponent        Attribute = 0x123      // CKA_PRIVATE_EXPONENT
	Prime1                 Attribute = 0x124      // CKA_PRIME_1
	Prime2                 Attribute = 0x125      // CKA_PRIME_2
	Exponent1              Attribute = 0x126      // CKA_EXPONENT_1
	Exponent2              Attribute = 0x127      // CKA_EXPONENT_2
	Coefficient            Attribute = 0x128      // CKA_COEFFICIENT
	PublicKeyInfo          Attribute = 0x129      // CKA_PUBLIC_KEY_INFO
	ValueBits              Attribute = 0x160      // CKA_VALUE_BITS
	ValueLen               Attribute = 0x161      // CKA_VALUE_LEN
	Extractable            Attribute = 0x162      // CKA_EXTRACTABLE
	Local                  Attribute = 0x163      // CKA_LOCAL
	NeverExtractable       Attribute = 0x164      // CKA_NEVER_EXTRACTABLE
	AlwaysSensitive        Attribute = 0x165      // CKA_ALWAYS_SENSITIVE
	KeyGenMechanism        Attribute = 0x166      // CKA_KEY_GEN_MECHANISM
	Modifiable             Attribute = 0x170      // CKA_MODIFIABLE
	Copyable               Attribute = 0x171      // CKA_COPYABLE
	Destroyable            Attribute = 0x172      // CKA_DESTROYABLE
	ECParams               Attribute = 0x180      // CKA_EC_PARAMS
	ECPoint                Attribute = 0x181      // CKA_EC_POINT
	AlwaysAuthenticate     Attribute = 0x202      // CKA_ALWAYS_AUTHENTICATE
	WrapWithTrusted        Attribute = 0x210      // CKA_WRAP_WITH_TRUSTED
	WrapTemplate           Attribute = 0x40000211 // CKA_WRAP_TEMPLATE
	UnwrapTemplate         Attribute = 0x40000212 // CKA_UNWRAP_TEMPLATE
	DeriveTemplate         Attribute = 0x40000213 // CKA_DERIVE_TEMPLATE
	AllowedMechanisms      Attribute = 0x40000600 // CKA_ALLOWED_MECHANISMS
)

// A Class is a CK_OBJECT_CLASS.
type Class uint64

// HasSecret is true of private and secret keys.
func (c Class) HasSecret() bool { return c == ClassPrivateKey || c == ClassSecretKey }

// The classes of object.
const (
	ClassData             Class = 0x0 // CKO_DATA
	ClassCertificate      Class = 0x1 // CKO_CERTIFICATE
	ClassPublicKey        Class = 0x2 // CKO_PUBLIC_KEY
	ClassPrivateKey       Class = 0x3 // CKO_PRIVATE_KEY
	ClassSecretKey        Class = 0x4 // CKO_SECRET_KEY
	ClassHWFeature        Class = 0x5 // CKO_HW_FEATURE
	ClassDomainParameters Class = 0x6 // CKO_DOMAIN_PARAMETERS
	ClassProfile          Class = 0x9 // CKO_PROFILE
)

// A KeyType is a CK_KEY_TYPE.
type KeyType uint64

// The standard key types.
const (
	KeyRSA           KeyType = 0x0  // CKK_RSA
	KeyEC            KeyType = 0x3  // CKK_EC
	KeyGenericSecret KeyType = 0x10 // CKK_GENERIC_SECRET
	KeyAES           KeyType = 0x1F // CKK_AES
	KeySHA1HMAC      KeyType = 0x28 // CKK_SHA_1_HMAC
	KeySHA256HMAC    KeyType = 0x2B // CKK_SHA256_HMAC
	KeySHA384HMAC    KeyType = 0x2C // CKK_SHA384_HMAC
	KeySHA512HMAC    KeyType = 0x2D // CKK_SHA512_HMAC
	KeySHA224HMAC    KeyType = 0x2E // CKK_SHA224_HMAC
	KeyECEdwards     KeyType = 0x40 // CKK_EC_EDWARDS
	KeyHKDF          KeyType = 0x42 // CKK_HKDF
)

// The values of CKA_CERTIFICATE_TYPE.
const (
	CertificateX509         uint64 = 0x0 // CKC_X_509
	CertificateX509AttrCert uint64 = 0x1 // CKC_X_509_ATTR_CERT
)
