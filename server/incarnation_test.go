package server

import (
	"errors"
	"testing"
	"time"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/server/etcdstore/etcdtest"
	"github.com/warphsm/warphsm/server/wire"
	"github.com/warphsm/warphsm/token"
)

func TestAClientThatReconnectsLogsInToNoOtherToken(t *testing.T) {
	site, server, alice := serveAlice(t, Config{})
	key := alice.generate("mine")
	passing, err := alice.Create(readWrite, ck.Template{ck.Ulong(ck.ClassAttr, ck.ClassData)})
	check(t, errors.Join(err, alice.sign(key)))
	server.stop()

	local := token.NewLocal(Home(site.dir).Backend("alice"), cheapPINs)
	check(t, errors.Join(local.Remove(0, soPIN), local.Close()))
	site.serve(Config{Listen: []string{server.address}})
	theirs := site.login("alice", server.address).generate("theirs")
	if _, loggedIn := alice.User(); loggedIn || token.Number(theirs.private) != token.Number(key.private) {
		t.Fatalf("logged in: %v; the keys are %#x and %#x", loggedIn, key.private, theirs.private)
	}
	check(t, alice.Login(ck.UserNormal, userPIN))
	wantError(t, alice.sign(key), ck.KeyHandleInvalid, "")
	if next, err := alice.Create(readWrite, ck.Template{ck.Ulong(ck.ClassAttr, ck.ClassData)}); err != nil || next != (passing+4)&token.MaxNumber {
		t.Errorf("session objects count on from %d to %d: %v", passing, next, err)
	}
}

func TestStalePINsOnSeveralServersLeaveHalfTheTries(t *testing.T) {
	site, newPIN := newSite(t), []byte("a new PIN")
	member := "http://" + etcdtest.Start(t, 1)[0].Address
	var servers []*running
	var users []user
	for range 3 {
		servers = append(servers, site.useEtcd(0, member).serve(Config{}))
	}
	for i := range 18 {
		users = append(users, site.login("alice", servers[i%3].address))
	}
	key := users[0].generate("key")
	check(t, users[0].SetPIN(userPIN, newPIN))
	for _, server := range servers {
		server.stop()
		site.useEtcd(0, member).serve(Config{Listen: []string{server.address}})
	}
	inParallel(t, len(users)-1, func(i int) error {
		for range 3 {
			if users[1+i].sign(key) == nil {
				return errors.New("an old PIN still logs in")
			}
		}
		return nil
	})
	byHand := site.visit("alice", servers[0].address)
	for range 4 {
		wantError(t, byHand.Login(ck.UserNormal, userPIN), ck.PINIncorrect, "")
	}
	check(t, users[0].sign(key)) // its PIN is the present one, so the last try is its own
	check(t, byHand.Login(ck.UserNormal, newPIN))
}

func TestAPINThatIsSetAgainStillResumes(t *testing.T) {
	site, server, alice := serveAlice(t, Config{})
	officer := site.visit("alice", server.address)
	key := alice.generate("key")
	check(t, errors.Join(officer.Login(ck.UserSO, soPIN), officer.InitPIN(userPIN)))
	site.restart(server)
	check(t, alice.sign(key))
}

func TestAServerFollowsAClusterThatIsRestored(t *testing.T) {
	site, member := newSite(t), etcdtest.Start(t, 1)[0]
	const lease = 2 * time.Second
	var users [2]user
	for i := range users {
		users[i] = site.login("alice", site.useEtcd(Seconds(lease.Seconds()), "http://"+member.Address).serve(Config{}).address)
	}
	key := users[0].generate("key")
	restore := member.Snapshot()
	await(t, "the servers", func() bool { return users[0].sign(key) == nil })
	lost := users[0].generate("lost")
	for range 50 {
		users[0].generate("later")
	}
	check(t, errors.Join(users[0].sign(key), users[0].sign(lost)))

	restore()
	await(t, "the servers", func() bool { return users[0].sign(key) == nil && users[1].sign(key) == nil })
	refusedWithin := func(key keyPair) {
		t.Helper()
		for since, asked := time.Now(), time.Now(); ck.Code(users[0].sign(key)) != ck.KeyHandleInvalid; asked = time.Now() {
			if asked.Sub(since) > lease {
				t.Fatal("a key that the token does not have outlived the lease")
			}
		}
	}
	refusedWithin(lost)
	if other := users[1].generate("other"); token.Number(other.private) != token.Number(lost.private) {
		t.Fatal("the cluster has not gone back")
	}
	refusedWithin(lost)
	check(t, users[1].Destroy(readWrite, key.private))
	refusedWithin(key)
}

func TestAClientThatDoesNotAskGetsHandlesOf31Bits(t *testing.T) {
	site, server, alice := serveAlice(t, Config{})
	key := alice.generate("key")
	stock := site.stub("alice", server.address)
	reply := stock.must(t, &wire.Request{Call: &wire.Request_Find{Find: &wire.Object{}}})
	if len(reply.Numbers) != 1 || ck.Handle(reply.Numbers[0]) != token.Number(key.public) {
		t.Fatalf("the search for %#x gives %#x", key.public, reply.Numbers)
	}
	stock.must(t, &wire.Request{Call: &wire.Request_Attributes{Attributes: &wire.Object{Handle: reply.Numbers[0]}}})
}
