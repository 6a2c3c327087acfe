package server

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"testing"

	"github.com/emmansun/gmsm/sm3"
	"pgregory.net/rapid"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/gpu/gputest"
	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/mechanisms"
	"github.com/warphsm/warphsm/mechanisms/catalog"
	"github.com/warphsm/warphsm/scheduler"
	"github.com/warphsm/warphsm/server/wire"
)

// echo answers each item with its key's ID and its input, so that any mix-up shows. Under some
// keys it fails, and tells the ID and the input's length in the status.
var echo = &mechanisms.BatchOperation{
	Name: "echo", Use: mechanisms.Sign, Keys: []ck.KeyType{0}, Mechanism: new(mechanisms.Mechanism),
	In:  []mechanisms.Field{{Name: "message"}},
	Out: []mechanisms.Field{{Name: "key", Width: 1}, {Name: "message", Size: func(_ []byte, input int) int { return input }}},
	Run: func(call *mechanisms.Batch) error {
		for i := range call.Items {
			if call.Key(i).ID == 0 {
				return errors.New("key 0 spoils a call")
			}
			if id, input := byte(call.Key(i).ID), call.In[0].At(i); id%4 == 3 {
				call.Status[i] = id<<2 | byte(len(input))
			} else {
				call.Out[0].At(i)[0], call.Status[i] = id, batch.OK
				copy(call.Out[1].At(i), input)
			}
		}
		return nil
	},
}

func drawCall(t *rapid.T, keys []*mechanisms.Key) (merged, alone *mechanisms.Batch) {
	items, message := rapid.IntRange(1, 4).Draw(t, "items"), rapid.SliceOfN(rapid.ByteMax(1), 0, 2)
	call := mechanisms.Batch{Items: items, Keys: rapid.SliceOfN(rapid.SampledFrom(keys), 1, 3).Draw(t, "keys")}
	if len(call.Keys) > 1 {
		call.KeyIndex = rapid.SliceOfN(rapid.Uint32Max(uint32(len(call.Keys)-1)), items, items).Draw(t, "index")
	}
	call.In = []batch.Column{rapid.SampledFrom([]batch.Column{
		batch.Shared(message.Draw(t, "shared")),
		batch.Fixed(rapid.SliceOfN(rapid.Byte(), 2*items, 2*items).Draw(t, "fixed"), 2),
		batch.Of(rapid.SliceOfN(message, items, items).Draw(t, "ragged")...),
	}).Draw(t, "column")}
	twin := call
	if err := errors.Join(echo.Allocate(&call), echo.Allocate(&twin)); err != nil {
		t.Fatal(err)
	}
	return &call, &twin
}

func TestMergedCallsGetWhatEachWouldAlone(t *testing.T) {
	s := &Server{log: slog.Default()}
	s.metrics = newMetrics(s)
	var keys []*mechanisms.Key
	for id := range uint64(12) {
		keys = append(keys, &mechanisms.Key{ID: 11 - id, Class: ck.ClassPrivateKey})
	}
	rapid.Check(t, func(t *rapid.T) {
		var requests []*scheduled
		var calls, alone []*mechanisms.Batch
		outcomes := make([]chan error, rapid.IntRange(2, 5).Draw(t, "requests"))
		for i := range outcomes {
			call, twin := drawCall(t, keys)
			calls, alone, outcomes[i] = append(calls, call), append(alone, twin), make(chan error, 1)
			requests = append(requests, newScheduled(echo, call, func(err error) { outcomes[i] <- err }))
		}
		var first int
		scheduler.NewMerger(1, wire.Buffers, func(k kind, b *keyedBatch, requests int) error {
			first = cmp.Or(first, requests)
			return s.runBatch(k, b, requests)
		}).Submit(new(scheduler.Caller), requests)
		for i, call := range calls {
			err, want := <-outcomes[i], echo.Do(alone[i])
			if (err == nil) != (want == nil) || err == nil && fmt.Sprint(call.Out, string(call.Status)) != fmt.Sprint(alone[i].Out, string(alone[i].Status)) {
				t.Fatalf("merged: %v %v %v; alone: %v %v %v", call.Out, call.Status, err, alone[i].Out, alone[i].Status, want)
			}
		}
		if first != len(requests) {
			t.Fatalf("%d of %d requests were merged", first, len(requests))
		}
	})
}

