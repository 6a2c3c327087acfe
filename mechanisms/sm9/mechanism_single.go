package sm9

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"sync"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/gpu"
	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/mechanisms"
	"github.com/warphsm/warphsm/scheduler"
)

// A singleJob is a job of one item, which stays on the caller's thread unless many wait for the cores.
// Its outcome ends it.
type singleJob struct {
	Job
	key     [1]*Key
	columns [2][4]batch.Column
	status  [1]batch.Status
	// rejection, if set, is the error for an item that is rejected.
	rejection error
}

// singleJobs spares a call its allocations, which under package erase take one lock for all threads.
var singleJobs = sync.Pool{New: func() any { return new(singleJob) }}

func oneItem(key *mechanisms.Key, in ...[]byte) *singleJob {
	s, _ := singleJobs.Get().(*singleJob)
	s.key[0], s.Job = keyOf(key), Job{Items: 1, Keys: s.key[:], In: s.columns[0][:0], Out: s.columns[1][:0], Status: s.status[:]}
	for _, item := range in {
		s.In = append(s.In, batch.Shared(item))
	}
	return s
}

func (s *singleJob) into(out ...[]byte) *singleJob {
	for _, item := range out {
		s.Out = append(s.Out, batch.Shared(item))
	}
	return s
}

// run gives the code refused to an item that is malformed or rejected.
func (s *singleJob) run(op *Operation, refused ck.Error) error {
	defer scheduler.Leave()
	if scheduler.Enter() && crowds[op] != nil {
		status, err := crowds[op].Join(s.key[0], s.In, s.Out)
		s.status[0] = status
		return s.outcome(err, refused)
	}
	return s.outcome(op.Run(&s.Job, OnThisThread), refused)
}

// crowds has the operations whose jobs differ only in their columns.
var crowds = map[*Operation]*scheduler.Crowd[*Key]{}

func init() {
	for _, op := range []*Operation{Sign, Verify, Encrypt, Decrypt, Encapsulate, Decapsulate} {
		crowds[op] = scheduler.NewCrowd(op.kernel, func(b *scheduler.Batch[*Key], card gpu.Runner) error {
			job := &Job{Items: b.Items, Keys: b.Keys, KeyIndex: b.KeyIndex, In: b.In, Out: b.Out, Status: b.Status, run: card}
			if card == nil {
				return op.Run(job, OnThisThread)
			}
			return op.Run(job, Scheduled)
		})
	}
}

func (s *singleJob) outcome(err error, refused ck.Error) error {
	status, rejection := s.status[0], s.rejection
	*s = singleJob{}
	singleJobs.Put(s)
	switch status {
	case batch.Malformed:
		return refused.Errorf("the input has a point that is not in G1, or a number out of range")
	case batch.Rejected:
		return cmp.Or(rejection, refused.Errorf("the input is altered, or is for another key, identity or hid"))
	case batch.KeyUnusable:
		// GB/T 38635.2, 6.1 and 7.1.
		return ck.FunctionFailed.Errorf("t1 is zero for this identity: generate a new master key, and extract its users' keys again")
	}
	return err
}

// checkIdentity checks the parameter of a mechanism that takes an identity with the
// master public key, and nothing with a user key.
func checkIdentity(key *mechanisms.Key, identity []byte) error {
	if key.Class == ck.ClassPublicKey {
		return identityParam(identity)
	}
	return mechanisms.NoParam(identity)
}

// suits keeps the kinds of key apart, for signatures, encryption and encapsulation.
func suits(key *mechanisms.Key) error {
	switch {
	case key.Class == ck.ClassPrivateKey && (key.Type == ck.KeySM9SignMaster || key.Type == ck.KeySM9EncMaster):
		return ck.KeyTypeInconsistent.Errorf("a master private key only extracts user keys")
	case (key.Type == ck.KeySM9Enc || key.Type == ck.KeySM9EncMaster) && keyOf(key).Domain.HID() == ExchangeHID:
		return ck.KeyFunctionNotPermitted.Errorf("a key with hid 02 is for key exchange only")
	}
	return nil
}

func startSign(key *mechanisms.Key, param []byte) (mechanisms.Operation, error) {
	if err := checkIdentity(key, param); err != nil {
		return nil, err
	}
	return mechanisms.NewMessage(mechanisms.MaxMessage, ck.DataLenRange, mechanisms.FixedSize(SignatureSize), func(out, in []byte) (int, error) {
		return len(out), oneItem(key, in).into(out).run(Sign, ck.DataInvalid)
	}), nil
}

func startVerify(key *mechanisms.Key, param []byte) (mechanisms.Operation, error) {
	if err := checkIdentity(key, param); err != nil {
		return nil, err
	}
	identity := bytes.Clone(param)
	return mechanisms.NewMessageVerifier(mechanisms.MaxMessage, func(in, signature []byte) error {
		if err := mechanisms.CheckSignatureSize(signature, SignatureSize); err != nil {
			return err
		}
		return oneItem(key, identity, in, signature).run(Verify, ck.SignatureInvalid)
	}), nil
}

