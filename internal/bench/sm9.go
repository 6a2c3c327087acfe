package bench

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"slices"
	"strings"

	gmsm "github.com/emmansun/gmsm/sm9"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/client"
	"github.com/warphsm/warphsm/mechanisms/sm9"
	"github.com/warphsm/warphsm/mechanisms/sm9/sm9test"
)

const (
	identitySize = 16
	sm9KeySize   = 32
)

var sm9KeyLength = binary.LittleEndian.AppendUint32(nil, sm9KeySize)

type sm9Sampler func(c *centre, items, length int) (*Sample, error)

func init() {
	add := func(name, operation string, w Workload, sampler sm9Sampler) {
		w.Name, w.Operation = "sm9-"+name, "sm9-"+operation
		w.Sample = func(t *Target, items, length int) (*Sample, error) {
			if t.centre == nil {
				c, err := newCentre(t)
				if err != nil {
					return nil, err
				}
				t.centre = c
			}
			return sampler(t.centre, items, length)
		}
		register(&w)
	}
	single := func(function string, m ck.Mechanism) Workload {
		return Workload{Function: function, Mechanism: m, Length: 32}
	}
	add("extract-sign", "extract-sign", Workload{}, extractSM9(true))
	add("extract-enc", "extract-enc", Workload{}, extractSM9(false))
	for _, name := range []string{"deliver-sign", "deliver-enc", "deliver-device-sign", "deliver-device-enc"} {
		add(name, name, Workload{}, deliverSM9(strings.HasSuffix(name, "-sign"), strings.Contains(name, "-device-")))
	}
	add("sign", "sign", single("C_Sign", ck.SM9Sign), signSM9(1))
	add("sign-keys", "sign", Workload{Length: 32}, signSM9(manyKeys))
	add("verify", "verify-signer", single("C_Verify", ck.SM9Sign), (*centre).verifySigner)
	add("verify-identities", "verify", Workload{Length: 32}, (*centre).verifyEach)
	add("encapsulate", "encapsulate", Workload{}, (*centre).encapsulate)
	add("decapsulate", "decapsulate", Workload{}, decapsulateSM9(1))
	add("decapsulate-keys", "decapsulate", Workload{}, decapsulateSM9(manyKeys))
	add("encrypt", "encrypt", single("C_Encrypt", ck.SM9Encrypt), (*centre).encrypt)
	add("decrypt", "decrypt", single("C_Decrypt", ck.SM9Encrypt), (*centre).decrypt)
	add("exchange-start", "exchange-start", Workload{}, (*centre).exchangeStart)
	add("exchange-finish", "exchange-finish", Workload{}, (*centre).exchangeFinish)
}

// A centre is the master keys that the token and gmsm both hold.
type centre struct {
	*Target
	signing             *gmsm.SignMasterPrivateKey
	encryption          *gmsm.EncryptMasterPrivateKey
	signers, recipients *community
	// identities are those of the users.
	identities client.Column
}

// A community is a master key on the token, and the user keys that have been needed so far.
type community struct {
	pair
	use   ck.Attribute
	users []ck.Handle
}

func newCentre(t *Target) (c *centre, err error) {
	c = &centre{Target: t, identities: Random(manyKeys, identitySize)}
	c.signing, _ = gmsm.GenerateSignMasterKey(rand.Reader)
	c.encryption, _ = gmsm.GenerateEncryptMasterKey(rand.Reader)
	if c.signers, err = t.community(ck.KeySM9SignMaster, c.signing.Bytes(), c.signing.PublicKey().Bytes(), ck.Sign); err != nil {
		return nil, err
	}
	c.recipients, err = t.community(ck.KeySM9EncMaster, c.encryption.Bytes(), c.encryption.PublicKey().Bytes(), ck.Decrypt)
	return c, err
}

func (t *Target) community(keyType ck.KeyType, secret, point []byte, use ck.Attribute) (c *community, err error) {
	create := func(class ck.Class, value []byte, more ...ck.Attr) (ck.Handle, error) {
		return t.Create(append(more, ck.Ulong(ck.ClassAttr, class), ck.Ulong(ck.KeyTypeAttr, keyType), ck.Value.Bytes(value), ck.Derive.Bool(true))...)
	}
	c = &community{use: use}
	if c.private, err = create(ck.ClassPrivateKey, secret, ck.Sensitive.Bool(false)); err != nil {
		return nil, err
	}
	c.public, err = create(ck.ClassPublicKey, point, ck.Verify.Bool(true), ck.Encrypt.Bool(true))
	return c, err
}

