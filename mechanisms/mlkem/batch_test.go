package mlkem

import (
	"bytes"
	"crypto/mlkem"
	"testing"

	"github.com/warphsm/warphsm/gpu/gputest"
	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/mechanisms"
	"github.com/warphsm/warphsm/mechanisms/pqkey"
	"github.com/warphsm/warphsm/mechanisms/pqkey/pqtest"
	"github.com/warphsm/warphsm/scheduler"
)

func TestKernelsAgreeWithGmsmAndRejectImplicitly(t *testing.T) {
	gputest.Use(t, "mlkem")
	noise := pqtest.NewNoise()
	for _, s := range kernels {
		// One key with a table, and several without.
		for _, count := range []int{1, 3} {
			privates, publics := noise.Pairs(Family, s.Set, count)
			items := pqtest.Items(12)
			sent := pqtest.Call(items, publics, nil, s.ResultSize, 32)
			pqtest.SameOnBoth(t, s.encapsulation(sent, new(noise.Column(items, messageSize))))
			ciphertexts := pqtest.Skewed(sent.Out[0], items)
			ciphertexts.At(1)[0] ^= 1
			ciphertexts.At(3)[s.ResultSize-1] ^= 0x80
			copy(ciphertexts.At(5), bytes.Repeat([]byte{0xff}, s.ResultSize))
			clear(ciphertexts.At(7))
			for i := 9; i < items; i += 2 {
				ciphertexts.At(i)[noise.IntN(s.ResultSize)] ^= 1 << (i % 8)
			}
			received := pqtest.Call(items, privates, []batch.Column{ciphertexts}, 32)
			pqtest.SameOnBoth(t, s.decapsulation(received))
			for i := range items {
				if bytes.Equal(received.Out[0].At(i), sent.Out[1].At(i)) != (i%2 == 0) || received.Status[i] != batch.OK {
					t.Errorf("%s: item %d has the wrong secret or status", s.Name, i)
				}
			}
		}
	}
}

func TestAKeyThatIsNotReducedFailsAlone(t *testing.T) {
	gputest.Use(t, "mlkem")
	noise := pqtest.NewNoise()
	for _, s := range kernels {
		keys, last := batch.Blank(4, s.PublicSize), s.PublicSize-32-2
		for i := range 4 {
			_, public := s.Pair(noise.Bytes(Family.SeedSize))
			copy(keys.At(i), public.Value)
		}
		copy(keys.At(0), []byte{0x00, 0x0d, 0x00}) // q − 1
		copy(keys.At(1), []byte{0x01, 0x0d, 0x00}) // q
		copy(keys.At(2)[last:], []byte{0x10, 0xd0})
		call := pqtest.Call(4, nil, []batch.Column{pqtest.Skewed(keys, 4)}, s.ResultSize, 32)
		pqtest.SameOnBoth(t, s.encapsulation(call, new(noise.Column(4, messageSize))))
		if !bytes.Equal(call.Status, []byte{batch.OK, batch.Malformed, batch.Malformed, batch.OK}) || !bytes.Equal(call.Out[1].At(1), make([]byte, 32)) {
			t.Errorf("%s: the statuses are %v, and a failed secret is %x", s.Name, call.Status, call.Out[1].At(1))
		}
	}
}

func TestFreshSecretsDifferAndTheStandardLibraryFindsThem(t *testing.T) {
	gputest.Use(t, "mlkem")
	noise := pqtest.NewNoise()
	s, seed, seen := kernels[1], noise.Bytes(Family.SeedSize), map[string]bool{}
	_, public := s.Pair(seed)
	peer, _ := mlkem.NewDecapsulationKey768(seed)
	for _, onCard := range []bool{false, true, true} {
		call := pqtest.Call(pqtest.Items(12), []*mechanisms.Key{public}, nil, s.ResultSize, 32)
		if job := s.encapsulation(call, nil); !onCard {
			job.CPU(0, job.Items)
		} else if err := scheduler.Run(job); err != nil {
			t.Fatal(err)
		}
		for i := range call.Items {
			secret, err := peer.Decapsulate(call.Out[0].At(i))
			if err != nil || !bytes.Equal(secret, call.Out[1].At(i)) || seen[string(secret)] {
				t.Fatalf("item %d is wrong or repeats: %v", i, err)
			}
			seen[string(secret)] = true
		}
	}
}

func TestNoSecretChoosesAnAddress(t *testing.T) {
	gputest.Trace(t, "mlkem")
	noise := pqtest.NewNoise()
	s, traces := kernels[0], map[uint64]bool{}
	genuine, public := s.Pair(noise.Bytes(Family.SeedSize))
	other, _ := s.Pair(noise.Bytes(Family.SeedSize))
	vector := s.PublicSize - 32
	copy(other.Value[vector:s.PrivateSize-32], genuine.Value[vector:]) // all but s and z
	other.Parsed, _ = s.ParsePrivate(other.Value, make([]byte, s.Scratch))
	for _, key := range []*mechanisms.Key{genuine, other} {
		for altered := range byte(2) {
			ciphertext := make([]byte, s.ResultSize)
			halfOf(public).encapsulate(ciphertext, nil, nil)
			ciphertext[9] ^= altered
			traces[gputest.Addresses(t, s.decapsulation(pqkey.OneItem(key, [][]byte{ciphertext}, 32)))] = true
		}
	}
	if len(traces) != 1 {
		t.Errorf("two keys and two verdicts gave %d sequences of addresses", len(traces))
	}
}
