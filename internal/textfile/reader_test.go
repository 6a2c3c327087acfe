package textfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf8"
)

type numbered struct {
	number int
	text   string
}

// plainly is a Reader in a few lines, for text without a mark at its start.
func plainly(text string, whole bool, keep int) (lines []numbered, faulty int) {
	for i, line := range strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), "\n") {
		line = strings.TrimPrefix(line, byteOrderMark)
		if len(line) > MaxLine || !utf8.ValidString(line) || strings.Contains(line, "\x00") {
			return lines, i + 1
		}
		trimmed := strings.TrimSpace(line)
		if !whole {
			line = trimmed
		}
		if trimmed != "" {
			lines = append(lines, numbered{i + 1, line[:min(len(line), keep)]})
		}
	}
	return lines, 0
}

func checkReader(t *testing.T, text string, whole bool, keep, limit, size int) {
	t.Helper()
	r := NewReader(iotest.DataErrReader(strings.NewReader(text)), "list")
	r.Whole, r.Keep = whole, keep
	want, faulty := plainly(text, whole, keep)
	var lines Lines
	for {
		err, taken := r.Read(&lines, limit, size), 0
		for i := range lines.Spans {
			got := numbered{lines.Numbers[i], string(lines.At(i))}
			if len(want) == 0 || got != want[0] || i == limit || taken >= size {
				t.Fatalf("line %d is wrong, or one too many: %.40q", got.number, got.text)
			}
			want, taken = want[1:], taken+len(got.text)
		}
		if err == nil && (len(lines.Spans) == limit || taken >= size) {
			continue
		}
		if len(want) > 0 || (err != nil) != (faulty > 0) || err != nil && !strings.HasPrefix(err.Error(), fmt.Sprintf("list, line %d: ", faulty)) {
			t.Fatalf("%d lines are missing, line %d is faulty, and the error is %v", len(want), faulty, err)
		}
		return
	}
}

func TestLongTextsReadAsTheyDoPlainly(t *testing.T) {
	random := rand.New(rand.NewPCG(20, 1))
	words := []string{"\n", "\n", "\n", "word", "设备", " ", "\u00a0", byteOrderMark, strings.Repeat("x", 300), "\r\n", "\r"}
	for round := range 14 {
		text := []byte("first")
		for size := random.IntN(5 * pieceSize); len(text) < size; {
			times := 1
			if random.IntN(2000) == 0 { // so that the lines before say little about those to come
				times = random.IntN(2000)
			}
			text = append(text, strings.Repeat(words[random.IntN(len(words)-2*(round%2))], times)...)
		}
		if round%3 == 0 {
			text[1+random.IntN(len(text)-1)] = 0xff
		}
		checkReader(t, string(text), random.IntN(2) == 0, 1<<random.IntN(21), 1+random.IntN(1<<(4+round)), 1<<(10+random.IntN(14)))
	}
}

func TestAnEndingMayLieAcrossTwoPieces(t *testing.T) {
	for shift := range 3 {
		checkReader(t, strings.Repeat("x", 1+shift)+strings.Repeat("x\r\n", pieceSize), false, MaxLine, pieceSize/2, math.MaxInt)
	}
}

func TestBlankAndCutLinesTakeNoMemory(t *testing.T) {
	parts := slices.Repeat([][]byte{bytes.Repeat([]byte("x"), MaxLine), []byte("\n \n")}, 6*mostRead/MaxLine)
	var readers []io.Reader
	for _, part := range parts {
		readers = append(readers, bytes.NewReader(part))
	}
	r, lines := NewReader(io.MultiReader(readers...), "list"), new(Lines)
	r.Keep = 2
	if err := r.Read(lines, 100, math.MaxInt); err != nil || len(lines.Spans) != len(parts)/2 || cap(lines.Data) > 2*mostRead {
		t.Errorf("%d lines took %d bytes: %v", len(lines.Spans), cap(lines.Data), err)
	}
}

func TestAFailedReadIsNoEndOfText(t *testing.T) {
	lines, err := scanAll(io.MultiReader(strings.NewReader("a\nb\n"), iotest.ErrReader(io.ErrUnexpectedEOF)))
	if !errors.Is(err, io.ErrUnexpectedEOF) || !slices.Equal(lines, []string{"a", "b"}) {
		t.Errorf("read %q, %v", lines, err)
	}
}

func TestAScannerDoesNotWaitForLaterLines(t *testing.T) {
	later := strings.NewReader("c\n")
	scanner := NewScanner(io.MultiReader(strings.NewReader("a\nb\n"), later), "list")
	for _, want := range []string{"a", "b"} {
		if !scanner.Scan() || string(scanner.Bytes()) != want || later.Len() != 2 {
			t.Fatalf("line %q did not come alone", want)
		}
	}
}

func FuzzReader(f *testing.F) {
	f.Add("a\r\n\ufeff b\rc\n\n\u00a0d", true, uint8(1), uint8(3))
	f.Fuzz(func(t *testing.T, text string, whole bool, limit, size uint8) {
		checkReader(t, "first"+text, whole, 9, 1+int(limit), 1+int(size))
	})
}
