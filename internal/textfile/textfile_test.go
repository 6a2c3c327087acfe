package textfile

import (
	"bytes"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding/unicode"
)

func scanAll(r io.Reader) (lines []string, err error) {
	scanner := NewScanner(r, "list")
	for scanner.Scan() {
		lines = append(lines, string(scanner.Bytes()))
	}
	return lines, scanner.Err()
}

func TestSavedFormsReadAlike(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("a b\r\n设备\r\n")
	if err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{
		"clean":           "a b\n设备\n",
		"CRLF":            "a b\r\n设备\r\n",
		"CR":              "a b\r设备\r",
		"doubled CR":      "a b\r\r\n设备\r\r\n",
		"mark":            "\ufeffa b\n设备\n",
		"joined files":    "\ufeffa b\n\ufeff设备\n",
		"blank lines":     "\n \na b\n\t\n设备\n\n",
		"padding":         " a b\t\n设备\u00a0\n",
		"no last newline": "a b\n设备",
		"UTF-16":          utf16,
	} {
		lines, err := scanAll(iotest.OneByteReader(strings.NewReader(text)))
		if err != nil || !slices.Equal(lines, []string{"a b", "设备"}) {
			t.Errorf("%s: read %q, %v", name, lines, err)
		}
	}
}

func TestErrorsNameTheLine(t *testing.T) {
	for text, want := range map[string]string{
		"a\r\n\r\n\xc9\xe8\xb1\xb8\r\n":        "list, line 3: this is not UTF-8",
		"a\x00b\x00":                           "list, line 1: this is not UTF-8",
		"a\n" + strings.Repeat("x", MaxLine+1): "list, line 2: longer than",
	} {
		if _, err := scanAll(strings.NewReader(text)); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestTheLongestLineFitsWithAnyEnding(t *testing.T) {
	long := strings.Repeat("x", MaxLine)
	for _, mark := range []string{"", "\ufeff"} {
		for _, ending := range []string{"", "\n", "\r", "\r\n", "\r\n\n", "\r\r"} {
			if lines, err := scanAll(strings.NewReader("a\n" + mark + long + ending)); err != nil || !slices.Equal(lines, []string{"a", long}) {
				t.Errorf("between %q and %q: read %d lines, %v", mark, ending, len(lines), err)
			}
			if _, err := scanAll(strings.NewReader("a\n" + mark + long + "x" + ending)); err == nil || !strings.HasPrefix(err.Error(), "list, line 2: longer") {
				t.Errorf("one byte more between %q and %q: %v", mark, ending, err)
			}
		}
	}
}

func FuzzScanner(f *testing.F) {
	f.Add([]byte("\ufeffa\r\nb\rc\n\n d"))
	f.Fuzz(func(t *testing.T, text []byte) {
		lines, _ := scanAll(bytes.NewReader(text))
		for _, line := range lines {
			if line == "" || strings.ContainsAny(line, "\r\n\x00") {
				t.Fatalf("yielded %q", line)
			}
		}
	})
}