// among begins a sample whose items choose among some users' keys, and returns their identities too.
func (c *centre) among(of *community, users, items int) (x *Sample, identities client.Column, err error) {
	for users = min(users, items); len(of.users) < users; {
		call := ck.Call{Mechanism: ck.SM9Extract, Param: c.identities.At(len(of.users))}
		key, err := c.Derive(call, of.private, of.use.Bool(true), ck.Derive.Bool(true))
		if err != nil {
			return nil, identities, err
		}
		of.users = append(of.users, key)
	}
	if x = sample(items, slices.Clone(of.users[:users])); users == 1 {
		return x, client.Shared(c.identities.At(0)), nil
	}
	x.KeyIndex, identities = deal(items, users), client.Fixed(nil, identitySize)
	for _, user := range x.KeyIndex {
		identities.Data = append(identities.Data, c.identities.At(int(user))...)
	}
	return x, identities, nil
}

// decryptionKey is gmsm's key for an identity. It fails for one identity in 2^255.
func (c *centre) decryptionKey(identity []byte) *gmsm.EncryptPrivateKey {
	key, _ := c.encryption.GenerateUserKey(identity, sm9.EncryptionHID)
	return key
}

// userKey is gmsm's key for an identity, as 04‖point.
func (c *centre) userKey(signing bool, identity []byte) []byte {
	if !signing {
		return c.decryptionKey(identity).Bytes()
	}
	key, _ := c.signing.GenerateUserKey(identity, sm9.SigningHID)
	return key.Bytes()
}

func extractSM9(signing bool) sm9Sampler {
	return func(c *centre, items, _ int) (*Sample, error) {
		master := c.recipients
		if signing {
			master = c.signers
		}
		x := sample(items, []ck.Handle{master.private}, Random(items, identitySize))
		x.Right = func(i int) bool { return bytes.Equal(c.userKey(signing, x.In[0].At(i)), x.Out[0].At(i)) }
		return x, nil
	}
}

// deliverSM9 checks a key by wrapping gmsm's as docs/sm9.md says, with the same nonce.
func deliverSM9(signing, perDevice bool) sm9Sampler {
	return func(c *centre, items, _ int) (*Sample, error) {
		x, _ := extractSM9(signing)(c, items, 0)
		wrapping, transport, err := c.secretKey(ck.KeySM4, ck.Wrap, ck.Unwrap)
		x.Wrapping, x.Right = wrapping, func(i int) bool {
			identity, wrapped, secret := x.In[0].At(i), x.Out[0].At(i), transport
			if perDevice {
				secret = sm9test.DeviceSecret(transport, identity)
			}
			return bytes.Equal(wrapped, sm9test.Wrap(c.userKey(signing, identity), secret, wrapped, identity))
		}
		return x, err
	}
}

func (c *centre) accepts(identity, message, signature []byte) bool {
	return gmsm.Verify(c.signing.PublicKey(), identity, sm9.SigningHID, message, number(signature[:32]), signature[32:])
}

func signSM9(users int) sm9Sampler {
	return func(c *centre, items, length int) (*Sample, error) {
		x, identities, err := c.among(c.signers, users, items)
		if err != nil {
			return nil, err
		}
		x.In = []client.Column{Random(items, length)}
		x.Right = func(i int) bool { return c.accepts(identities.At(i), x.In[0].At(i), x.Out[0].At(i)) }
		return x, nil
	}
}

func (c *centre) verifySigner(items, length int) (*Sample, error) {
	x, err := verifying("sm9-sign")(c.Target, items, length)
	if err == nil {
		x.Keys[0], x.Param, x.MechanismParam = c.signers.public, c.identities.At(0), c.identities.At(0)
	}
	return x, err
}

// verifyEach gives every item an identity of its own. It signs here, where a key needs no object.
func (c *centre) verifyEach(items, length int) (*Sample, error) {
	extraction, _ := extractSM9(true)(c, items, 0)
	keys, err := c.results("sm9-extract-sign", extraction)
	if err != nil {
		return nil, err
	}
	x := sample(items, []ck.Handle{c.signers.public}, extraction.In[0], Random(items, length), Random(items, sm9.SignatureSize))
	job := &sm9.Job{Items: items, In: x.In[1:2], Out: x.In[2:], Status: make([]byte, items)}
	domain := sm9.NewDomain(sm9.SigningHID, c.signing.PublicKey().Bytes()[1:])
	for i := range items {
		job.Keys, job.KeyIndex = append(job.Keys, &sm9.Key{Domain: domain, Secret: keys[0].At(i)[1:]}), append(job.KeyIndex, uint32(i))
	}
	x.Signatures, x.Right = &x.In[2], func(i int) bool { return c.accepts(x.In[0].At(i), x.In[1].At(i), x.In[2].At(i)) }
	return x, sm9.Sign.Run(job, sm9.Scheduled)
}

