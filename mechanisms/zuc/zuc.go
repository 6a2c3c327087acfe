// Package zuc describes 128-EEA3 and 128-EIA3 (GB/T 33133), which come from gmsm.
package zuc

import (
	"encoding/binary"

	"github.com/emmansun/gmsm/zuc"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/erase"
	"github.com/warphsm/warphsm/mechanisms"
	"github.com/warphsm/warphsm/mechanisms/modes"
)

const (
	keySize = 16
	tagSize = 4
	// fieldsSize is that of COUNT, BEARER and DIRECTION.
	fieldsSize = 6
)

// Algorithm describes the key type and its mechanisms.
func Algorithm() mechanisms.Algorithm {
	return mechanisms.Algorithm{
		KeyTypes: []*mechanisms.KeyType{mechanisms.SecretKeyType(ck.KeyZUC, keySize, keySize, 1)},
		Mechanisms: []*mechanisms.Mechanism{
			mechanisms.SecretKeyGen(ck.ZUCKeyGen, ck.KeyZUC),
			mechanisms.Cipher(ck.ZUCEEA3, ck.KeyZUC, mechanisms.ParsedByStarter, startEEA3, startEEA3),
			{ID: ck.ZUCEIA3, Keys: []ck.KeyType{ck.KeyZUC}, Param: mechanisms.ParsedByStarter, Sign: startEIA3, Verify: startEIA3},
		},
	}
}

// start sets up the generator from a whole IV, or from the fields of which each algorithm makes its own.
func start[T any](key *mechanisms.Key, param []byte, fromIV func(key, iv []byte) (T, error),
	fromFields func(key []byte, count, bearer, direction uint32) (T, error),
) (state T, err error) {
	switch {
	case len(param) == zuc.IVSize128:
		erase.After(func() { state, err = fromIV(key.Value, param) })
	case len(param) == fieldsSize && param[4] < 32 && param[5] < 2:
		erase.After(func() {
			state, err = fromFields(key.Value, binary.BigEndian.Uint32(param), uint32(param[4]), uint32(param[5]))
		})
	default:
		err = ck.MechanismParamInvalid.Errorf("ZUC takes an IV of 16 bytes, or COUNT in 4 bytes, BEARER below 32 and DIRECTION below 2")
	}
	return state, err
}

func startEEA3(key *mechanisms.Key, param []byte) (mechanisms.Operation, error) {
	stream, err := start(key, param, zuc.NewCipher, zuc.NewEEACipher)
	if err != nil {
		return nil, err
	}
	return modes.Streaming(stream), nil
}

// startEIA3 takes one more byte, if there is one, as the number of bits that the message's last byte lacks.
func startEIA3(key *mechanisms.Key, param []byte) (_ mechanisms.Operation, err error) {
	op := new(tagging)
	if len(param)%2 == 1 {
		if param, op.spare = param[:len(param)-1], int(param[len(param)-1]); op.spare > 7 {
			return nil, ck.MechanismParamInvalid.Errorf("the last byte of a message has at most 7 spare bits")
		}
	}
	if op.mac, err = start(key, param, zuc.NewHash, zuc.NewEIAHash); err != nil {
		return nil, err
	}
	op.State, op.Length = op, tagSize
	return op, nil
}

// tagging holds back the last byte, not all of whose bits may count.
type tagging struct {
	mechanisms.Tagging
	mac         zuc.EIA
	last        [1]byte
	held, spare int
}

func (t *tagging) Write(in []byte) (int, error) {
	if end := len(in) - 1; end >= 0 {
		t.mac.Write(t.last[:t.held])
		t.mac.Write(in[:end])
		t.held = copy(t.last[:], in[end:])
	}
	return len(in), nil
}

func (t *tagging) Sum(b []byte) []byte {
	return append(b, t.mac.Finish(t.last[:], t.held*(8-t.spare))...)
}

func (t *tagging) End() { *t = tagging{} }
