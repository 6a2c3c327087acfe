package ck

// Who makes the IV of a message.
const (
	NoGenerate         uint64 = 0x0 // CKG_NO_GENERATE
	Generate           uint64 = 0x1 // CKG_GENERATE
	GenerateCounter    uint64 = 0x2 // CKG_GENERATE_COUNTER
	GenerateRandom     uint64 = 0x3 // CKG_GENERATE_RANDOM
	GenerateCounterXOR uint64 = 0x4 // CKG_GENERATE_COUNTER_XOR
)

// MessageParams is CK_GCM_MESSAGE_PARAMS or CK_SALSA20_CHACHA20_POLY1305_MSG_PARAMS, with the associated
// data of the call. Encrypting writes to Tag, and unless the generator is NoGenerate, to IV.
type MessageParams struct {
	IV                   []byte
	FixedBits, Generator uint64
	Tag                  []byte
	AAD                  []byte
}

func (p *MessageParams) fields() fieldList {
	return fieldList{&p.IV, &p.FixedBits, &p.Generator, &p.Tag, &p.AAD}
}
