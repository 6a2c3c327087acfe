package catalog_test

import (
	"bytes"
	"encoding/binary"
	"slices"
	"testing"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/gpu/gputest"
	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/mechanisms"
	"github.com/warphsm/warphsm/mechanisms/catalog"
)

func mldsaPair(set uint64) pair { return generated(ck.MLDSAKeyPairGen, ck.Ulong(ck.ParameterSet, set)) }

var deterministic = ck.Flatten(&ck.SignParams{Hedge: ck.DeterministicRequired, Context: []byte("context")})

func checkMLDSATwin(t *testing.T, key pair, messages ...[]byte) {
	twin := mech(ck.MLDSA.Twin())
	var stream, singles []byte
	for _, message := range messages {
		stream = append(binary.LittleEndian.AppendUint32(stream, uint32(len(message))), message...)
		singles = append(singles, must(mech(ck.MLDSA).Run(mechanisms.Sign, key.private, deterministic, message))...)
	}
	wantBytes(t, "deterministic signatures", must(twin.Run(mechanisms.Sign, key.private, deterministic, stream)), singles)
	must(0, verify(twin.ID, key.public, deterministic, stream, singles))
	wantCode(t, "another context", verify(twin.ID, key.public, nil, stream, singles), ck.SignatureInvalid)
	hedged, size := must(twin.Run(mechanisms.Sign, key.private, nil, slices.Concat(stream, stream))), len(singles)/len(messages)
	if must(0, verify(ck.MLDSA, key.public, nil, messages[0], hedged[:size])); bytes.Equal(hedged[:size], hedged[len(singles):][:size]) {
		t.Error("a hedged signature repeats")
	}
}

func TestMLDSATwinsSignAsSingleCallsDo(t *testing.T) {
	for _, set := range []uint64{ck.MLDSA44, ck.MLDSA65, ck.MLDSA87} {
		checkMLDSATwin(t, mldsaPair(set), nil, noise(100))
	}
	t.Run("kernels", func(t *testing.T) {
		gputest.Use(t, "mldsa")
		key := mldsaPair(ck.MLDSA44)
		checkMLDSATwin(t, key, nil, noise(100))
		checkMLDSATwin(t, key, noise(20_000)) // which the cores hash
	})
}

func TestLatticeBatchesRefuseAsSingleCallsDo(t *testing.T) {
	key := mldsaPair(ck.MLDSA44)
	run := func(name string, key *mechanisms.Key, p ck.SignParams) error {
		b := must(catalog.All.BatchNamed(name))
		call := &mechanisms.Batch{Items: 1, Keys: []*mechanisms.Key{key}, Param: ck.Flatten(&p), In: []batch.Column{batch.Of(nil)}}
		if err := b.Allocate(call); err != nil {
			return err
		}
		return b.Do(call)
	}
	wantCode(t, "another set", run("ml-dsa-65-sign", key.private, ck.SignParams{}), ck.KeySizeRange)
	wantCode(t, "a public key", run("ml-dsa-44-sign", key.public, ck.SignParams{}), ck.KeyTypeInconsistent)
	wantCode(t, "a long context", run("ml-dsa-44-sign", key.private, ck.SignParams{Context: noise(256)}), ck.MechanismParamInvalid)
	wantCode(t, "an unknown hedge", run("ml-dsa-44-sign", key.private, ck.SignParams{Hedge: 3}), ck.MechanismParamInvalid)
}
