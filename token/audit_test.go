package token

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/keystore"
	"github.com/warphsm/warphsm/mechanisms"
)

func TestAuditCountsUses(t *testing.T) {
	c := newToken(t)
	_, private := c.pair(onToken, ck.Label.Text("counted"))
	for range 5 {
		c.ok(c.sign(private))
	}
	c.ok(c.sibling().user().Logout())
	c.ok(c.Destroy(rw, private))
	c.ok(c.Logout())
	c.want(ck.UserNotLoggedIn, c.Audit(nil))
	c.want(ck.PINIncorrect, c.Login(ck.UserNormal, soPIN))
	var actions []string
	for _, event := range c.user().trail() {
		if event.Action == "use" && (event.Signatures != 5 || event.Label != "counted") {
			t.Errorf("the count is %+v", event)
		}
		actions = append(actions, event.Action)
	}
	c.same("the trail", actions, "[init-token login init-pin login generate generate destroy login use wrong-pin login]")
}

func TestSessionCopiesCountForTheirOriginal(t *testing.T) {
	c := newToken(t)
	_, private := c.pair(onToken)
	inSession := ck.Template{ck.Token.Bool(false)}
	copied := c.made(c.Copy(ro, c.made(c.Copy(ro, private, inSession)), inSession))
	c.ok(c.sign(copied))
	c.ok(c.SetAttributes(ro, copied, ck.Template{ck.Label.Text("other")}))
	c.ok(c.sign(copied))
	events := c.trail()
	if last := events[len(events)-1]; last.Object != uint64(Number(private)) || last.Signatures != 2 {
		t.Fatalf("the last entry is %+v", last)
	}
}

func TestKeysTakeTurnsToBeLogged(t *testing.T) {
	c := newToken(t)
	now := time.Now()
	c.slot.local.options.Clock = func() time.Time { return now }
	_, first := c.pair(onToken)
	_, second := c.pair(onToken)
	before := len(c.trail())
	for range 3 {
		c.ok(c.sign(first))
		c.ok(c.sign(second))
		c.slot.workAlone(1, 0)
		now = now.AddDate(0, 0, 1)
	}
	var turns []any
	for _, event := range c.trail()[before:] {
		turns = append(turns, ck.Handle(event.Object) == Number(first), event.Signatures)
	}
	c.same("the trail", turns, "[true 1 false 2 true 2 false 1]")
}

func TestCountsOfUsesAddNoEntries(t *testing.T) {
	c := newToken(t)
	_, private := c.pair(onToken, ck.Label.Text("busy"))
	before := len(c.trail())
	for range 10 {
		c.ok(c.sign(private))
		Flush()
	}
	describe := func() (all []string) {
		for _, e := range c.trail()[before:] {
			all = append(all, fmt.Sprint(e.Number > 0, " ", e.Action, " ", e.Label, " ", e.Signatures))
		}
		return all
	}
	c.same("the trail", describe(), "[true use busy 1 false use busy 9]")
	c.ok(c.Destroy(rw, private))
	c.same("the trail", describe(), "[true use busy 1 true use busy 9 true destroy busy 0]")
}

func TestDestroyedKeyLeavesTheFile(t *testing.T) {
	c := newToken(t)
	key := c.aes(onToken)
	c.get(key, ck.Label)
	sealed := c.known(key).record.Secret
	inFile := func() bool { return bytes.Contains(c.got(os.ReadFile(c.folder.Path(0))), sealed) }
	if !inFile() {
		t.Fatal("the test cannot find the key")
	}
	c.ok(c.Destroy(rw, key))
	if Flush(); inFile() {
		t.Fatal("the PIN would still open the key")
	}
	c.ok(c.slot.local.Check(0))
}

// BenchmarkAudit times all that the audit trail adds to a signature. Session keys are not counted.
func BenchmarkAudit(b *testing.B) {
	c := newToken(b)
	_, private := c.pair(onToken)
	c.ok(c.sign(private))
	o := c.known(private)
	_, uncounted := c.pair()
	for name, key := range map[string]ck.Handle{"sign with a token key": private, "sign with a session key": uncounted} {
		b.Run(name, func(b *testing.B) {
			b.RunParallel(func(pb *testing.PB) {
				op, signature := c.NewOperation(), make([]byte, 64)
				for pb.Next() {
					if err := errors.Join(op.Begin(mechanisms.Sign, ck.Call{Mechanism: ck.SM2}, key), failure(op.Final(signature, digest))); err != nil {
						b.Error(err)
					}
				}
			})
		})
	}
	b.Run("count", func(b *testing.B) {
		b.RunParallel(func(pb *testing.PB) {
			for pb.Next() {
				c.slot.count(o, keystore.Uses{Signatures: 1})
			}
		})
	})
	b.Run("write once a minute", func(b *testing.B) {
		for b.Loop() {
			c.slot.count(o, keystore.Uses{Signatures: 1})
			Flush()
		}
	})
}
