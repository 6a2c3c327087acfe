package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"

	"github.com/spf13/cobra"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/internal/keyfile"
	"github.com/warphsm/warphsm/mechanisms"
	"github.com/warphsm/warphsm/mechanisms/catalog"
	"github.com/warphsm/warphsm/server/wire"
	"github.com/warphsm/warphsm/token"
)

// A key is ready for use: on a token, or a public key in this process, which needs no token.
type key struct {
	object
	session *session
	local   *mechanisms.Key
	// pin serves a key that wants the PIN again for each use.
	pin func() ([]byte, error)
}

// find returns the object of that name in the first of the classes that has one.
func (s *session) find(name string, classes ...ck.Class) (*object, error) {
	objects, err := s.named(name)
	if err = cmp.Or(err, checkOneKey(name, objects)); err != nil {
		return nil, err
	}
	for _, class := range classes {
		if i := slices.IndexFunc(objects, func(o object) bool { return o.class() == class }); i >= 0 {
			return &objects[i], nil
		}
	}
	return nil, nil
}

// checkOneKey refuses a name whose keys are not the halves of one pair, since a command would take
// whichever suits it.
func checkOneKey(name string, objects []object) error {
	keys := slices.DeleteFunc(slices.Clone(objects), func(o object) bool { return !o.isKey() })
	if len(keys) < 2 {
		return nil
	}
	var public [2][]byte
	for i, half := range keys[:2] {
		public[i], _, _ = keyfile.MarshalPublic(half.Template)
	}
	if len(keys) > 2 || keys[0].kind() != keys[1].kind() || !bytes.Equal(public[0], public[1]) {
		return fmt.Errorf("%q names keys that are not one pair (%s); choose one as %sHEX, which 'warphsm list' shows", name, summary(keys), idPrefix)
	}
	return nil
}

// privateKey logs in, and finds a private or secret key.
func (s *session) privateKey(cmd *cobra.Command, name string) (*key, error) {
	if err := s.logIn(cmd, ck.UserNormal); err != nil {
		return nil, err
	}
	o, err := s.find(name, ck.ClassPrivateKey, ck.ClassSecretKey, ck.ClassPublicKey)
	switch {
	case err != nil:
		return nil, err
	case o == nil:
		return nil, s.errNoKey(name)
	case o.class() == ck.ClassPublicKey:
		return nil, s.errOnlyPublic(name)
	}
	return &key{object: *o, session: s, pin: sync.OnceValues(func() ([]byte, error) { return userPIN.read(cmd) })}, s.unlock(cmd, *o)
}

// publicKey finds a public key, or the secret key of that name. It logs in if it must, or has --pin-file.
func (s *session) publicKey(cmd *cobra.Command, name string) (*key, error) {
	if cmd.Flags().Changed(userPIN.flag) {
		if err := s.logIn(cmd, ck.UserNormal); err != nil {
			return nil, err
		}
	}
	o, err := s.find(name, ck.ClassPublicKey)
	if o == nil && err == nil {
		if err := s.logIn(cmd, ck.UserNormal); err != nil {
			return nil, err
		}
		o, err = s.find(name, ck.ClassPublicKey, ck.ClassSecretKey, ck.ClassPrivateKey)
	}
	switch {
	case err != nil:
		return nil, err
	case o == nil:
		return nil, s.errNoKey(name)
	case o.class() != ck.ClassPrivateKey:
		return &key{object: *o, session: s}, nil
	}
	return o.publicHalf()
}

// recipientKey is publicKey for what is to be secret. It uses a PIN in the environment too, since a
// login authenticates the key, and shows any private or secret key that has its name.
func (s *session) recipientKey(cmd *cobra.Command, name string) (*key, error) {
	if os.Getenv(userPIN.variable) != "" {
		if err := s.logIn(cmd, ck.UserNormal); err != nil {
			return nil, err
		}
	}
	return s.publicKey(cmd, name)
}

// publicHalf returns the public key that a private key carries.
func (o object) publicHalf() (*key, error) {
	public, err := keyfile.PublicHalf(o.Template)
	if err != nil {
		return nil, err
	}
	return localKey(public)
}

// fileKey reads a public key or a certificate. The kind may be nil.
func fileKey(cmd *cobra.Command, path string, kind *keyfile.Kind) (*key, error) {
	contents, err := readKeyFile(cmd, path, keyfile.Options{Kind: kind, Public: true})
	if err != nil {
		return nil, err
	}
	public, err := contents.Public()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return localKey(public)
}

func localKey(public ck.Template) (*key, error) {
	if err := catalog.All.CompleteKey(&public); err != nil {
		return nil, err
	}
	local, err := catalog.All.NewKey(public, nil)
	return &key{object: object{Template: public}, local: local}, err
}

// A keyFunc is the body of a command that uses a key. Its arguments are those behind the key's name.
type keyFunc func(cmd *cobra.Command, k *key, args []string) error

// withPrivateKey makes run the body of cmd, whose first argument names a key on the token.
func withPrivateKey(cmd *cobra.Command, run keyFunc) *cobra.Command {
	return withKey(cmd, (*session).privateKey, run)
}

type keyFinder func(s *session, cmd *cobra.Command, name string) (*key, error)

func withKey(cmd *cobra.Command, find keyFinder, run keyFunc) *cobra.Command {
	cmd.ValidArgsFunction = completeKey
	return onToken(cmd, func(cmd *cobra.Command, s *session, args []string) error {
		k, err := find(s, cmd, args[0])
		if err != nil {
			return err
		}
		return run(cmd, k, args[1:])
	}, userPIN)
}

