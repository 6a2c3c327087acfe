package tokens

import (
	"testing"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/conformance/harness"
)

// newHome returns a home with the token that is kept as the sample of the present format. It has a pair
// labelled sm2, and PINs that are cheap to hash.
func newHome(t testing.TB) *harness.Home {
	t.Helper()
	h := &harness.Home{T: t, Work: t.TempDir(), Library: harness.Built(t, "libwarphsm.so")}
	settle(h, t.TempDir())
	return h
}

func settle(h *harness.Home, folder string) {
	h.Dir, h.Env = folder, []string{"WARPHSM_HOME=" + folder, "WARPHSM_SERVER=", "WARPHSM_BACKEND=cpu"}
	h.Write(h.StorePath(), h.Read(harness.Repository("token/testdata/format2/0.db")))
}

// allFiles returns everything in the home folder, end to end.
func allFiles(h *harness.Home) []byte {
	return []byte(h.Run("find", h.Dir, "!", "-type", "d", "-exec", "cat", "{}", "+"))
}

func compile(h *harness.Home, name string) string {
	return h.Compile("conformance/tokens/testdata/" + name + ".c")
}

func expect(t *testing.T, want ck.Error, err error) {
	t.Helper()
	if ck.Code(err) != want {
		t.Fatalf("got %v, want %v", err, want)
	}
}

// failure drops the result of a call that should fail.
func failure[T any](_ T, err error) error { return err }
