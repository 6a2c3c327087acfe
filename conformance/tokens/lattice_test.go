package tokens

import (
	"crypto/rand"
	"slices"
	"testing"

	"github.com/emmansun/gmsm/mldsa"
	"github.com/emmansun/gmsm/mlkem"

	"github.com/warphsm/warphsm/conformance/harness"
)

func TestNoLatticeKeyAfterLogout(t *testing.T) { onEachBackend(t, noLatticeKeyAfterLogout) }

func noLatticeKeyAfterLogout(h *harness.Home) {
	n := newNeedles()
	signer := harness.Must(mldsa.GenerateKey65(rand.Reader))
	receiver := harness.Must(mlkem.GenerateKey768(rand.Reader))
	shared, ciphertext, err := receiver.EncapsulationKey().Encapsulate(rand.Reader)
	h.Check(err)
	h.Check(failure(signer.Sign(rand.Reader, ciphertext, nil))) // which fills its cache
	n.add("ML-DSA seed", signer.Seed())
	n.add("ML-DSA K", signer.Bytes()[32:64])
	n.add("ML-DSA s1", signer.Bytes()[128:][:5*128])
	n.addField("ML-DSA NTT(s1)", signer, "s1NTTCache")
	n.add("ML-KEM seed", receiver.Seed())
	n.add("ML-KEM s", receiver.Bytes()[:3*384])
	n.addField("ML-KEM NTT(s)", receiver, "s")
	n.add("shared secret", shared)

	h.Env = append(h.Env, noCollections)
	r := &residue{host: startHost(h, slices.Concat(signer.Seed(), receiver.Seed(), ciphertext), compile(h, "lattice"), h.Library)}
	r.wantFound(r.search(n), "ML-DSA seed", "ML-DSA K", "ML-DSA s1", "ML-DSA NTT(s1)", "ML-KEM seed", "ML-KEM s", "ML-KEM NTT(s)", "shared secret")
	r.runOn([]byte{0})
	r.wantNone("memory after C_Logout", r.search(n))
	r.end()
}
