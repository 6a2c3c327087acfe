package token

import (
	"bytes"
	"errors"
	"testing"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/keystore"
)

func TestWhatWasReadWithoutALoginIsCheckedAfterIt(t *testing.T) {
	c := newToken(t)
	public, _ := c.pair(onToken, ck.Label.Text("genuine"))
	c.ok(c.Logout())
	c.ok(c.slot.vault.Load().Update(func(tx keystore.Tx) error {
		name := []byte("r/\x00\x00\x00\x00\x00\x00\x00\x01")
		record, err := tx.Get(name)
		return errors.Join(err, tx.Put(name, bytes.Replace(record, []byte("genuine"), []byte("planted"), 1)))
	}))
	c.same("the label that the test has changed", string(c.get(public, ck.Label).Value), "planted")
	onlooker := c.sibling()
	c.want(ck.DeviceError, failure(c.user().Attributes(public, nil)))
	c.want(ck.DeviceError, failure(onlooker.Attributes(public, nil)))
}