func (c *centre) encapsulateFor(identities client.Column, items int) *Sample {
	x := sample(items, []ck.Handle{c.recipients.public}, identities)
	x.Param, x.Right = sm9KeyLength, func(i int) bool {
		key, err := gmsm.UnwrapKey(c.decryptionKey(identities.At(i)), identities.At(i), x.Out[0].At(i), sm9KeySize)
		return err == nil && bytes.Equal(key, x.Out[1].At(i))
	}
	return x
}

func (c *centre) encapsulate(items, _ int) (*Sample, error) {
	return c.encapsulateFor(Random(items, identitySize), items), nil
}

// undoes makes x the reverse of a sample: its input is that one's first output, and its output is want.
func (t *Target) undoes(x *Sample, workload string, sent *Sample, want func(i int) []byte) error {
	out, err := t.results(workload, sent)
	if err == nil {
		x.In, x.Param = out[:1], sent.Param
		x.Right = func(i int) bool { return sent.Right(i) && bytes.Equal(x.Out[0].At(i), want(i)) }
	}
	return err
}

func decapsulateSM9(users int) sm9Sampler {
	return func(c *centre, items, _ int) (*Sample, error) {
		x, identities, err := c.among(c.recipients, users, items)
		if err != nil {
			return nil, err
		}
		sent := c.encapsulateFor(identities, items)
		return x, c.undoes(x, "sm9-encapsulate", sent, func(i int) []byte { return sent.Out[1].At(i) })
	}
}

func (c *centre) encrypt(items, length int) (*Sample, error) {
	identity := c.identities.At(0)
	x := sample(items, []ck.Handle{c.recipients.public}, client.Shared(identity), Random(items, length))
	x.Message, x.MechanismParam, x.Right = 1, identity, func(i int) bool {
		message, err := gmsm.Decrypt(c.decryptionKey(identity), identity, x.Out[0].At(i), nil)
		return err == nil && bytes.Equal(message, x.In[1].At(i))
	}
	return x, nil
}

func (c *centre) decrypt(items, length int) (*Sample, error) {
	x, _, err := c.among(c.recipients, 1, items)
	if err != nil {
		return nil, err
	}
	sent, _ := c.encrypt(items, length)
	return x, c.undoes(x, "sm9-encrypt", sent, sent.In[1].At)
}

// initiator begins an exchange with the first user in gmsm. Its r is always the same, and so is its R.
func (c *centre) initiator(identity []byte) (gmsm.KeyExchange, []byte, error) {
	exchange := c.decryptionKey(identity).NewKeyExchange(identity, c.identities.At(0), sm9KeySize, true)
	message, err := exchange.InitKeyExchange(bytes.NewReader(bytes.Repeat([]byte{0x5a}, 64)), sm9.EncryptionHID)
	return exchange, message, err
}

// finishing returns the responder's second step for some of the items whose first has run.
func (c *centre) finishing(started *Sample, first, items int) (*Sample, error) {
	peers := started.In[0].From(first)
	_, message, err := c.initiator(peers.At(0))
	if err != nil {
		return nil, err
	}
	x := sample(items, started.Keys, peers, started.Out[1].From(first), client.Fixed(bytes.Repeat(message[1:], items), sm9.PointSize), client.Shared(nil))
	x.Param, x.Right = append(slices.Clip(sm9KeyLength), 2), func(i int) bool {
		exchange, _, err := c.initiator(peers.At(i))
		key, confirmation, refusal := exchange.ConfirmResponder(append([]byte{sm9.Uncompressed}, started.Out[0].At(first+i)...), x.Out[1].At(i))
		return errors.Join(err, refusal) == nil && bytes.Equal(key, x.Out[0].At(i)) && bytes.Equal(confirmation, x.Out[2].At(i))
	}
	return x, nil
}

func (c *centre) exchangeStart(items, _ int) (*Sample, error) {
	x, _, err := c.among(c.recipients, 1, items)
	if err != nil {
		return nil, err
	}
	x.In = []client.Column{Random(items, identitySize)}
	x.Right = func(i int) bool {
		finish, err := c.finishing(x, i, 1)
		if err == nil {
			_, err = c.results("sm9-exchange-finish", finish)
		}
		return err == nil && finish.Right(0)
	}
	return x, nil
}

func (c *centre) exchangeFinish(items, _ int) (*Sample, error) {
	started, err := c.exchangeStart(items, 0)
	if err == nil {
		_, err = c.results("sm9-exchange-start", started)
	}
	if err != nil {
		return nil, err
	}
	return c.finishing(started, 0, items)
}