// withPublicKey is withPrivateKey for a public key, which --pubkey may bring in place of the name.
func withPublicKey(cmd *cobra.Command, find keyFinder, run keyFunc) *cobra.Command {
	var path, kind string
	cmd.Flags().StringVar(&path, "pubkey", "", "use the public key or certificate in `FILE`, with no token and no KEY argument")
	addChoice(cmd, &kind, "type", "the kind of key in a --pubkey file that does not say",
		kindNames(func(k *keyfile.Kind) bool { return !k.Secret && !k.IsSM9User() })...)
	checkArguments, runOnToken := cmd.Args, withKey(cmd, find, run).RunE
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if path != "" {
			args = append([]string{path}, args...)
		}
		return checkArguments(cmd, args)
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if path == "" {
			return runOnToken(cmd, args)
		}
		if _, err := loadClientSettings(); err != nil {
			return err
		}
		k, err := fileKey(cmd, path, keyfile.KindNamed(kind))
		if err != nil {
			return err
		}
		return run(cmd, k, args)
	}
	return cmd
}

// closingOperation frees a token's operation when it ends.
type closingOperation struct{ token.Operation }

func (op closingOperation) End() { op.Close() }

func (k *key) start(use mechanisms.Use, call ck.Call) (mechanisms.Operation, error) {
	if k.local != nil {
		mechanism, err := catalog.All.Mechanism(call.Mechanism)
		if err != nil {
			return nil, err
		}
		return mechanism.Start(use, k.local, call.Param)
	}
	op := k.session.NewOperation()
	err := op.Begin(use, call, k.handle)
	if err == nil && k.Bool(ck.AlwaysAuthenticate) {
		var pin []byte
		if pin, err = k.pin(); err == nil {
			err = op.Authenticate(pin)
		}
	}
	if err != nil {
		op.Close()
		return nil, err
	}
	return closingOperation{op}, nil
}

const partSize = 256 << 10

var partBuffers = sync.Pool{New: func() any { return new([partSize]byte) }}

// feed runs an operation that has no output before its end, and gives the last part to finish.
func (k *key) feed(use mechanisms.Use, call ck.Call, in io.Reader, finish func(op mechanisms.Operation, last []byte) error) error {
	op, err := k.start(use, call)
	if err != nil {
		return err
	}
	defer op.End()
	part := partBuffers.Get().(*[partSize]byte)
	defer partBuffers.Put(part)
	for {
		n, err := io.ReadFull(in, part[:])
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return finish(op, part[:n])
		} else if err != nil {
			return err
		}
		if _, err := op.Update(nil, part[:]); err != nil {
			return err
		}
	}
}

// run signs, encrypts or decrypts in one part.
func (k *key) run(use mechanisms.Use, call ck.Call, in []byte) ([]byte, error) {
	return k.runBehind(nil, use, call, in)
}

// runBehind is run with a prefix before the result, which may be too large to copy.
func (k *key) runBehind(prefix []byte, use mechanisms.Use, call ck.Call, in []byte) ([]byte, error) {
	op, err := k.start(use, call)
	if err != nil {
		return nil, err
	}
	defer op.End()
	return mechanisms.Finish(op, prefix, in)
}

// sign returns the raw signature of a message of any length.
func (k *key) sign(call ck.Call, message io.Reader) (signature []byte, err error) {
	err = k.feed(mechanisms.Sign, call, message, func(op mechanisms.Operation, last []byte) (err error) {
		signature, err = mechanisms.Finish(op, nil, last)
		return err
	})
	return signature, err
}

// verify reports whether a raw signature is valid.
func (k *key) verify(call ck.Call, message io.Reader, signature []byte) (bool, error) {
	err := k.feed(mechanisms.Verify, call, message, func(op mechanisms.Operation, last []byte) error { return op.Verify(last, signature) })
	if code := ck.Code(err); code == ck.SignatureInvalid || code == ck.SignatureLenRange {
		return false, nil
	}
	return err == nil, err
}

// once runs a batch operation on one item, and returns its outputs and its status.
func (k *key) once(operation string, param []byte, in ...[]byte) (out [][]byte, status batch.Status, err error) {
	b, err := catalog.All.BatchNamed(operation)
	if err != nil {
		return nil, 0, err
	}
	call := &mechanisms.Batch{Items: 1, Param: param, In: wire.Map(in, batch.Shared)}
	if err := b.Allocate(call); err != nil {
		return nil, 0, err
	}
	if err := k.runBatch(b, call, nil); err != nil {
		return nil, 0, err
	}
	for _, column := range call.Out {
		out = append(out, column.At(0))
	}
	return out, call.Status[0], nil
}

// runBatch runs one that has its outputs already. Either key may be nil.
func (k *key) runBatch(b *mechanisms.BatchOperation, call *mechanisms.Batch, wrapping *key) error {
	if k == nil {
		return b.Do(call)
	} else if k.local != nil {
		call.Keys = []*mechanisms.Key{k.local}
		return b.Do(call)
	}
	request := &token.Batch{
		Operation: b.ID, Items: call.Items, Keys: []ck.Handle{k.handle}, Param: call.Param,
		In: call.In, Out: call.Out, Status: call.Status,
	}
	if wrapping != nil {
		request.Wrapping = wrapping.handle
	}
	return k.session.RunBatch(request)
}
