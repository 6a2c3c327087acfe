package server

import (
	"cmp"
	"encoding/hex"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/emmansun/gmsm/sm2"
	"google.golang.org/grpc"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/proto"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/server/wire"
)

func TestAClientOfRelease010GetsTheAnswersThatItKnows(t *testing.T) {
	recording, err := os.ReadFile("testdata/client-0.1.0.txt")
	check(t, err)
	site, server := serveSite(t, Config{})
	var (
		stream   grpc.BidiStreamingClient[wire.Requests, wire.Replies]
		asked    wire.Requests
		key      keyPair
		verified int
	)
	for line := range strings.Lines(string(recording)) {
		what, text, _ := strings.Cut(strings.TrimSpace(line), " ")
		frame, _ := hex.DecodeString(text)
		switch what {
		case "restart":
			server = site.restart(server)
		case "connect":
			stream, err = wire.NewHSMClient(site.channel("alice", server.address)).Connect(t.Context(), grpc.ForceCodecV2(wire.Codec{}))
			check(t, err)
		case ">":
			check(t, cmp.Or(proto.Unmarshal(frame, &asked), stream.SendMsg(mem.BufferSlice{mem.SliceBuffer(frame)})))
		case "<":
			var want wire.Replies
			got, err := stream.Recv()
			if check(t, cmp.Or(err, proto.Unmarshal(frame, &want))); !answersAlike(got.Replies[0], want.Replies[0]) {
				t.Fatalf("%v\ngets %v\nand got %v", &asked, got, &want)
			}
			if point, has := wire.Template(got.Replies[0].Attributes).Get(ck.ECPoint); has {
				key.point, err = sm2.NewPublicKey(point[2:])
				check(t, err)
			}
			if in, out := asked.Requests[0].Data, got.Replies[0].Data; len(in) >= 32 && len(out) >= 64 && key.verifies(in[:32], out[:64]) {
				verified++
			}
		}
	}
	if verified != 3 {
		t.Errorf("%d of the 3 answers to digests verify", verified)
	}
}

// answersAlike compares all but what is random, and allows for more attributes.
func answersAlike(got, want *wire.Reply) bool {
	attrs := wire.Template(got.Attributes)
	return got.Id == want.Id && got.Code == want.Code && got.Running == want.Running && slices.Equal(got.Numbers, want.Numbers) &&
		len(got.Data) == len(want.Data) && got.GetWelcome().GetRequestLimit() == want.GetWelcome().GetRequestLimit() &&
		got.GetInfo().GetFlags() == want.GetInfo().GetFlags() && string(got.GetInfo().GetLabel()) == string(want.GetInfo().GetLabel()) &&
		!slices.ContainsFunc(want.Attributes, func(a *wire.Attribute) bool {
			value, has := attrs.Get(ck.Attribute(a.Type))
			return !has || len(value) != len(a.Value)
		})
}
