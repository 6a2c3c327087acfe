// Package zuc describes 128-EEA3 and 128-EIA3 (GB/T 33133). They run on our assembly with AVX-512 VBMI,
// and otherwise on gmsm.
package zuc

//go:generate go -C ../../internal/gen run ./zuc -out ../../mechanisms/zuc/vector_amd64.s -stubs ../../mechanisms/zuc/vector_stubs_amd64.go -pkg zuc

import (
	"io"
	"slices"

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

// ivOf takes a whole IV, or the fields of which EEA3 makes its own. EIA3's has DIRECTION elsewhere.
func ivOf(param []byte, forMAC bool) ([]byte, error) {
	if len(param) == zuc.IVSize128 {
		return param, nil
	} else if len(param) != fieldsSize || param[4] >= 32 || param[5] >= 2 {
		return nil, ck.MechanismParamInvalid.Errorf("ZUC takes an IV of 16 bytes, or COUNT in 4 bytes, BEARER below 32 and DIRECTION below 2")
	}
	half, direction := []byte{param[0], param[1], param[2], param[3], param[4] << 3, 0, 0, 0}, param[5]
	iv := slices.Concat(half, half)
	if forMAC {
		iv[8], iv[14] = iv[8]^direction<<7, direction<<7
	} else {
		iv[4], iv[12] = iv[4]|direction<<2, iv[12]|direction<<2
	}
	return iv, nil
}

func startEEA3(key *mechanisms.Key, param []byte) (mechanisms.Operation, error) {
	iv, err := ivOf(param, false)
	if err != nil {
		return nil, err
	}
	stream := newVectorStream(key.Value, iv)
	if stream == nil {
		erase.After(func() { stream, err = zuc.NewCipher(key.Value, iv) })
	}
	return modes.Streaming(stream), err
}

// A mac is EIA3 on one message, of which Finish takes the last bits.
type mac interface {
	io.Writer
	Finish(last []byte, bits int) []byte
}

// startEIA3 takes one more byte, if there is one, as the number of bits that the message's last byte lacks.
func startEIA3(key *mechanisms.Key, param []byte) (mechanisms.Operation, error) {
	op := new(tagging)
	if len(param)%2 == 1 {
		if param, op.spare = param[:len(param)-1], int(param[len(param)-1]); op.spare > 7 {
			return nil, ck.MechanismParamInvalid.Errorf("the last byte of a message has at most 7 spare bits")
		}
	}
	iv, err := ivOf(param, true)
	if err != nil {
		return nil, err
	}
	if op.mac = newVectorMAC(key.Value, iv); op.mac == nil {
		erase.After(func() { op.mac, err = zuc.NewHash(key.Value, iv) })
	}
	op.State, op.Length = op, tagSize
	return op, err
}

// tagging holds back the last byte, not all of whose bits may count.
type tagging struct {
	mechanisms.Tagging
	mac         mac
	last        [1]byte
	held, spare int
}

func (t *tagging) Write(in []byte) (int, error) {
	if end := len(in) - 1; end >= 0 {
		_, _ = t.mac.Write(t.last[:t.held])
		_, _ = t.mac.Write(in[:end])
		t.held = copy(t.last[:], in[end:])
	}
	return len(in), nil
}

func (t *tagging) Sum(b []byte) []byte {
	return append(b, t.mac.Finish(t.last[:], t.held*(8-t.spare))...)
}

func (t *tagging) End() {
	modes.Wipe(t.mac)
	*t = tagging{}
}
