package bench

import (
	"bytes"
	"crypto/sha256"
	"math"
	"math/rand/v2"

	"github.com/emmansun/gmsm/sm3"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/client"
)

func init() {
	register(
		digest("sm3", "sm3", ck.SM3, 1024, sm3.Sum, Random),
		digest("sm3-files", "sm3", ck.SM3, 10_000, sm3.Sum, files),
		digest("sha256", "", ck.SHA256, 1024, sha256.Sum256, Random),
	)
}

func digest(name, operation string, m ck.Mechanism, length int, sum func([]byte) [32]byte, input func(items, length int) client.Column) *Workload {
	return &Workload{
		Name: name, Operation: operation, Function: "C_Digest", Mechanism: m, Length: length, Bytes: true,
		Sample: func(_ *Target, items, length int) (*Sample, error) {
			x := sample(items, nil, input(items, length))
			x.Right = func(i int) bool {
				want := sum(x.In[0].At(i))
				return bytes.Equal(x.Out[0].At(i), want[:])
			}
			return x, nil
		},
	}
}

// files returns messages with the log-normal lengths of a source tree. The longest has 400 times
// the mean, and a batch of 10,000 or more always holds one such.
func files(items, mean int) client.Column {
	const spread, longest = 1.6, 400
	spans, total, giant := make([]client.Span, items), 0, rand.IntN(items)
	for i := range spans {
		ratio := min(longest, math.Exp(spread*rand.NormFloat64()-spread*spread/2))
		if i == giant && items >= 10_000 {
			ratio = longest
		}
		spans[i] = client.Span{Offset: total, Length: int(ratio * float64(mean))}
		total += spans[i].Length
	}
	return client.Column{Data: Random(total, 1).Data, Spans: spans}
}
