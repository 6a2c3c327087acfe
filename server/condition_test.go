package server

import (
	"errors"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	etcd "go.etcd.io/etcd/client/v3"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/conformance/harness"
	"github.com/warphsm/warphsm/keystore"
	"github.com/warphsm/warphsm/token"
)

// wantBlocked waits for the health to name a trouble, in which the server must stay ready.
func (r *running) wantBlocked(t *testing.T, words string) {
	t.Helper()
	await(t, "the health to change", func() bool { return r.Health() != nil })
	r.wantMetrics(t, "warphsm_healthy 0", "warphsm_store_blocked 1")
	health, page := r.page(t, "/healthz")
	if ready, _ := r.page(t, "/readyz"); health == http.StatusOK || !strings.Contains(page, words) || ready != http.StatusOK {
		t.Fatalf("health is %d, %q, and readiness %d", health, page, ready)
	}
}

func TestAFullClusterSignsDestroysAndRecovers(t *testing.T) {
	y := newYear(t, 3, "--quota-backend-bytes=2097152")
	other := y.useEtcd(20, "http://"+y.member.Address).serve(Config{})
	elsewhere := y.login("alice", other.address)
	check(t, errors.Join(elsewhere.sign(y.keys[0]), elsewhere.sign(y.keys[1])))
	y.fill(30 << 10)
	y.server.wantBlocked(t, "quota of 2 MiB")
	y.server.wantMetrics(t, "warphsm_store_limit_bytes 2.097152e+06")

	newcomer := y.login("alice", y.server.address)
	for _, key := range y.keys[:2] {
		check(t, errors.Join(newcomer.sign(key), newcomer.Destroy(readWrite, key.private)))
		wantError(t, y.owner.sign(key), ck.KeyHandleInvalid, "no object")
		await(t, "the other server to drop the key", func() bool { return ck.Code(elsewhere.sign(key)) == ck.KeyHandleInvalid })
	}
	for _, filler := range newcomer.find(ck.Ulong(ck.ClassAttr, ck.ClassData)) {
		check(t, newcomer.Destroy(readWrite, filler))
	}

	// The steps of docs/operations.md.
	operator, err := etcd.New(etcd.Config{Endpoints: []string{y.member.Address}})
	check(t, err)
	defer operator.Close()
	status, err := operator.Status(t.Context(), y.member.Address)
	check(t, err)
	check(t, errors.Join(failure(operator.Compact(t.Context(), status.Header.Revision, etcd.WithCompactPhysical())),
		failure(operator.Defragment(t.Context(), y.member.Address)), failure(operator.AlarmDisarm(t.Context(), &etcd.AlarmMember{}))))
	await(t, "the health to come back", func() bool { return y.server.Health() == nil })
	token.Flush()
	check(t, elsewhere.sign(elsewhere.generate("new")))
	info, err := elsewhere.Info()
	if _, signatures := y.audit(); err != nil || info.Objects != 6 || len(elsewhere.find()) != 6 || signatures != 2 {
		t.Fatalf("afterwards the token counts %d objects, and %d signatures of a destroyed key: %v", info.Objects, signatures, err)
	}
}

func TestAHeldTokenShowsInTheHealth(t *testing.T) {
	t.Parallel()
	site, server, alice := serveAlice(t, Config{Metrics: "127.0.0.1:0"})
	key := alice.generate("key")
	store, err := Home(site.dir).Backend("alice").Open(0)
	check(t, err)
	defer store.Close()
	check(t, store.Update(func(tx keystore.Tx) error {
		tx.Announce()
		server.wantBlocked(t, "held by process")
		return alice.sign(key)
	}))
	await(t, "the health to come back", func() bool { return server.Health() == nil })
}

func TestTheAlertRulesFireAndNameOnlyMetricsThatExist(t *testing.T) {
	t.Parallel()
	if said, err := exec.Command("promtool", "test", "rules", "testdata/alerts_test.yml").CombinedOutput(); err != nil {
		t.Errorf("%v: %s", err, said)
	}
	_, server, alice := serveAlice(t, Config{Metrics: "127.0.0.1:0"})
	_ = alice.Login(ck.UserCheckPIN, soPIN)
	server.tenant("alice").meters.refuse(refusedQueue)
	rules, err := os.ReadFile(harness.Repository("docs/alerts.yml"))
	check(t, err)
	_, page := server.page(t, "/metrics")
	names := regexp.MustCompile(`warphsm_\w+|counter="\w+"`).FindAllString(string(rules), -1)
	for _, name := range names {
		if !regexp.MustCompile(`[\n{]` + name + `[ {}]`).MatchString(page) {
			t.Errorf("the server has no %s", name)
		}
	}
	if len(names) < 10 {
		t.Errorf("the rules name only %v", names)
	}
}
