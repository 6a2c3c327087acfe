package keystore

import "testing"

func TestAMemoKnowsOnePasswordInOneContext(t *testing.T) {
	var m Memo
	recall := func(context, password string) string {
		secret := make([]byte, len("secret"))
		if !m.Recall([]byte(context), []byte(password), secret) {
			return ""
		}
		return string(secret)
	}
	before, _ := LockedMemory()
	m.Keep([]byte("salt"), []byte("old"), []byte("former"))
	m.Keep([]byte("salt"), []byte("right"), []byte("secret"))
	for _, wrong := range [][2]string{{"salt", "old"}, {"salt", ""}, {"other", "right"}, {"saltr", "ight"}} {
		if recall(wrong[0], wrong[1]) != "" {
			t.Errorf("it took %q", wrong)
		}
	}
	if got := recall("salt", "right"); got != "secret" {
		t.Errorf("it gave %q", got)
	}
	m.entry.Load().lease.Retire() // as the timer does
	if after, _ := LockedMemory(); recall("salt", "right") != "" || after > before {
		t.Errorf("it outlived its time, or holds %d bytes", after-before)
	}
}
