package modes

import (
	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/mechanisms"
)

// derivation describes derivation by encryption: the new key is the start of the encrypted data. A bare
// parameter is the IV, if the mode has one, and then the data.
func (c Cipher) derivation(id ck.Mechanism, start mechanisms.Starter, ivSize int) *mechanisms.Mechanism {
	derive := func(base *mechanisms.Key, param []byte, key mechanisms.Draft) error {
		var p ck.EncryptDataParams
		if cut := min(ivSize, len(param)); c.Bare {
			p.IV, p.Data = param[:cut], param[cut:]
		} else if err := ck.Parse(param, &p); err != nil {
			return err
		}
		if len(p.IV) != ivSize || len(p.Data) == 0 || len(p.Data)%BlockSize != 0 {
			return ck.MechanismParamInvalid.Errorf("the data must be one or more blocks of %d bytes", BlockSize)
		}
		secret, err := key.Secret(len(p.Data))
		if err != nil {
			return err
		} else if len(secret) > len(p.Data) {
			return ck.MechanismParamInvalid.Errorf("a key of %d bytes needs as much data, and there are %d", len(secret), len(p.Data))
		}
		blocks := make([]byte, mechanisms.RoundUp(len(secret), BlockSize))
		defer clear(blocks)
		op, _ := start(base, p.IV)
		defer op.End()
		_, err = op.Final(blocks, p.Data[:len(blocks)])
		copy(secret, blocks)
		return err
	}
	return &mechanisms.Mechanism{ID: id, Keys: []ck.KeyType{c.Keys.Type}, Param: mechanisms.ParsedByStarter, Derive: derive}
}
