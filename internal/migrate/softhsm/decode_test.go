package softhsm

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/warphsm/warphsm/ck"
)

// FuzzDecode reads bytes as a file, and as each kind of row. No value may grow by more than its framing.
func FuzzDecode(f *testing.F) {
	paths, _ := filepath.Glob("../testdata/file/*" + objectSuffix)
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(data)
	}
	f.Add([]byte("\x03\x00\x00\x00\x00\x00\x00\x00\x03\x00\x00\x00\x01\x00\x00\x00\x00\x00\x00\x00a"))
	f.Fuzz(func(t *testing.T, data []byte) {
		check := func(fields []field, err error) {
			if size := len(templateOf(fields).Flatten()); err == nil && size > 2*len(data)+32 {
				t.Fatalf("%d bytes became %d", len(data), size)
			}
		}
		check(withRow(nil, ck.WrapTemplate, kindTemplate, 0, data))
		check(withRow(nil, ck.AllowedMechanisms, kindBytes, 0, data))
		fields, err := parseFile(append([]byte(nil), data...))
		if check(fields, err); err == nil {
			_, _ = reveal(make([]byte, keySize), fields)
		}
	})
}