// holdRunners makes signing requests wait as they would behind launches, until release runs them.
func holdRunners(t *testing.T, s *Server, requests int) (release func()) {
	operation, err := catalog.All.BatchNamed("sm2-sign")
	check(t, err)
	gate := make(chan struct{})
	m := scheduler.NewMerger(1, wire.Buffers, func(k kind, b *keyedBatch, requests int) error {
		if b.Items == 0 {
			gate <- struct{}{}
			<-gate
			return nil
		}
		return s.runBatch(k, b, requests)
	})
	m.Submit(new(scheduler.Caller), []*scheduled{newScheduled(operation, &mechanisms.Batch{}, func(error) {})})
	<-gate
	s.merger = m
	return func() {
		await(t, "the requests to queue", func() bool { return m.Waiting() == requests })
		close(gate)
	}
}

func TestRequestsOfDifferentTenantsRunAsOneCallEachUnderItsOwnKey(t *testing.T) {
	site, launchesBefore := newSite(t), scheduler.Counters()["gpu_launches"]
	server := site.serve(Config{Metrics: "127.0.0.1:0"})
	var users []user
	var keys []keyPair
	for _, name := range []string{"alice", "bob", "carol", "alice", "bob", "carol"} {
		u := site.login(name, server.address)
		users, keys = append(users, u), append(keys, u.generate("key"))
	}
	// An index past a client's own list would, after merging, name a stranger's key.
	stray := signCall(t, 2, keys[0].private)
	stray.KeyIndex = []uint32{0, 1}
	wantError(t, users[0].RunBatch(stray), ck.ArgumentsBad, "outside the list")

	go holdRunners(t, server.Server, len(users))()
	inParallel(t, len(users), func(i int) error { return users[i].signBatch(keys[i], 22) })
	server.wantMetrics(t, "warphsm_merged_requests_count 1", "warphsm_merged_requests_sum 6", `warphsm_batch_items_total{tenant="bob"} 44`,
		fmt.Sprint(`warphsm_engine_total{counter="gpu_launches"} `, launchesBefore))
}

func TestALargeBatchTravelsInPartsOverSeveralConnections(t *testing.T) {
	_, server, alice := serveAlice(t, Config{Quota: Quota{RequestKiB: 256}})
	var keys []keyPair
	var handles []ck.Handle
	for range 70 {
		keys = append(keys, alice.generate("key"))
		handles = append(handles, keys[len(keys)-1].private)
	}
	call := signCall(t, 20_001, handles...)
	for i := range call.Items {
		call.KeyIndex = append(call.KeyIndex, uint32(i/7%len(keys)))
	}
	call.Out[0] = batch.Column{Data: bytes.Repeat([]byte{0xaa}, 70*call.Items), Width: 64, Stride: 70}
	for range 2 {
		check(t, alice.RunBatch(call))
		for i := 0; i < call.Items; i += 500 {
			if !keys[call.KeyIndex[i]].verifies(call.In[0].At(i), call.Out[0].At(i)) || call.Out[0].Data[70*i+64] != 0xaa {
				t.Fatalf("item %d is wrong", i)
			}
		}
		await(t, "a second connection", func() bool { return server.connections.used.Load() > 1 })
	}
	if slices.Max(call.Status) != batch.OK {
		t.Fatal("an item failed")
	}
	check(t, alice.Logout())
	wantError(t, alice.RunBatch(call), ck.KeyHandleInvalid, "not logged in")
	server.awaitNothingHeld(t)
}

// Such parts lie in the memory that the worker shares, until that runs out.
func TestLargePartsReachTheWorkerAndComeBackWhole(t *testing.T) {
	gputest.Use(t, "sm3")
	_, _, alice := serveAlice(t, Config{})
	const items = 150_001
	call := stock{}.add(alice, "sm3", &goods{in: []batch.Column{batch.Fixed(randomBytes(41*items), 41)}}).call(0, items)
	check(t, alice.RunBatch(call))
	for i := range items {
		if want := sm3.Sum(call.In[0].At(i)); !bytes.Equal(call.Out[0].At(i), want[:]) {
			t.Fatalf("digest %d is wrong", i)
		}
	}
}
