package token

import (
	"encoding/binary"
	"sync"
	"testing"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/mechanisms"
)

func (c client) guardedKey(password string, attrs ...ck.Attr) (ck.Handle, error) {
	private := append(ck.Template{onToken, ck.Password.Text(password)}, attrs...)
	_, key, err := c.GenerateKeyPair(rw, ck.Call{Mechanism: ck.SM2KeyPairGen}, nil, private)
	return key, err
}

func (c client) give(key ck.Handle, password string) error {
	return c.SetAttributes(ro, key, ck.Template{ck.Unlock.Text(password)})
}

func TestAKeyWithAPasswordServesOnlyTheLoginsThatGaveIt(t *testing.T) {
	t.Parallel()
	c := newToken(t)
	key := c.made(c.guardedKey("right", ck.Derive.Bool(true)))
	c.want(ck.PINLenRange, c.give(key, ""))
	c.want(ck.PINIncorrect, c.give(key, "wrong"))
	c.want(ck.KeyFunctionNotPermitted, c.sign(key))
	c.ok(c.give(key, "right"))
	c.ok(c.sign(key))
	c.want(ck.PINIncorrect, c.give(key, "wrong"))

	other := c.sibling().user() // for which the key is unsealed already
	for _, locked := range []ck.Handle{key, other.made(other.Copy(rw, key, ck.Template{ck.Token.Bool(false)}))} {
		other.want(ck.KeyFunctionNotPermitted, other.sign(locked))
		other.want(ck.KeyFunctionNotPermitted, failure(other.run(mechanisms.Sign, ck.SM2.Twin(), locked, digest)))
		other.want(ck.KeyFunctionNotPermitted, failure(other.Derive(rw, ck.Call{Mechanism: ck.SM2Exchange}, locked, nil)))
		other.want(ck.KeyFunctionNotPermitted, other.SetAttributes(rw, locked, ck.Template{ck.Password.Text("mine")}))
		other.want(ck.AttributeTypeInvalid, other.SetAttributes(rw, locked, ck.Template{verifierAttribute.Bytes(nil)}))
		other.want(ck.AttributeTypeInvalid, failure(other.Copy(rw, locked, ck.Template{ck.Password.Text("mine")})))
		other.want(ck.AttributeTypeInvalid, other.get(locked, verifierAttribute).Refusal)
		other.want(ck.AttributeTypeInvalid, other.get(locked, ck.Password).Refusal)
	}
	c.ok(c.Logout())
	c.want(ck.KeyFunctionNotPermitted, c.user().sign(key))
}

func TestAPasswordIsSetAndChanged(t *testing.T) {
	t.Parallel()
	c := newToken(t)
	_, key := c.pair(onToken)
	c.ok(c.give(key, "any, since it has none"))
	for _, password := range []string{"first", "second"} {
		c.ok(c.SetAttributes(rw, key, ck.Template{ck.Password.Text(password)}))
		c.want(ck.KeyFunctionNotPermitted, c.sign(key))
		c.ok(c.give(key, password))
	}
	restarted := connect(t, c.folder).user()
	restarted.want(ck.PINIncorrect, restarted.give(key, "first"))
	restarted.ok(restarted.give(key, "second"))
	restarted.ok(restarted.sign(key))

	c.want(ck.AttributeValueInvalid, failure(c.guardedKey("")))
	c.want(ck.TemplateInconsistent, failure(c.guardedKey("right", ck.Extractable.Bool(true))))
	c.want(ck.TemplateInconsistent, failure(c.guardedKey("right", ck.Private.Bool(false))))
	c.want(ck.AttributeTypeInvalid, failure(c.Create(rw, data(ck.Password.Text("right")))))
}

func TestWritersOfDifferentPartsLoseNothing(t *testing.T) {
	t.Parallel()
	c, want := newToken(t), []byte("abcdefgh")
	file := c.made(c.Create(rw, data(onToken, ck.Value.Bytes(make([]byte, len(want))))))
	write := func(c client, object ck.Handle, offset uint64, part ...byte) error {
		return c.SetAttributes(rw, object, ck.Template{ck.ValuePart.Bytes(append(binary.LittleEndian.AppendUint64(nil, offset), part...))})
	}
	var writers sync.WaitGroup
	for i, letter := range want {
		writer := c.sibling().user()
		writers.Go(func() {
			if err := write(writer, file, uint64(i), letter); err != nil {
				t.Error(err)
			}
		})
	}
	writers.Wait()
	c.want(ck.AttributeValueInvalid, write(c, file, 7, 1, 2))
	c.want(ck.AttributeValueInvalid, write(c, file, 1<<63))
	c.want(ck.AttributeValueInvalid, c.SetAttributes(rw, file, ck.Template{ck.ValuePart.Text("short")}))
	c.want(ck.AttributeTypeInvalid, write(c, c.aes(), 0, 1))
	c.same("the value", c.get(file, ck.Value).Value, want)
}
