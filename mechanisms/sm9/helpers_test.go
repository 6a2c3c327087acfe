package sm9

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	gmsm "github.com/emmansun/gmsm/sm9"

	"github.com/warphsm/warphsm/gpu/gputest"
	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/internal/isa"
)

// A world is two master keys that gmsm holds too, and one way to run jobs.
type world struct {
	testing.TB
	random *rand.ChaCha8
	run    Runner
	// eager gives a sole key or identity its table on the GPU.
	eager bool

	signing               *gmsm.SignMasterPrivateKey
	encryption            *gmsm.EncryptMasterPrivateKey
	signMaster, encMaster *Key
	signPublic, encPublic *Key
}

func newWorld(t testing.TB, seed byte, run Runner) *world {
	w := &world{TB: t, random: rand.NewChaCha8([32]byte{seed}), run: run}
	secret := func() []byte { return append([]byte{2, 32, 1 + seed}, w.bytes(31)...) }
	w.signing, w.encryption = must(gmsm.UnmarshalSignMasterPrivateKeyASN1(secret())), must(gmsm.UnmarshalEncryptMasterPrivateKeyASN1(secret()))
	w.signPublic = &Key{Domain: NewDomain(SigningHID, w.signing.PublicKey().Bytes()[1:])}
	w.encPublic = &Key{Domain: NewDomain(EncryptionHID, w.encryption.PublicKey().Bytes()[1:])}
	w.signMaster = &Key{Domain: w.signPublic.Domain, Secret: w.signing.Bytes()}
	w.encMaster = &Key{Domain: w.encPublic.Domain, Secret: w.encryption.Bytes()}
	return w
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// itemByItem returns a Runner that makes a job of each item.
func itemByItem(run Runner) Runner {
	return func(op *Operation, job *Job) error {
		for i := range job.Items {
			if err := run(op, job.slice(i, 1)); err != nil {
				return err
			}
		}
		return nil
	}
}

// oneByOne takes the path of single calls.
var oneByOne = itemByItem(OnThisThread)

// withoutTeams takes the path of large batches.
func withoutTeams(op *Operation, job *Job) error {
	job.alone = true
	return Scheduled(op, job)
}

// everywhere runs the cases on one core, in lanes, and on the
// GPU: in small and large batches, and so that each item is the sample of its launch.
func everywhere(t *testing.T, cases map[string]func(*world)) {
	for _, place := range []string{"single", "lanes", "gpu", "gpu teams", "gpu sample"} {
		t.Run(place, func(t *testing.T) {
			run := map[string]Runner{
				"single": oneByOne, "lanes": OnThisThread, "gpu": withoutTeams, "gpu teams": Scheduled, "gpu sample": itemByItem(withoutTeams),
			}[place]
			if strings.HasPrefix(place, "gpu") {
				gputest.Use(t, "sm9")
			} else if place == "lanes" {
				isa.UseLanes(t)
			}
			for name, test := range cases {
				t.Run(name, func(t *testing.T) { test(newWorld(t, 0, run)) })
			}
		})
	}
}

func (w *world) bytes(n int) []byte {
	b := make([]byte, n)
	_, _ = w.random.Read(b)
	return b
}

// identities returns eleven, so that the last pass of eight lanes is not full. The first meet short
// messages: gmsm's KDF is wrong past 96 bytes for an input of 60 to 63 bytes modulo 64.
func (w *world) identities() (all [][]byte) {
	for _, n := range []int{MaxIdentitySize, 62, 63, 16, 49, 50, 57, 300} { // around the ends of SM3's blocks
		all = append(all, w.bytes(n))
	}
	return append(all, []byte("a"), []byte("nul\x00 and \r"), []byte("设备-0001@例子.中国"))
}

func (w *world) messages(shortest int) (all [][]byte) {
	for _, n := range []int{shortest, 1, 2, 31, 32, 33, 51, 63, 64, 65, 1000} {
		all = append(all, w.bytes(n))
	}
	return all
}

// each returns what f gives for each item.
func each[T, R any](items []T, f func(T) R) (results []R) {
	for _, item := range items {
		results = append(results, f(item))
	}
	return results
}

func (w *world) gmsmSigner(identity []byte) *gmsm.SignPrivateKey {
	return must(w.signing.GenerateUserKey(identity, SigningHID))
}

func (w *world) gmsmRecipient(identity []byte) *gmsm.EncryptPrivateKey {
	return must(w.encryption.GenerateUserKey(identity, EncryptionHID))
}

func (w *world) signer(identity []byte) *Key {
	return &Key{Domain: w.signPublic.Domain, Secret: w.gmsmSigner(identity).Bytes()[1:], Identity: identity}
}

func (w *world) recipient(identity []byte) *Key {
	return &Key{Domain: w.encPublic.Domain, Secret: w.gmsmRecipient(identity).Bytes()[1:], Identity: identity}
}

func (w *world) gmsmSign(identity, message []byte) []byte {
	h, s, err := gmsm.Sign(w.random, w.gmsmSigner(identity), message)
	w.check(err)
	return append(h.FillBytes(make([]byte, 32)), s...)
}

func (w *world) check(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) same(what string, i int, got, want []byte) {
	w.Helper()
	if !bytes.Equal(got, want) {
		w.Errorf("%s %d is %x, not %x", what, i, got, want)
	}
}

// job returns a job with one key, or one for each item, and these input columns.
func (w *world) job(keys []*Key, in ...[][]byte) *Job {
	items := len(in[0])
	job := &Job{Items: items, Keys: keys, Status: bytes.Repeat([]byte{0xff}, items), eager: w.eager}
	for i := 0; i < items && len(keys) > 1; i++ {
		job.KeyIndex = append(job.KeyIndex, uint32(i))
	}
	job.In = each(in, func(items [][]byte) batch.Column {
		if len(items) > 1 && !slices.ContainsFunc(items, func(item []byte) bool { return !bytes.Equal(item, items[0]) }) {
			return batch.Shared(items[0])
		}
		return batch.Of(items...)
	})
	return job
}

func only(key *Key) []*Key { return []*Key{key} }

// widths adds outputs of fixed widths. Like all outputs here, they begin full of ones.
func (j *Job) widths(widths ...int) *Job {
	for _, width := range widths {
		j.Out = append(j.Out, batch.Fixed(bytes.Repeat([]byte{0xff}, j.Items*width), width))
	}
	return j
}

// following adds an output whose lengths follow those of the last input.
func (j *Job) following(size func(int) int) *Job {
	var items [][]byte
	for i := range j.Items {
		items = append(items, bytes.Repeat([]byte{0xff}, max(0, size(len(j.In[len(j.In)-1].At(i))))))
	}
	j.Out = append(j.Out, batch.Of(items...))
	return j
}

// failures gives the status of each item that must fail.
type failures map[int]batch.Status

// do runs a job, checks its statuses, and returns its outputs by column and item.
func (w *world) do(run func(*Job, Runner) error, job *Job, want failures) (out [][][]byte) {
	w.Helper()
	w.check(run(job, w.run))
	out = make([][][]byte, len(job.Out))
	for i, status := range job.Status {
		if status != want[i] {
			w.Errorf("item %d has status %d, not %d", i, status, want[i])
		}
		for c := range out {
			if out[c] = append(out[c], job.Out[c].At(i)); status != batch.OK {
				w.same("the output of failed item", i, out[c][i], make([]byte, len(out[c][i])))
			}
		}
	}
	return out
}

// withUsers runs a test with a key for each item, with one key, and with one key that has its tables.
func withUsers(test func(w *world, identities [][]byte, keys func(func([]byte) *Key) []*Key)) func(*world) {
	return func(w *world) {
		identities := w.identities()
		test(w, identities, func(user func([]byte) *Key) []*Key { return each(identities, user) })
		for _, w.eager = range []bool{false, true} {
			test(w, slices.Repeat(identities[10:], len(identities)), func(user func([]byte) *Key) []*Key { return only(user(identities[10])) })
		}
	}
}

// encrypt and decrypt run a job in a mode of SM4, or with 0, with the stream cipher.
func (w *world) encrypt(mode Mode, job *Job, want failures) [][]byte {
	if job.Mode = mode; mode == 0 {
		return w.do(Encrypt.Run, job.following(func(n int) int { return n + Overhead }), want)[0]
	}
	return w.do(EncryptSM4, job.following(mode.CiphertextSize), want)[0]
}

func (w *world) decrypt(mode Mode, job *Job, want failures) [][]byte {
	job.following(func(n int) int { return n - Overhead })
	if job.Mode = mode; mode == 0 {
		return w.do(Decrypt.Run, job, want)[0]
	}
	out := w.do(DecryptSM4, job.widths(4), want)
	for i, length := range out[1] {
		out[0][i] = out[0][i][:binary.LittleEndian.Uint32(length)]
	}
	return out[0]
}
