package server

import (
	"bytes"
	"crypto/sha256"
	"io"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/mechanisms"
	"github.com/warphsm/warphsm/server/etcdstore/etcdtest"
)

func (r *running) page(t testing.TB, name string) (status int, text string) {
	t.Helper()
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Get("http://" + r.MetricsAddress() + name)
	check(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	check(t, err)
	return response.StatusCode, string(body)
}

func (r *running) wantMetrics(t testing.TB, lines ...string) {
	t.Helper()
	_, text := r.page(t, "/metrics")
	for _, line := range lines {
		if !strings.Contains(text, "\n"+line+"\n") {
			t.Fatalf("no line %q in\n%s", line, text)
		}
	}
}

func TestDrainingAnswersWhatIsRunningAndSendsClientsOn(t *testing.T) {
	site, first := serveSite(t, Config{Metrics: "127.0.0.1:0"})
	spare := etcdtest.FreeAddresses(t, 1)[0]
	alice := site.login("alice", first.address, spare)
	key := alice.generate("key")
	begun, fed := alice.NewOperation(), alice.NewOperation()
	check(t, begun.Begin(mechanisms.Sign, ck.Call{Mechanism: ck.SM2}, key.private))
	check(t, fed.Begin(mechanisms.Digest, ck.Call{Mechanism: ck.SM3}, 0))
	_, err := fed.Update(nil, make([]byte, 64<<10+1)) // more than a client keeps
	check(t, err)
	first.wantMetrics(t, "warphsm_healthy 1", `warphsm_connections{tenant="alice"} 1`)

	release := holdRunners(t, first.Server, 1)
	inParallel(t, 3, func(i int) error {
		if i == 0 {
			return alice.signBatch(key, 5) // there is no other server yet
		}
		await(t, "the request", func() bool { return first.tenant("alice").queue.used.Load() == 1 || first.Health() != nil })
		if i == 1 {
			first.stop()
			return nil
		}
		await(t, "the drain to show", func() bool { status, _ := first.page(t, "/healthz"); return status == http.StatusServiceUnavailable })
		release()
		return nil
	})

	site.serve(Config{Listen: []string{spare}})
	digest, signature := randomBytes(32), make([]byte, 64)
	if _, err := begun.Final(signature, digest); err != nil || !key.verifies(digest, signature) {
		t.Fatalf("an operation without input did not move to the next server: %v", err)
	}
	wantError(t, failure(fed.Final(make([]byte, 32), nil)), ck.DeviceError, "in the middle of the operation")
	check(t, alice.signBatch(key, 5))
}

func TestClientsThatFailOverWithAnOldPINDoNotLockTheNewOne(t *testing.T) {
	site, server := serveSite(t, Config{})
	var users []user
	for range 15 {
		users = append(users, site.login("alice", server.address))
	}
	key := users[0].generate("key")
	check(t, users[0].SetPIN(userPIN, []byte("a new PIN")))
	site.restart(server)
	for _, stale := range users[1:] {
		if _, loggedIn := stale.User(); loggedIn || stale.sign(key) == nil {
			t.Fatal("an old PIN still logs in")
		}
	}
	check(t, users[1].Login(ck.UserNormal, []byte("a new PIN")))
	check(t, users[0].sign(key))
}

func TestInputsLongerThanARequestGiveTheSameResults(t *testing.T) {
	_, _, alice := serveAlice(t, Config{Quota: Quota{RequestKiB: 64}})
	secret := alice.made(alice.GenerateKey(readWrite, ck.Call{Mechanism: ck.SM4KeyGen}, nil))
	op, message := alice.NewOperation(), randomBytes(200_003)
	run := func(use mechanisms.Use, call ck.Call, key ck.Handle, in []byte) []byte {
		check(t, op.Begin(use, call, key))
		size, err := op.Final(nil, in)
		wantError(t, err, ck.BufferTooSmall, "")
		inPlace := append(make([]byte, 0, max(size, len(in))), in...)
		size, err = op.Final(inPlace[:size], inPlace)
		check(t, err)
		return inPlace[:size]
	}
	if want := sha256.Sum256(message); !bytes.Equal(run(mechanisms.Digest, ck.Call{Mechanism: ck.SHA256}, 0, message), want[:]) {
		t.Error("the digest is wrong")
	}
	for _, call := range []ck.Call{
		{Mechanism: ck.SM4CBCPad, Param: make([]byte, 16)},
		{Mechanism: ck.SM4GCM, Param: ck.Flatten(&ck.GCMParams{IV: make([]byte, 12), TagBits: 128})},
	} {
		if !bytes.Equal(run(mechanisms.Decrypt, call, secret, run(mechanisms.Encrypt, call, secret, message)), message) {
			t.Errorf("%v does not undo itself", call.Mechanism)
		}
	}
	key := alice.generate("key")
	signature := run(mechanisms.Sign, ck.Call{Mechanism: ck.SM2SM3}, key.private, message)
	check(t, op.Begin(mechanisms.Verify, ck.Call{Mechanism: ck.SM2SM3}, key.public))
	check(t, op.Verify(message, signature))
}

func TestATwinKeepsToTheMechanismsThatItsKeyAllows(t *testing.T) {
	_, _, alice := serveAlice(t, Config{})
	for allowed, want := range map[ck.Mechanism]ck.Error{ck.SM2: 0, ck.SM2SM3: ck.MechanismInvalid} {
		_, key := alice.generatePair(ck.SM2KeyPairGen, nil, ck.Template{ck.Ulong(ck.AllowedMechanisms, allowed)})
		op := alice.NewOperation()
		err := op.Begin(mechanisms.Sign, ck.Call{Mechanism: ck.SM2.Twin()}, key)
		if err == nil {
			_, err = op.Final(make([]byte, 128), make([]byte, 64))
		}
		if direct := alice.RunBatch(signCall(t, 2, key)); ck.Code(err) != want || ck.Code(direct) != want {
			t.Errorf("under a key for %v, the twin gave %v and its batch %v", allowed, err, direct)
		}
	}
}

func TestAKeyDestroyedByAnotherClientStopsALoopAtItsNextStart(t *testing.T) {
	site, server, alice := serveAlice(t, Config{})
	other := site.login("alice", server.address)
	key, op := alice.generate("key"), alice.NewOperation()
	call := ck.Call{Mechanism: ck.SM2}
	for range 50 {
		check(t, op.Begin(mechanisms.Sign, call, key.private))
		check(t, failure(op.Final(make([]byte, 64), make([]byte, 32))))
	}
	check(t, other.Destroy(readWrite, key.private))
	wantError(t, op.Begin(mechanisms.Sign, call, key.private), ck.KeyHandleInvalid, "")
}

func TestMistakesInTheSettingsAreNamed(t *testing.T) {
	dir := t.TempDir()
	file := filepath.Join(dir, "file")
	check(t, os.WriteFile(file, []byte("precious"), 0o600))
	for want, settings := range map[string]Config{
		"no address":                  {},
		"neither unix:PATH":           {Listen: []string{"7443"}},
		"needs a certificate":         {Listen: []string{"127.0.0.1:0"}},
		"`warphsm certs` makes":       {Listen: []string{"127.0.0.1:0"}, TLS: dir},
		"address already in use":      {Listen: []string{"unix:" + file}},
		"107 bytes":                   {Listen: []string{"unix:" + filepath.Join(dir, strings.Repeat("x", 108))}},
		"request_kib is 1":            {Quota: Quota{RequestKiB: 1}},
		"timeout is -1":               {Timeout: -1},
		`tenant "../x"`:               {Tenants: map[string]Tenant{"../x": {}}},
		"both tenant a and tenant b":  {Tenants: map[string]Tenant{"a": {}, "b": {Clients: []string{"a"}}}},
		`serial number "xyz" is not `: {Revoked: []string{"xyz"}},
	} {
		if _, err := Listen(settings, Home(dir), slog.New(slog.DiscardHandler)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if content, _ := os.ReadFile(file); string(content) != "precious" {
		t.Error("a file in the socket's place was lost")
	}
}