// newEncryption returns an operation that runs crypt on the identity and the message.
func newEncryption(key *mechanisms.Key, param []byte, size func(int) int, crypt func(*singleJob) error) (mechanisms.Operation, error) {
	if err := checkIdentity(key, param); err != nil {
		return nil, err
	}
	identity := bytes.Clone(param)
	return mechanisms.NewMessage(mechanisms.MaxMessage, ck.DataLenRange, func(in []byte) (int, error) {
		if len(in) == 0 {
			return 0, ck.DataLenRange.Errorf("SM9 cannot encrypt an empty message")
		}
		return size(len(in)), nil
	}, func(out, in []byte) (int, error) { return len(out), crypt(oneItem(key, identity, in).into(out)) }), nil
}

func newDecryption(key *mechanisms.Key, param []byte, fits func(int) bool, crypt func(out, in []byte) (int, error)) (mechanisms.Operation, error) {
	if err := checkIdentity(key, param); err != nil {
		return nil, err
	}
	m := mechanisms.NewMessage(mechanisms.MaxMessage+2*Overhead, ck.EncryptedDataLenRange, func(in []byte) (int, error) {
		if !fits(len(in)) {
			return 0, ck.EncryptedDataLenRange.Errorf("no ciphertext of this mode has %d bytes", len(in))
		}
		return len(in) - Overhead, nil
	}, crypt)
	m.Loose = !fits(Overhead + 1)
	return m, nil
}

func startEncrypt(key *mechanisms.Key, identity []byte) (mechanisms.Operation, error) {
	return newEncryption(key, identity, func(n int) int { return n + Overhead },
		func(s *singleJob) error { return s.run(Encrypt, ck.DataInvalid) })
}

func startDecrypt(key *mechanisms.Key, param []byte) (mechanisms.Operation, error) {
	return newDecryption(key, param, func(n int) bool { return n > Overhead }, func(out, in []byte) (int, error) {
		return len(out), oneItem(key, in).into(out).run(Decrypt, ck.EncryptedDataInvalid)
	})
}

// modeParam checks the first byte of a parameter.
func modeParam(param []byte) error {
	if len(param) == 0 || !Mode(param[0]).Valid() {
		return ck.MechanismParamInvalid.Errorf("the parameter must begin with the mode: 1 for ECB, 2 for CBC, 4 for OFB or 8 for CFB")
	}
	return nil
}

func startEncryptSM4(key *mechanisms.Key, param []byte) (mechanisms.Operation, error) {
	mode := Mode(param[0])
	return newEncryption(key, param[1:], mode.CiphertextSize, func(s *singleJob) error {
		s.Mode = mode
		return s.outcome(EncryptSM4(&s.Job, OnThisThread), ck.DataInvalid)
	})
}

func startDecryptSM4(key *mechanisms.Key, param []byte) (mechanisms.Operation, error) {
	mode := Mode(param[0])
	return newDecryption(key, param[1:], mode.Fits, func(out, in []byte) (int, error) {
		var length [4]byte
		s := oneItem(key, in).into(out, length[:])
		s.Mode = mode
		err := s.outcome(DecryptSM4(&s.Job, OnThisThread), ck.EncryptedDataInvalid)
		return int(binary.LittleEndian.Uint32(length[:])), err
	})
}

// deriveKEM encapsulates for an identity with the master public key, or decapsulates C with a user key.
func deriveKEM(base *mechanisms.Key, param []byte, key mechanisms.Draft) error {
	check := identityParam
	if base.Class == ck.ClassPrivateKey {
		check = mechanisms.BytesBetween(PointSize, PointSize)
	}
	if err := check(param); err != nil {
		return err
	}
	secret, err := key.Secret(0)
	if err != nil {
		return err
	}
	if base.Class == ck.ClassPrivateKey {
		return oneItem(base, param).into(secret).run(Decapsulate, ck.MechanismParamInvalid)
	}
	c := make([]byte, PointSize)
	if err := encapsulateKey(base, param, c, secret); err != nil {
		return err
	}
	return key.Settle(ck.ExchangeMessage.Bytes(c))
}

func encapsulateKey(master *mechanisms.Key, identity, c, secret []byte) error {
	if err := identityParam(identity); err != nil {
		return err
	}
	return oneItem(master, identity).into(c, secret).run(Encapsulate, ck.MechanismParamInvalid)
}

func decapsulateKey(user *mechanisms.Key, _, c, secret []byte) error {
	return oneItem(user, c).into(secret).run(Decapsulate, ck.WrappedKeyInvalid)
}
