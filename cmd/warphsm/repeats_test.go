package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/warphsm/warphsm/internal/textfile"
)

func TestTheEarliestRepeatIsFoundAfterGrowth(t *testing.T) {
	const distinct = 20000
	var text strings.Builder
	for i := range distinct + 100 {
		fmt.Fprintln(&text, "meter", (i%distinct+i/distinct*77)%distinct)
	}
	set, reader, found := newLineSet(), textfile.NewReader(strings.NewReader(text.String()), "list"), repeat{}
	for lines := new(textfile.Lines); found.again == 0; found = set.add(lines) {
		if err := reader.Read(lines, 999, chunkBytes); err != nil || len(lines.Spans) == 0 {
			t.Fatalf("the list has ended: %v", err)
		}
	}
	if want := (repeat{78, distinct + 1}); found != want {
		t.Errorf("found %v, want %v", found, want)
	}
}
